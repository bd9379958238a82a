"""Percentile bootstrap intervals."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibration.inputs import UNLABELLED, Floats, Ints, check_labels, check_valid
from calibrant.errors import CalibrantError
from calibrant.metrics.outcomes import check_table

LEVEL = 0.9
RESAMPLES = 1000


def bootstrap_interval(
    metric: Callable[[Ints, Floats], float],
    labels: ArrayLike,
    probabilities: ArrayLike,
    *,
    level: float = LEVEL,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> tuple[float, float]:
    """The interval of `metric(labels, probabilities)` over resampled rows.

    Resamples on which the metric is undefined, such as those of one class for NCE, are left out.
    """
    if not 0 < level < 1 or resamples < 1:
        raise CalibrantError(
            f"level is {level} and resamples is {resamples}. Pass a level between 0 and 1, such as 0.9, "
            "and at least one resample."
        )
    table = check_table(probabilities)
    numbers = check_labels(labels, check_valid(None, table.shape))
    metric(numbers, table)  # so that a fault of the whole sample is raised, and not skipped below
    labelled = np.flatnonzero(numbers != UNLABELLED)
    values = []
    for rows in resampled_rows(len(labelled), resamples, seed):
        try:
            values.append(metric(numbers[labelled[rows]], table[labelled[rows]]))
        except CalibrantError:
            continue
    return percentile_interval(values, level)


def resampled_rows(rows: int, resamples: int, seed: int) -> Iterator[Ints]:
    random = np.random.default_rng(seed)
    return (random.integers(rows, size=rows) for _ in range(resamples))


def percentile_interval(values: list[float], level: float) -> tuple[float, float]:
    """The central share of the values that are not NaN."""
    tails = [(1 - level) / 2, (1 + level) / 2]
    low, high = np.nanquantile(values or [np.nan], tails, method="nearest")  # inf cannot be interpolated
    return float(low), float(high)
