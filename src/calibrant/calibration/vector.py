"""Vector scaling (Guo et al. 2017): a scale and a shift for each label, by least cross-entropy."""

from dataclasses import dataclass

import numpy as np

from calibrant.calibration.affine import AffineCalibrator, targets_of
from calibrant.calibration.base import Calibrator
from calibrant.calibration.inputs import UNLABELLED, Floats, Ints, Mask
from calibrant.calibration.softmax import log_softmax, minimise


@dataclass(eq=False)
class VectorCalibrator(Calibrator):
    """Starts from the affine fit, which also weights the prompts. It needs hundreds of labels."""

    method = "vector"

    def _solve(self, scores: Floats, labels: Ints, valid: Mask) -> tuple[Floats, Floats]:
        weights, beta = AffineCalibrator()._solve(scores, labels, valid)
        labelled, columns = labels != UNLABELLED, valid.shape[1]
        combined, valid = np.tensordot(weights, scores, axes=1)[labelled], valid[labelled]
        targets = targets_of(labels[labelled], valid, priors=None, bias=True)

        def objective(point: Floats) -> tuple[float, Floats]:
            log_probabilities = log_softmax(point[:columns] * combined + point[columns:], valid)
            residuals = np.exp(log_probabilities) * targets.sum(axis=1, keepdims=True) - targets
            loss = -targets[targets > 0] @ log_probabilities[targets > 0]
            return float(loss), np.concatenate([(residuals * combined).sum(axis=0), residuals.sum(axis=0)])

        bounds = [(0.0, np.inf)] * columns + [(-np.inf, np.inf)] * columns
        self.scales_, beta = np.split(minimise(objective, np.append(np.ones(columns), beta), bounds, 1e-8), 2)
        return weights, beta
