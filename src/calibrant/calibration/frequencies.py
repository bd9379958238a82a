"""Label frequencies: the baseline that scores must beat, and reweighting to other priors."""

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibration.inputs import Floats, Ints, as_array
from calibrant.errors import CalibrantError


def label_entropy(labels: Ints, row_weights: Floats | None = None) -> float:
    """The cross-entropy of always predicting the label frequencies. It is 0 for a single class."""
    counts = np.bincount(labels, row_weights)
    shares = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log(shares))


def check_priors(priors: ArrayLike, columns: int) -> Floats:
    target = as_array(priors, "priors", float)
    if target.shape != (columns,) or (target < 0).any() or not abs(target.sum() - 1) < 1e-6:
        raise CalibrantError(f"priors is {target.tolist()}. Pass {columns} probabilities that sum to 1.")
    return target


def prior_weights(labels: Ints, columns: int, priors: ArrayLike | None) -> Floats:
    """Each row's prior / frequency, as in Ferrer's expected_cost. The weights average 1."""
    if priors is None:
        return np.ones(len(labels))
    target = check_priors(priors, columns)
    counts = np.bincount(labels, minlength=columns)
    absent = np.flatnonzero((counts == 0) & (target > 0))
    if absent.size:
        raise CalibrantError(
            f"Class {absent[0]} has the prior {target[absent[0]]} but no labelled row. "
            "Label a row of that class, or give it the prior 0."
        )
    return target[labels] * len(labels) / counts[labels]
