"""Scoring a row with its options in other orders (Pezeshkpour and Hruschka 2024)."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from calibrant.backends.scoring import Scorer
from calibrant.prompts.rows import Row

VOTES = 10


class Reordered(Scorer):
    """Scores each row with its options in several orders: a vote of random ones, or the mean of the cyclic shifts."""

    def __init__(self, plain: Scorer, votes: bool, seed: int) -> None:
        super().__init__(plain.backend, plain.task, plain.shots)
        self.votes, self.seed = votes, seed

    def logits(self, rows: Sequence[Row], advance: Callable[[float], None]) -> np.ndarray:
        asked = [(index, order) for index, row in enumerate(rows) for order in self._orders(row)]
        reordered = [in_order(rows[index], order) for index, order in asked]
        probabilities = softmax(super().logits(reordered, lambda done: advance(done * len(rows) / len(asked))), -1)
        totals = np.zeros((len(self.fillers), len(rows), self.width(rows)))
        for (index, order), own in zip(asked, probabilities.transpose(1, 0, 2), strict=True):
            own = own[:, np.sort(order)]
            # Each option gets half a vote for free, so that an outvoted one stays possible.
            totals[:, index, order] += np.eye(len(order))[own.argmax(-1)] + 0.5 / VOTES if self.votes else own
        with np.errstate(divide="ignore"):
            return np.log(totals / totals.sum(-1, keepdims=True))

    def _orders(self, row: Row) -> list[np.ndarray]:
        random = np.random.default_rng((self.seed, int(row.fingerprint, 16)))
        return [random.permutation(shifts(row)[0]) for _ in range(VOTES)] if self.votes else shifts(row)


def shifts(row: Row) -> list[np.ndarray]:
    present = np.flatnonzero([bool(option) for option in row.options])
    return [np.roll(present, shift) for shift in range(len(present))]


def in_order(row: Row, order: np.ndarray) -> Row:
    """The row whose options' places, from first to last, hold the options `order`."""
    moved = dict(zip(np.sort(order).tolist(), order.tolist(), strict=True))
    return replace(row, options=tuple(row.options[moved.get(place, place)] for place in range(len(row.options))))
