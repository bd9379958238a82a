"""Noticing rows that are unlike every labelled row, and so may fit no label."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, stdtrit

from calibrant.heads.linear import location, unit

USUAL = 0.985  # the share of ordinary rows that are meant to pass
_FOLDS = 8
_STEEPNESS = 4.0
_MOST_DOUBT = 0.99


class Usual(NamedTuple):
    """Where the labelled rows lie, and a line from a row's distances from there to the log-odds of doubt."""

    places: list[np.ndarray]  # for each slot its states' location, and last each label's mean embedding
    line: np.ndarray  # a weight for each distance, then the bias

    @classmethod
    def of(cls, states: list[np.ndarray], shares: np.ndarray, embedded: np.ndarray, labels: np.ndarray) -> "Usual":
        """The rows are distinct. The embedding knows their subject, which counts twice as much as the states."""

        def places(used: np.ndarray) -> list[np.ndarray]:
            means = [embedded[used & (labels == label)].mean(0) for label in np.unique(labels[used])]
            return [*(location(unit(own[used])) for own in states), unit(np.array(means))]

        rows = len(labels)
        folds = labels.argsort(kind="stable").argsort() % _FOLDS
        held_out = np.hstack(
            [
                _distances(places(folds != fold), [own[folds == fold] for own in states], embedded[folds == fold])
                for fold in np.unique(folds)
            ]
        )
        scales = np.append(shares / 2, 1) / (held_out.std(1) + 1e-3)
        combined = scales @ held_out
        spread = combined.std(ddof=1) + 1e-3
        # Few rows need Student's wider bound. Many show their own tail.
        expected = combined.mean() + spread * stdtrit(rows - 1, USUAL) * np.sqrt(1 + 1 / rows)
        limit = max(expected, float(np.quantile(combined, USUAL)))
        return cls(places(np.ones(rows, bool)), np.append(scales, -limit) * _STEEPNESS / spread)

    def doubt(self, states: list[np.ndarray], embedded: np.ndarray) -> np.ndarray:
        """For each row, the probability that it fits no label."""
        return _MOST_DOUBT * expit(self.line[:-1] @ _distances(self.places, states, embedded) + self.line[-1])


def _distances(places: list[np.ndarray], states: list[np.ndarray], embedded: np.ndarray) -> np.ndarray:
    """Logs, which make ordinary rows about normal, and spread out the cosines near 0 that unrelated texts have."""
    squares = [
        (((unit(own) - mean) / spread) ** 2).mean(1) for own, (mean, spread) in zip(states, places, strict=False)
    ]
    nearest = (unit(embedded) @ places[-1].T).max(1, initial=0)
    return np.log([*(own + 1e-6 for own in squares), 1 / (nearest + 0.1)])
