"""What the benchmarks share: the public data sets as tasks, and results as small tables."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from calibrant.data.reading import read_table
from calibrant.data.task import as_task
from calibrant.prompts.examples import read_examples
from calibrant.prompts.shots import draw_shots

HERE = Path(__file__).parent

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PHI = "microsoft/phi-1_5"
FLAN = "google/flan-t5-base"
ROBERTA = "FacebookAI/roberta-large"

# Data set -> its task file and the split that is measured on.
SETS = {
    "social_i_qa": ("social_i_qa", "validation.jsonl"),
    "hellaswag": ("hellaswag", "validation.jsonl.gz"),
    "arc_easy": ("arc_easy", "test.jsonl"),
    "sst2": ("sentiment", "test.jsonl"),
    "yelp_polarity": ("sentiment", "test.jsonl.gz"),
}
POOL = 50


def parser(description):
    arguments = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("data", type=Path, help="the folder of data sets; see docs/reproductions.md")
    return arguments


def task_file(name):
    return HERE / "tasks" / f"{SETS[name][0]}.yaml"


def shuffled(path, seed=1):
    return read_table(path).sample(fraction=1, shuffle=True, seed=seed)


def load(data, name, rows, shots=0):
    """A completed task, so many of its rows, and shots from other rows."""
    table = shuffled(data / name / SETS[name][1]).head(POOL + rows)
    examples = read_examples(as_task(task_file(name)), table, sees_ahead=False)
    return examples.task, examples.rows[POOL:], draw_shots(examples.rows[:POOL], shots, seed=0)


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def command(folder, *arguments):
    """The seconds that a whole command takes in a folder, with an empty cache."""
    line = [sys.executable, "-m", "calibrant", *arguments]
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"CALIBRANT_CACHE": cache}
        return timed(lambda: subprocess.run(line, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL))[0]


def publish(name, records):
    """Print the records, and keep them as benchmarks/results/NAME.csv."""
    table = pl.DataFrame(records, infer_schema_length=None).with_columns(pl.selectors.float().round_sig_figs(4))
    table.write_csv(HERE / "results" / f"{name}.csv")
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=220, tbl_hide_column_data_types=True, fmt_str_lengths=60):
        print(table)
