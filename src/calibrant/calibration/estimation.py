"""The accuracy and NCE to expect on new rows, from the few labelled rows that a calibrator is fitted on."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibration.base import Calibrator
from calibrant.calibration.folds import cross_validate
from calibrant.calibration.frequencies import label_entropy
from calibrant.calibration.inputs import (
    UNLABELLED,
    Floats,
    Ints,
    Mask,
    check_groups,
    check_labels,
    check_scores,
    true_cells,
)

FEWEST_ROWS = 6
USELESS_ABOVE = 0.99  # of the baseline's loss: with many labels, useless scores land just either side of 1
Z = NormalDist().inv_cdf(0.95)  # for 90% intervals


@dataclass(frozen=True)
class Estimate:
    """Out-of-sample results on `rows` labelled rows, with 90% intervals.

    `nce` and its interval are None when all rows have one label. `useless` says that the scores predict
    no better than the label frequencies do.
    """

    rows: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    nce: float | None
    nce_interval: tuple[float, float] | None
    useless: bool


def estimate(
    calibrator: Calibrator,
    logits: ArrayLike,
    labels: ArrayLike,
    valid: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    seed: int = 0,
    row_worth: float = 1.0,
) -> Estimate | None:
    """Cross-validate `calibrator`, or return None with fewer than six distinct labelled rows.

    A `row_worth` below 1 widens the intervals, for scores whose errors depend on each other.
    """
    scores, mask = check_scores(logits, valid)
    numbers = check_labels(labels, mask)
    labelled = numbers != UNLABELLED
    truth = numbers[labelled]
    sizes = np.bincount(check_groups(groups, len(numbers))[labelled])
    if np.count_nonzero(sizes) < FEWEST_ROWS:
        return None
    independent_rows = row_worth * float(sizes.sum() ** 2 / (sizes @ sizes))  # copies of a row are no new evidence

    held_out = out_of_sample(calibrator, scores, numbers, mask, groups, seed)[labelled]
    accuracy = float(np.mean(held_out.argmax(axis=1) == truth))
    accuracy_interval = _wilson_interval(accuracy, independent_rows)
    entropy = label_entropy(truth)
    if not entropy:
        return Estimate(len(truth), accuracy, accuracy_interval, None, None, useless=False)
    loss = float(-true_cells(held_out, truth).mean())
    low, high = _loss_interval(held_out, truth, independent_rows)
    useless = loss >= USELESS_ABOVE * _baseline_loss(truth, mask[labelled])
    nce_interval = (low / entropy, high / entropy)
    return Estimate(len(truth), accuracy, accuracy_interval, loss / entropy, nce_interval, useless)


def out_of_sample(
    calibrator: Calibrator, logits: ArrayLike, labels: Ints, valid: Mask, groups: ArrayLike | None, seed: int
) -> Floats:
    """The log-probabilities that `estimate` judges."""
    return cross_validate(calibrator, logits, labels, valid, fold_count(labels[labels != UNLABELLED]), groups, seed)


def fold_count(labels: Ints) -> int:
    """As many folds as a class has rows, so that a fold of a small balanced sample holds one row of each.

    Leaving out a single row would make its class the rarest in the fit, and so tilt the fit against it.
    """
    return int(np.clip(np.bincount(labels).max(), 3, 10 if len(labels) < 1000 else 5))


def _wilson_interval(share: float, rows: float) -> tuple[float, float]:
    middle = (rows * share + Z**2 / 2) / (rows + Z**2)
    half = Z * (rows * share * (1 - share) + Z**2 / 4) ** 0.5 / (rows + Z**2)
    return float(np.clip(middle - half, 0, share)), float(np.clip(middle + half, share, 1))


def _loss_interval(log_probabilities: Floats, labels: Ints, rows: float) -> tuple[float, float]:
    """A normal interval for the mean loss, allowing for a mistake that the sample lacks.

    Rare confident mistakes make up much of the loss, and a small sample often holds none. So the standard
    error and the upper end count one more row, on which the runner-up is true.
    """
    losses = -true_cells(log_probabilities, labels)
    runner_up = -np.partition(log_probabilities, -2, axis=1)[:, -2]
    possible = runner_up[np.isfinite(runner_up)]  # a row with one option has no runner-up
    mistake = possible.mean() if possible.size else 0.0
    shares = np.append(np.full(len(losses), rows / len(losses)), 1.0)
    padded = np.append(losses, mistake)
    mean = np.average(padded, weights=shares)
    half = Z * np.sqrt(np.average((padded - mean) ** 2, weights=shares) / rows)
    return float(max(losses.mean() - half, 0)), float(max(mean, losses.mean()) + half)


def _baseline_loss(labels: Ints, valid: Mask) -> float:
    """The loss of predicting the label frequencies, among the options that each row has."""
    counts = np.bincount(labels, minlength=valid.shape[1])
    return float(-np.log(counts[labels] / (valid @ counts)).mean())
