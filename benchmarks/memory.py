"""How memory and time grow with the rows, on tiny models that hide nothing else: python benchmarks/memory.py DATA"""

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
    """Peak megabytes and seconds of one command, with a score cache of its own."""
    command, environment = [sys.executable, "-c", MEASURED, *arguments], os.environ | {"CALIBRANT_CACHE": folder}
    seconds, printed = common.timed(lambda: subprocess.check_output(command, cwd=folder, env=environment))
    return {"peak_mb": int(printed.split()[-1]) / 1024, "seconds": seconds}


def main():
    table = common.shuffled(common.parser(__doc__).parse_args().data / "sst2" / "train.jsonl")
    with tempfile.TemporaryDirectory() as folder:
        table.head(16).write_csv(f"{folder}/train.csv")
        model, embedder = (models.build(name, f"{folder}/{name}") for name in ("roberta", "bert"))
        options = ("--out", "saved", "--model", model, "--embedder", embedder)
        jobs = {
            "fit, labelled": ((3_000, 30_000), ("fit", "rows.csv", *options)),
            "fit, unlabelled": ((10_000, 100_000), ("fit", "train.csv", "--unlabeled", "rows.csv", *options)),
            "predict": ((10_000, 100_000), ("predict", "saved", "rows.csv", "--out", "out.csv")),
        }
        records = []
        for what, (sizes, arguments) in jobs.items():
            for rows in sizes:
                drawn = table.sample(rows, with_replacement=True, seed=0).with_row_index()
                distinct = drawn.select("label", text=pl.format("{}/{} {}", "index", rows, "text"))
                distinct.write_csv(f"{folder}/rows.csv")
                records.append({"what": what, "rows": rows} | run(folder, *arguments))
    common.publish("memory", records)


if __name__ == "__main__":
    main()
