"""NCE with paired intervals. All cells of a data set share their test rows, and so their bootstrap resamples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from calibrant.calibration.frequencies import label_entropy
from calibrant.calibration.inputs import true_cells
from calibrant.errors import CalibrantError
from calibrant.metrics.bootstrap import LEVEL, RESAMPLES, percentile_interval, resampled_rows


@lru_cache(maxsize=8)
def _samples(rows: int) -> np.ndarray:
    """How often each row is in each sample. The first is the test set itself."""
    return np.array(
        [np.ones(rows), *(np.bincount(drawn, minlength=rows) for drawn in resampled_rows(rows, RESAMPLES, 0))]
    )


@dataclass(frozen=True)
class Losses:
    key: dict[str, Any]
    nce: np.ndarray  # on the test rows, and then on each resample of them

    @classmethod
    def of(cls, key: dict[str, Any], labels: np.ndarray, log_probabilities: np.ndarray) -> Self:
        if not (entropy := label_entropy(labels)):
            raise CalibrantError(f"the test rows of {key['dataset']!r} all have one label, so NCE is undefined.")
        return cls(key, _samples(len(labels)) @ -true_cells(log_probabilities, labels) / len(labels) / entropy)

    def interval(self) -> dict[str, float]:
        return dict(zip(("nce_low", "nce_high"), bounds(self.nce), strict=True))


def bounds(values: np.ndarray) -> tuple[float, float]:
    return percentile_interval(values[1:].tolist(), LEVEL)


def is_clear(difference: np.ndarray) -> bool:
    low, high = bounds(difference)
    return low > 0 or high < 0


def stated(values: np.ndarray) -> str:
    return "{:.3f} ({:.3f} to {:.3f})".format(values[0], *bounds(values))


@dataclass(frozen=True)
class Panel:
    """One model on one data set. The arrays are formats x shots x seeds x samples. Without shots, seeds repeat."""

    title: str
    formats: list[str]
    shots: list[int]
    raw: np.ndarray
    calibrated: np.ndarray


def panels(losses: Sequence[Losses], method: str) -> list[Panel]:
    made = []
    for model, dataset in dict.fromkeys((one.key["model"], one.key["dataset"]) for one in losses):
        own = [one for one in losses if (one.key["model"], one.key["dataset"]) == (model, dataset)]
        formats, shots, seeds = (
            list(dict.fromkeys(one.key[name] for one in own)) for name in ("format", "shots", "seed")
        )
        nce = {tuple(one.key[name] for name in ("method", "format", "shots", "seed")): one.nce for one in own}
        raw, calibrated = (
            np.array([[[nce[name, f, k, s if k else seeds[0]] for s in seeds] for k in sorted(shots)] for f in formats])
            for name in ("raw", method)
        )
        made.append(Panel(f"{model.rstrip('/').split('/')[-1]} on {dataset}", formats, sorted(shots), raw, calibrated))
    return made
