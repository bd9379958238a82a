"""Noticing rows that are unlike every labelled row, and so may fit no label."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, stdtrit

from calibrant.heads.linear import location, unit

USUAL = 0.995  # the share of ordinary rows that are meant to pass
_FOLDS = 8
_STEEPNESS = 4.0
_MOST_DOUBT = 0.99


class Usual(NamedTuple):
    """Where the labelled rows lie. A row's strangeness is linear in the logs of its distances from there."""

    locations: list[np.ndarray]
    line: np.ndarray  # a weight for each part, then the bias

    @classmethod
    def of(cls, parts: list[np.ndarray], weights: list[float]) -> "Usual":
        """`parts` are rows x size, for distinct rows."""
        rows, parts = len(parts[0]), [unit(part) for part in parts]
        folds = np.arange(rows) % _FOLDS
        held_out = np.hstack(
            [
                [_distance(part[folds == fold], location(part[folds != fold])) for part in parts]
                for fold in np.unique(folds)
            ]
        )
        scales = np.array(weights) / (held_out.std(1) + 1e-6)
        combined = scales @ held_out
        spread = combined.std(ddof=1) + 1e-6
        # Few rows need Student's wider bound. Many show their own tail.
        expected = combined.mean() + spread * stdtrit(rows - 1, USUAL) * np.sqrt(1 + 1 / rows)
        limit = max(expected, float(np.quantile(combined, USUAL)))
        return cls([location(part) for part in parts], np.append(scales, -limit) * _STEEPNESS / spread)

    def doubt(self, parts: list[np.ndarray]) -> np.ndarray:
        """For each row, the probability that it fits no label."""
        distances = [_distance(unit(part), where) for part, where in zip(parts, self.locations, strict=True)]
        return _MOST_DOUBT * expit(self.line[:-1] @ distances + self.line[-1])


def _distance(vectors: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.log((((vectors - where[0]) / where[1]) ** 2).mean(1) + 1e-6)
