"""The last step of a fit: the calibrator, and what to expect of the classifier on new rows."""

from dataclasses import dataclass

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
    estimate: Estimate | None
    rows: list[Row]
    held_out: np.ndarray | None  # the rows' log-probabilities behind the estimate


def rows_to_calibrate_on(method: Method, labelled: list[Row], unlabelled: list[Row]) -> list[Row]:
    """Unlabelled rows are scored only where the method has a use for them."""
    is_enough = method.needs_labels or (method.name == "bayesian" and len(labelled) >= ENOUGH_ROWS)
    return labelled + sample(unlabelled, 0 if is_enough else UNLABELLED_ROWS, method.seed)


def calibrate(method: Method, scorer: Scorer, rows: list[Row], scores: Scores) -> Calibrated:
    calibrator = method.fit(scorer, rows, scores)
    log_probabilities = calibrator.predict_log_proba(scores.logits, scores.valid)
    judged, logits = calibrator, scores.logits
    if isinstance(calibrator, LabelFreeCalibrator):  # it has seen no label that it could overfit
        judged, logits = RawCalibrator(), log_probabilities
    arguments = (judged, logits, scores.labels, scores.valid, [row.fingerprint for row in rows], method.seed)
    expected = estimate(*arguments)
    priors = np.exp(log_probabilities).mean(axis=0).tolist()
    return Calibrated(calibrator, priors, expected, rows, out_of_sample(*arguments) if expected else None)
