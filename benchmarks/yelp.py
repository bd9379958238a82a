"""Disjoint samples of Yelp polarity, with the 13 patterns."""

from itertools import pairwise

import common
import numpy as np
import polars as pl

from calibrant.data.task import as_task
from calibrant.prompts.examples import read_examples

PATTERNS = common.HERE / "tasks" / "yelp_patterns.yaml"


def splits(data, labelled, unlabelled, validation, test):
    """The task and four lists of rows. Test rows come from the test file and the others from train, while they last."""
    files = [common.shuffled(data / "yelp_polarity" / f"{name}.jsonl.gz") for name in ("train", "extra", "test")]
    table = pl.concat([file.select("text", "label") for file in files])
    if labelled + unlabelled + validation + test > table.height:
        raise SystemExit(f"There are only {table.height} reviews.")
    table = pl.concat([table.head(labelled + unlabelled + validation), table.tail(test)])
    examples = read_examples(as_task(PATTERNS), table, sees_ahead=True)
    bounds = np.cumsum([0, labelled, unlabelled, validation, test])
    return examples.task, *(examples.rows[start:stop] for start, stop in pairwise(bounds))
