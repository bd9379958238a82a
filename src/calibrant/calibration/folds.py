"""Cross-validation: probabilities for each row from a calibrator that never saw its label."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibration.base import Calibrator
from calibrant.calibration.inputs import UNLABELLED, Floats, Ints, check_groups, check_labels, check_scores
from calibrant.errors import CalibrantError


def cross_validate(
    calibrator: Calibrator,
    logits: ArrayLike,
    labels: ArrayLike,
    valid: ArrayLike | None = None,
    folds: int | ArrayLike = 5,
    groups: ArrayLike | None = None,
    seed: int = 0,
) -> Floats:
    """Out-of-sample log-probabilities, rows x labels. `calibrator` itself is left as it was.

    `folds` is a number of stratified folds, or each row's fold. Rows of one group stay in one fold.
    Unlabelled rows take part in every fit, and are predicted by a fit on all the rows.
    """
    scores, mask = check_scores(logits, valid)
    numbers = check_labels(labels, mask)
    labelled = numbers != UNLABELLED
    fold_of = assign_folds(folds, numbers, check_groups(groups, len(numbers)), seed)
    log_probabilities = np.empty(mask.shape)
    for fold in np.unique(fold_of):
        held = fold_of == fold
        kept = ~(held & labelled)
        fitted = replace(calibrator).fit(scores.compress(kept, axis=1), numbers[kept], mask[kept])
        log_probabilities[held] = fitted.predict_log_proba(scores.compress(held, axis=1), mask[held])
    return log_probabilities


def assign_folds(folds: int | ArrayLike, labels: Ints, groups: Ints, seed: int) -> Ints:
    """Each row's fold. Unlabelled rows have one of their own."""
    labelled = labels != UNLABELLED
    fold_of = np.full(len(labels), UNLABELLED)
    if isinstance(folds, int | np.integer):
        if folds < 2:
            raise CalibrantError(f"folds is {folds}. Ask for at least 2.")
        fold_of[labelled] = _deal(labels[labelled], groups[labelled], int(folds), seed)
    else:
        fold_of[labelled] = check_groups(folds, len(labels), "folds")[labelled]
        _check_groups_are_whole(fold_of, groups, np.flatnonzero(labelled))
    if (count := len(np.unique(fold_of[labelled]))) < 2:
        raise CalibrantError(
            f"The {labelled.sum()} labelled row(s) fall into {count} fold(s). "
            "Cross-validation needs at least two distinct labelled rows, in different folds."
        )
    return fold_of


def _deal(labels: Ints, groups: Ints, folds: int, seed: int) -> Ints:
    """Shuffle the groups, sort them by label, and deal them out like cards."""
    _, first_rows, group_of = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first_rows)), labels[first_rows]))
    return (order.argsort() % folds)[group_of]


def _check_groups_are_whole(fold_of: Ints, groups: Ints, rows: Ints) -> None:
    first_rows: dict[int, int] = {}
    for row in rows:
        first = first_rows.setdefault(groups[row], row)
        if fold_of[row] != fold_of[first]:
            raise CalibrantError(
                f"Rows {first} and {row} share a group but not a fold. Give them one fold, or pass a number of folds."
            )
