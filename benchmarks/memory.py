"""Peak memory of `calibrant predict` at 10,000 and 100,000 rows, on a tiny model: python benchmarks/memory.py DATA"""

import os
import subprocess
import sys
import tempfile

import common
import polars as pl

sys.path.append(str(common.HERE.parent / "tests"))
import models

# The process reports its own peak. What Linux tells its parent is never less than the parent's own.
MEASURED = """
import atexit
from calibrant.cli import main
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
main()
"""


def run(folder, *arguments):
    """Peak megabytes of one command, with a score cache of its own."""
    command, environment = [sys.executable, "-c", MEASURED, *arguments], os.environ | {"CALIBRANT_CACHE": folder}
    printed = subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE).stdout
    return {"peak_mb": int(printed.split()[-1]) / 1024}


def main():
    table = common.shuffled(common.parser(__doc__).parse_args().data / "sst2" / "train.jsonl")
    with tempfile.TemporaryDirectory() as folder:
        table.head(16).write_csv(f"{folder}/train.csv")
        model, task = models.build("llama", f"{folder}/tiny"), str(common.task_file("sst2").resolve())
        run(folder, "fit", "train.csv", "--out", "saved", "--model", model, "--task", task, "--no-heads")
        records = []
        for rows in (10_000, 100_000):
            drawn = table.sample(rows, with_replacement=True, seed=0).with_row_index()
            drawn.with_columns(text=pl.format("{}/{} {}", "index", rows, "text")).write_csv(f"{folder}/rows.csv")
            records.append({"rows": rows} | run(folder, "predict", "saved", "rows.csv", "--out", "out.csv"))
    common.publish("memory", records)


if __name__ == "__main__":
    main()
