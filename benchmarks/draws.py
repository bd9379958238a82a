"""The rows of the comparison with SetFit. Only the labelled rows differ between the draws of a data set."""

from typing import NamedTuple

import common
import numpy as np
import polars as pl

from calibrant.calibration.frequencies import label_entropy
from calibrant.data.reading import read_table

DRAWS = {
    "sst2": 3,
    "ag_news": 3,
    "trec": 3,
    "tweet_sentiment_es": 3,
    "yelp_review_full": 1,
    "banking77": 1,
    "nsmc": 1,
    "rte": 1,
}
REPEATED = [name for name, count in DRAWS.items() if count > 1]
NOT_ENGLISH = ("tweet_sentiment_es", "nsmc")
PER_CLASS, TEST, UNLABELLED, FURTHER = 8, 500, 1000, 100


class Draw(NamedTuple):
    labelled: pl.DataFrame
    unlabelled: pl.DataFrame
    further: pl.DataFrame  # labelled rows that only SetFit gets, to be calibrated on
    test: pl.DataFrame


def draw(data, name, number):
    texts = ["premise", "hypothesis"] if name == "rte" else ["text"]

    def split(stem):
        return read_table(next((data / name).glob(f"{stem}.jsonl*"))).select(*texts, "label")

    train = split("train")
    if name == "yelp_review_full":
        train, test = train.head(-TEST), train.tail(TEST)
    else:
        test = split("validation" if name == "rte" else "test").sample(fraction=1, shuffle=True, seed=1).head(TEST)
    train = train.unique(texts, maintain_order=True).join(test, on=texts, how="anti", maintain_order="left")
    train = train.sample(fraction=1, shuffle=True, seed=1)
    pool = train.slice(UNLABELLED + FURTHER).sample(fraction=1, shuffle=True, seed=number)
    labelled = pool.group_by("label", maintain_order=True).head(PER_CLASS).select(train.columns)
    return Draw(labelled, train.head(UNLABELLED), train.slice(UNLABELLED, FURTHER), test)


def numbers(labelled, table):
    return np.searchsorted(sorted(set(labelled["label"])), table["label"].to_list())


def outcomes(log_probabilities, truth):
    """Each row's accuracy in percent and its NCE."""
    losses = -log_probabilities[np.arange(len(truth)), truth] / label_entropy(truth)
    return np.array([100.0 * (log_probabilities.argmax(1) == truth), losses])


def stored(name, number):
    """SetFit's log-probabilities, which take hours to make again."""
    return common.HERE / "results" / "setfit" / f"{name}-{number}.npz"
