"""The affine fit under priors, which make it safe with few labels and fade as labels grow."""

from dataclasses import dataclass

import numpy as np

from calibrant.calibration.base import Calibrator
from calibrant.calibration.inputs import UNLABELLED, Floats, Ints, Mask
from calibrant.calibration.shrinkage import label_offsets, log_frequencies
from calibrant.calibration.softmax import centre_rows, loss_and_gradients, minimise, spread

# The priors are normal, and are stated for scores of unit spread, so the units of the logits do not matter.
TYPICAL_SCALE = 1.2  # times sqrt(log labels): the best of many labels must stand out further
LOG_SCALE_SD = 0.65
BETA_SD = 0.5
WEIGHT_PSEUDO_ROWS = 150  # the variance of a log weight is rows / (rows + this): few labels stay near the mean
ENOUGH_ROWS = 8  # with fewer labelled rows than this, unlabelled ones make up the number for centring


@dataclass(eq=False)
class BayesianCalibrator(Calibrator):
    """The default calibrator: the most probable weights and beta, given any number of labels.

    With no labelled row it averages the prompts and centres them, which assumes balanced classes.
    `bias=False` is for columns that have no identity, such as options scored by their own text.
    """

    method = "bayesian"

    bias: bool = True

    def _solve(self, scores: Floats, labels: Ints, valid: Mask) -> tuple[Floats, Floats]:
        prompts, rows, columns = scores.shape
        labelled = labels != UNLABELLED
        targets = (labels[:, None] == np.arange(columns)).astype(float)
        row_weights = centring_weights(labelled)
        scores = centre_rows(scores, valid)
        mean_scores = scores.mean(axis=0)
        offsets = np.zeros((prompts, columns))
        if self.bias and rows:
            offsets = label_offsets(scores, targets, valid, row_weights)
            scores -= offsets[:, None]

        weights, beta = np.full(prompts, 1 / prompts), np.zeros(columns)
        if labelled.any():
            unit = _unit(mean_scores, offsets.mean(axis=0), valid, row_weights)
            scores = scores.compress(labelled, axis=1)
            scores /= unit
            weights, beta = self._posterior_mode(scores, targets[labelled], valid[labelled])
            weights /= unit
        else:
            offsets *= rows / (rows + 2)  # a few rows that agree may all be of one class
        return weights, beta - weights @ offsets

    def _posterior_mode(self, scores: Floats, targets: Floats, valid: Mask) -> tuple[Floats, Floats]:
        prompts, rows, columns = scores.shape
        expected_weight = TYPICAL_SCALE * np.sqrt(np.log(valid.sum(axis=1).mean())) / prompts
        expected_beta = log_frequencies(targets, valid) if self.bias else np.zeros(columns)
        beta_sd = BETA_SD if self.bias else 0.0
        log_weight_sd = np.sqrt(rows / (rows + WEIGHT_PSEUDO_ROWS))
        # The log weights move together by the scale, and apart by amounts that sum to 0.
        together = np.full((prompts, prompts), 1 / prompts)
        mixing = LOG_SCALE_SD * np.sqrt(prompts) * together + log_weight_sd * (np.eye(prompts) - together)

        def parameters(point: Floats) -> tuple[Floats, Floats]:
            """Weights and beta at a point whose prior is the standard normal."""
            weights = expected_weight * np.exp(mixing @ point[:prompts])
            return weights, expected_beta + beta_sd * point[prompts:]

        # The search takes steps in units of about equal curvature, which with 100 labels saves most of them.
        steps = (np.append(np.full(prompts, 0.3), beta_sd**2 * targets.mean(axis=0) / 2) + 1 / rows) ** -0.5

        def objective(position: Floats) -> tuple[float, Floats]:
            point = position * steps
            weights, beta = parameters(point)
            loss, by_weight, by_beta = loss_and_gradients(scores, valid, targets, weights, beta)
            gradient = np.concatenate([mixing @ (weights * by_weight), beta_sd * by_beta])
            return (loss + point @ point / 2) / rows, (gradient + point) * steps / rows

        bounds = [(-12.0, 12.0)] * prompts + [(-np.inf, np.inf)] * columns  # exp must not overflow
        return parameters(steps * minimise(objective, np.zeros(prompts + columns), bounds, tolerance=1e-5))


def centring_weights(labelled: Mask) -> Floats:
    """Unlabelled rows may be skewed without a sign of it, so they count only while labels are lacking."""
    count = int(labelled.sum())
    if count in (0, len(labelled)):
        return np.ones(len(labelled))
    return np.where(labelled, 1.0, np.clip((ENOUGH_ROWS - count) / (len(labelled) - count), 0, 1))


def _unit(scores: Floats, offsets: Floats, valid: Mask, row_weights: Floats) -> float:
    """The spread of the scores around their offsets.

    Two or three rows can score alike by chance, and dividing by their spread would blow up every other row.
    So there are two lower limits, which fade as rows grow: one from the spread before centring, one in nats.
    """
    cell_weights = valid * row_weights[:, None]
    centred = spread(centre_rows(scores - offsets, valid), cell_weights)
    rows = row_weights.sum()
    return max(centred, spread(scores, cell_weights) / rows, 2 / rows**2)
