"""Every metric with its interval, as one JSON document."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibration import BayesianCalibrator, cross_validate
from calibrant.calibration.estimation import FEWEST_ROWS
from calibrant.calibration.inputs import UNLABELLED, check_labels, check_valid
from calibrant.metrics.bootstrap import LEVEL, RESAMPLES, percentile_interval, resampled_rows
from calibrant.metrics.measures import ONE_CLASS
from calibrant.metrics.outcomes import Outcomes, check_table


def summarize(
    labels: ArrayLike, log_probabilities: ArrayLike, valid: ArrayLike | None = None, seed: int = 0
) -> dict[str, Any]:
    """The metrics of the labelled rows, their 90% `intervals`, and `notes` on any value that is None."""
    table = check_table(log_probabilities)
    mask = check_valid(valid, table.shape)
    numbers = check_labels(labels, mask)
    table = np.where(mask, table, -np.inf)
    outcomes = Outcomes.of(numbers, table, log=True)
    rows = len(outcomes.labels)

    recalibrated = None
    if rows >= FEWEST_ROWS and math.isfinite(outcomes.nce()):
        labelled = numbers != UNLABELLED
        held_out = cross_validate(BayesianCalibrator(), table[labelled], outcomes.labels, mask[labelled], seed=seed)
        recalibrated = Outcomes.of(outcomes.labels, held_out, log=True)

    values = _measure(outcomes, recalibrated)
    resampled = [
        _measure(outcomes.take(drawn), recalibrated.take(drawn) if recalibrated else None)
        for drawn in resampled_rows(rows, RESAMPLES, seed)
    ]
    defined = {name: value for name, value in values.items() if math.isfinite(value)}
    intervals = {name: list(percentile_interval([each[name] for each in resampled], LEVEL)) for name in defined}
    return {
        "rows": rows,
        **{name: defined.get(name) for name in values},
        "intervals": intervals,
        "notes": _notes(outcomes),
    }


def measure(labels: ArrayLike, log_probabilities: ArrayLike) -> dict[str, float | None]:
    """The metrics alone, without the time that intervals take. One that is undefined or infinite is None."""
    values = _measure(Outcomes.of(labels, log_probabilities, log=True), None)
    return {
        name: value if math.isfinite(value) else None for name, value in values.items() if name != "calibration_loss"
    }


def _measure(outcomes: Outcomes, recalibrated: Outcomes | None) -> dict[str, float]:
    nce = outcomes.nce()
    return {
        "accuracy": outcomes.accuracy(),
        "nce": nce,
        "ece": outcomes.ece(),
        "macro_f1": outcomes.macro_f1(),
        "brier": outcomes.brier(),
        "calibration_loss": nce - recalibrated.nce() if recalibrated else math.nan,
    }


def _notes(outcomes: Outcomes) -> list[str]:
    notes = []
    nce = outcomes.nce()
    if math.isnan(nce):
        notes.append(f"NCE, the Brier score and the calibration loss are undefined: {ONE_CLASS}.")
    elif math.isinf(nce):
        impossible = np.isinf(outcomes.losses).sum()
        notes.append(f"NCE and the calibration loss are infinite: {impossible} row(s) rule out the true label.")
    elif len(outcomes.labels) < FEWEST_ROWS:
        notes.append(f"The calibration loss is cross-validated, which needs {FEWEST_ROWS} labelled rows.")
    if nce >= 1:
        notes.append("NCE is 1 or more: these probabilities are no better than the label frequencies.")
    if outcomes.accuracy() in (0, 1):
        notes.append("The rows are all right or all wrong, so the bootstrap intervals are too narrow.")
    return notes
