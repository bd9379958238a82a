"""Rows made up to show the model's taste for each label, which is then divided out."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax

from calibrant.backends.scoring import Scorer
from calibrant.data.scores import Scores
from calibrant.methods.reordering import in_order, shifts
from calibrant.prompts.rows import Row
from calibrant.prompts.sampling import sample

CONTENT_FREE = ("N/A", "", "[MASK]")
RANDOM_TEXTS = 20
PRIDE_SHARE = 0.05


def content_free(scorer: Scorer, rows: Sequence[Row], _: int) -> Scores:
    """Zhao et al. 2021. An option cannot be empty, so there it is N/A."""
    options = scorer.width(rows) * bool(rows[0].options)
    return scorer.score([Row(dict.fromkeys(rows[0].fields, text), (text or "N/A",) * options) for text in CONTENT_FREE])


def random_words(scorer: Scorer, rows: Sequence[Row], seed: int) -> Scores:
    """Fei et al. 2023: texts of the usual length, made of random words from the task's own."""
    random = np.random.default_rng(seed)

    def salad(texts: list[str]) -> str:
        words = [word for text in texts for word in text.split()]
        return " ".join(words[i] for i in random.integers(len(words) or 1, size=math.ceil(len(words) / len(texts))))

    options = [option for row in rows for option in row.options if option]
    return scorer.score(
        [
            Row(
                {name: salad([row.fields[name] for row in rows]) for name in rows[0].fields},
                tuple(salad(options) for _ in range(scorer.width(rows) * bool(options))),
            )
            for _ in range(RANDOM_TEXTS)
        ]
    )


def letters_alone(scorer: Scorer, rows: Sequence[Row], seed: int) -> Scores:
    """PriDe (Zheng et al. 2024): over a row's cyclic shifts the options cancel out, and the letters' prior is left."""
    chosen = sample(rows, math.ceil(PRIDE_SHARE * len(rows)), seed)
    shifted = [[in_order(row, order) for order in shifts(row)] for row in chosen]
    scores = scorer.score([row for own in shifted for row in own])
    starts = np.cumsum([0, *map(len, shifted)])
    logits = np.add.reduceat(log_softmax(scores.logits, -1), starts[:-1], axis=1) / np.diff(starts)[:, None]
    return Scores(logits, scores.valid[starts[:-1]], scores.labels[starts[:-1]])
