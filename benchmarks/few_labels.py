"""`fit` on 8 labelled rows per class with no task file, then `evaluate`: python benchmarks/few_labels.py DATA

Every draw is judged on the same 500 test rows, whose scores come from the cache after the first.
"""

import json
import os
import subprocess
import sys
import tempfile

import common
import numpy as np

SETS = {"sst2": ("train.jsonl", "test.jsonl"), "ag_news": ("train.jsonl.gz", "test.jsonl.gz")}
DRAWS = 3


def calibrant(folder, *arguments):
    environment = {"CALIBRANT_CACHE": folder} | os.environ
    command = [sys.executable, "-m", "calibrant", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE).stdout


def measure(data, name):
    train, test = (data / name / file for file in SETS[name])
    results = []
    with tempfile.TemporaryDirectory() as folder:
        common.shuffled(test).head(500).write_csv(f"{folder}/test.csv")
        for seed in range(DRAWS):
            common.shuffled(train, seed).group_by("label", maintain_order=True).head(8).write_csv(f"{folder}/train.csv")
            calibrant(folder, "fit", "train.csv", "--out", "model")
            results.append(json.loads(calibrant(folder, "evaluate", "model", "test.csv", "--json")))
    record = {"data": name}
    for measure in ("accuracy", "nce", "ece"):
        values = [result[measure] for result in results]
        record |= {measure: np.mean(values), f"{measure}_least": min(values), f"{measure}_most": max(values)}
    return record


if __name__ == "__main__":
    folder = common.parser(__doc__).parse_args().data
    common.publish("few_labels", [measure(folder, name) for name in SETS])
