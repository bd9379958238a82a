"""The last step of a fit: the calibrator, and what to expect of the classifier on new rows."""

from dataclasses import dataclass, replace

import numpy as np

from calibrant.backends.scoring import Scorer
from calibrant.calibration import Calibrator, Estimate, RawCalibrator, estimate
from calibrant.calibration.bayesian import ENOUGH_ROWS
from calibrant.calibration.estimation import out_of_sample
from calibrant.calibration.label_free import LabelFreeCalibrator
from calibrant.data.scores import Scores
from calibrant.methods import Method
from calibrant.prompts.rows import Row
from calibrant.prompts.sampling import sample

UNLABELLED_ROWS = 256  # enough to find a prompt's mean scores


@dataclass(frozen=True)
class Calibrated:
    calibrator: Calibrator
    priors: list[float]  # the label frequencies that the probabilities assume
    rows: list[Row]
    estimate: Estimate | None
    held_out: np.ndarray | None  # the rows' log-probabilities behind the estimate


def rows_to_calibrate_on(method: Method, labelled: list[Row], unlabelled: list[Row]) -> list[Row]:
    """Unlabelled rows are scored only where the method has a use for them."""
    is_enough = method.needs_labels or (method.name == "bayesian" and len(labelled) >= ENOUGH_ROWS)
    return labelled + sample(unlabelled, 0 if is_enough else UNLABELLED_ROWS, method.seed)


def calibrate(method: Method, scorer: Scorer, rows: list[Row], scores: Scores) -> Calibrated:
    calibrator = method.fit(scorer, rows, scores)
    log_probabilities = calibrator.predict_log_proba(scores.logits, scores.valid)
    priors = np.exp(log_probabilities).mean(axis=0).tolist()
    if isinstance(calibrator, LabelFreeCalibrator):  # it has seen no label that it could overfit
        expected = judged(RawCalibrator(), rows, replace(scores, logits=log_probabilities), method.seed)
    else:
        expected = judged(calibrator, rows, scores, method.seed)
    return Calibrated(calibrator, priors, rows, *expected)


def judged(
    calibrator: Calibrator, rows: list[Row], scores: Scores, seed: int, row_worth: float = 1.0
) -> tuple[Estimate | None, np.ndarray | None]:
    arguments = (calibrator, scores.logits, scores.labels, scores.valid, [row.fingerprint for row in rows], seed)
    expected = estimate(*arguments, row_worth) if rows else None
    return expected, out_of_sample(*arguments) if expected else None
