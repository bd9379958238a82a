"""Decisions from calibrated probabilities (rows x labels): costs, new priors, label sets, and rows to review."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from calibrant.calibration.frequencies import check_priors
from calibrant.calibration.inputs import Floats, Ints, Mask, as_array, true_cells
from calibrant.errors import LocatedError
from calibrant.metrics.outcomes import Outcomes, check_table

CONFIDENCE = 0.9  # of a guarantee


def least_cost(probabilities: ArrayLike, costs: ArrayLike) -> Ints:
    """The decision with the least expected cost. `costs` is true labels x decisions; abstaining is one more column."""
    table, matrix = check_table(probabilities), as_array(costs, "costs", float)
    if matrix.ndim != 2 or len(matrix) != table.shape[1] or not np.isfinite(matrix).all():
        raise LocatedError(
            f"costs has shape {matrix.shape}. Give {table.shape[1]} rows of numbers, one for each label."
        )
    return (table @ matrix).argmin(axis=1)


def with_priors(probabilities: ArrayLike, old: ArrayLike, new: ArrayLike) -> Floats:
    """The probabilities where labels are as common as `new` says, given that they were calibrated for `old`."""
    table = check_table(probabilities)
    before, after = (check_priors(priors, table.shape[1]) + 1e-12 for priors in (old, new))
    shifted = table * (after / before)
    return shifted / shifted.sum(axis=1, keepdims=True)


def estimate_priors(probabilities: ArrayLike, old: ArrayLike) -> Floats:
    """How common each label is among unlabelled rows, by expectation maximisation (Saerens et al. 2002).

    One imagined row for each label, shared out as `old` says, keeps a few rows from ruling a label out.
    """
    table = check_table(probabilities)
    rows, columns = table.shape
    priors = start = check_priors(old, columns)
    for _ in range(1000):
        previous, priors = priors, (with_priors(table, start, priors).sum(axis=0) + columns * start) / (rows + columns)
        if abs(priors - previous).max() < 1e-8:
            break
    return priors


def label_sets(probabilities: ArrayLike, checked: ArrayLike, labels: ArrayLike, coverage: float) -> Mask:
    """Split conformal sets, which hold the true label of a share `coverage` of new rows, on average.

    `checked` and `labels` are the probabilities and labels of a random sample that nothing was fitted on.
    """
    check_rate("coverage", coverage)
    outcomes = Outcomes.of(labels, checked)
    rows = len(outcomes.labels)
    rank = math.ceil(round((rows + 1) * coverage, 9))
    if rank > rows:
        raise LocatedError(
            f"Label sets with the coverage {coverage} need {math.ceil(round(coverage / (1 - coverage), 9))} checked "
            f"rows, and there are {rows}. Check more rows, or ask for less."
        )
    of_truth = true_cells(check_table(checked)[np.asarray(labels) >= 0], outcomes.labels)
    table = check_table(probabilities)
    return table >= np.sort(of_truth)[rows - rank]


def estimated_review(probabilities: ArrayLike, max_error: float) -> Mask:
    """Flag the least confident rows, until the error that the probabilities expect of the others is `max_error`."""
    check_rate("max_error", max_error)
    confidences = check_table(probabilities).max(axis=1)
    ordered = np.sort(confidences)[::-1]
    too_wrong = np.cumsum(1 - ordered) > max_error * np.arange(1, len(ordered) + 1)
    return confidences <= ordered[too_wrong].max(initial=-np.inf)  # rows that tie share their fate


def rows_for_a_guarantee(max_error: float) -> int:
    """The fewest checked rows that can show it, if every one of them is right."""
    check_rate("max_error", max_error)
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - max_error))


def guaranteed_review(probabilities: ArrayLike, checked: ArrayLike, labels: ArrayLike, max_error: float) -> Mask:
    """Flag rows so that, with 90% confidence, at most a share `max_error` of such unflagged rows is wrong.

    Thresholds are tested from strict to lenient on the checked rows, with an exact binomial bound, until one fails
    (fixed-sequence testing; Angelopoulos et al. 2021). One sequence starts where the confidences alone, which hold no
    label, expect the best bound. In case they are overconfident, others start at a half and a quarter of those rows,
    where that is enough rows to pass. The sequences share the risk. If all fail at once, every row is flagged.
    """
    check_rate("max_error", max_error)
    outcomes = Outcomes.of(labels, checked)
    order = np.argsort(-outcomes.confidences)
    confidences, wrong = outcomes.confidences[order], (outcomes.predictions != outcomes.labels)[order]
    ends = np.flatnonzero(np.append(np.diff(confidences) < 0, True))  # of each run of equal confidence

    def bounds(errors: Floats, risk: float) -> Floats:
        return np.nan_to_num(betaincinv(errors[ends] + 1, ends + 1 - errors[ends], 1 - risk), nan=1.0)

    likeliest = ends[bounds(np.cumsum(1 - confidences), 1 - CONFIDENCE).argmin()]
    starts = {likeliest} | {
        start for start in likeliest // np.array([2, 4]) if start >= 2 * rows_for_a_guarantee(max_error)
    }
    passes = bounds(np.cumsum(wrong), (1 - CONFIDENCE) / len(starts)) <= max_error
    threshold = np.inf
    for first in np.searchsorted(ends, list(starts)):
        threshold = confidences[ends[first:][np.logical_and.accumulate(passes[first:])]].min(initial=threshold)
    return check_table(probabilities).max(axis=1) < threshold


def check_rate(name: str, rate: float) -> None:
    if not 0 < rate < 1:
        raise LocatedError(f"{name} is {rate}. Give a fraction between 0 and 1, such as 0.05 for 5%.")
