"""The plain affine fit: least cross-entropy, no penalty.

Tollo, "Large language model adaptation through few-shots learning and post-hoc calibration".
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibration.base import Calibrator
from calibrant.calibration.frequencies import prior_weights
from calibrant.calibration.inputs import UNLABELLED, Floats, Ints, Mask
from calibrant.calibration.softmax import centre_rows, loss_and_gradients, minimise, spread
from calibrant.errors import CalibrantError


@dataclass(eq=False)
class AffineCalibrator(Calibrator):
    """softmax(alpha_ * log-probabilities + beta_). It overfits a few dozen labels badly.

    `scale=False` keeps alpha at 1, and `bias=False` keeps beta at 0, which is temperature scaling.
    `priors` fits for other class frequencies than those of the labelled rows. Unlabelled rows are ignored.
    """

    method = "affine"

    scale: bool = True
    bias: bool = True
    priors: ArrayLike | None = None

    def _solve(self, scores: Floats, labels: Ints, valid: Mask) -> tuple[Floats, Floats]:
        labelled = labels != UNLABELLED
        if not labelled.any():
            raise CalibrantError("No row has a label. Label some, or use BayesianCalibrator, which needs none.")
        labels, valid = labels[labelled], valid[labelled]
        scores = centre_rows(scores.compress(labelled, axis=1), valid)
        prompts, _, columns = scores.shape
        targets = targets_of(labels, valid, self.priors, self.bias)
        units = np.array([spread(prompt, valid) for prompt in scores])
        scores /= units[:, None, None]  # the optimum is the same, and is found as surely at any scale

        def objective(point: Floats) -> tuple[float, Floats]:
            loss, *gradients = loss_and_gradients(scores, valid, targets, point[:prompts], point[prompts:])
            return loss, np.concatenate(gradients)

        weights = (np.ones(prompts) if self.scale else units) / prompts
        bounds = [(0.0, np.inf) if self.scale else (weight, weight) for weight in weights]
        bounds += [(-np.inf, np.inf) if self.bias else (0.0, 0.0)] * columns
        best = minimise(objective, np.concatenate([weights, np.zeros(columns)]), bounds, tolerance=1e-10)
        return best[:prompts] / units, best[prompts:]


def targets_of(labels: Ints, valid: Mask, priors: ArrayLike | None, bias: bool) -> Floats:
    rows, columns = valid.shape
    targets = np.eye(columns)[labels] * prior_weights(labels, columns, priors)[:, None]
    # The best beta for a class with no row is -inf. Such classes share half a row, to stay possible.
    absent = valid & ~targets.any(axis=0)
    if bias and priors is None and absent.any():
        targets += 0.5 * absent / absent.sum()
    return targets / rows
