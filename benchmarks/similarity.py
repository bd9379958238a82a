"""The paper's ranking by similarity, on RoBERTa-large and samples of 100 reviews: python benchmarks/similarity.py DATA

Each review is embedded once. Besides the 100 labelled rows of the PET runs, it ranks on resamples of them, to show how
much the order depends on the sample.
"""

import tempfile
from collections import Counter
from os import environ

import common
import numpy as np
import yelp

from calibrant.backends import Runtime, open_backend
from calibrant.selection.ranking import rank

RESAMPLES = 40


def main():
    task, rows, *_ = yelp.splits(common.parser(__doc__).parse_args().data, 100, 0, 0, 0)
    with tempfile.TemporaryDirectory() as folder:
        environ.setdefault("CALIBRANT_CACHE", folder)
        backend, random = open_backend(common.ROBERTA, Runtime()), np.random.default_rng(0)
        ranked, places = rank(backend, task, rows, "similarity", 4, 0), Counter()
        for _ in range(RESAMPLES):
            again = rank(backend, task, [rows[index] for index in random.integers(100, size=100)], "similarity", 4, 0)
            places.update((one.index, place) for place, one in enumerate(again))
    records = [
        {"pattern": one.index, "cosine": one.score, "share_at_this_rank": places[one.index, place] / RESAMPLES}
        for place, one in enumerate(ranked)
    ]
    common.publish("similarity", records)


if __name__ == "__main__":
    main()
