"""Weighing views of unequal and unknown worth, such as heads and label words, on few labels."""

from dataclasses import dataclass

import numpy as np

from calibrant.calibration.bayesian import BayesianCalibrator
from calibrant.calibration.inputs import UNLABELLED, Floats, Ints, Mask
from calibrant.calibration.shrinkage import log_frequencies
from calibrant.calibration.softmax import centre_rows, combine, log_softmax, spread

MEAN_SCALE = 1.3  # times sqrt(log labels), and the sum of the views' spreads
SCALE_SHAPE = 2.0  # of its gamma prior, which is wide, since the views may well be useless
LOG_WEIGHT_SD = 0.7
MOST_ROWS_TO_SAMPLE = 100  # with more, the posterior is narrow, and its mode stands for it
_DRAWS = 1000


@dataclass(eq=False)
class StackingCalibrator(BayesianCalibrator):
    """Averages over the posterior of the weights, where the most probable ones would be too sure of themselves.

    The views are centred already, and each one's spread is the weight that it is expected to earn.
    """

    method = "stacking"

    def _solve(self, scores: Floats, labels: Ints, valid: Mask) -> tuple[Floats, Floats]:
        from scipy.special import gammaincinv  # slow to import, and of no use to a saved calibrator

        views, _, columns = scores.shape
        labelled, scores = labels != UNLABELLED, centre_rows(scores, valid)
        targets = (labels[labelled, None] == np.arange(columns)).astype(float)
        if labelled.sum() > MOST_ROWS_TO_SAMPLE:
            unit = spread(scores.mean(0), valid)
            weights, beta = self._posterior_mode(scores[:, labelled] / unit, targets, valid[labelled])
            return weights / unit, beta

        draws = np.exp(LOG_WEIGHT_SD * np.random.default_rng(0).normal(size=(_DRAWS, views)))
        flat = scores.reshape(views, -1)
        covariance = flat @ flat.T / flat.shape[1]
        total = np.sqrt(covariance.diagonal()).sum() + 1e-9
        spreads = np.sqrt(((draws @ covariance) * draws).sum(1).clip(0)) / total
        scales = gammaincinv(SCALE_SHAPE, (np.arange(_DRAWS) + 0.5) / _DRAWS) / SCALE_SHAPE
        scales *= MEAN_SCALE * np.sqrt(np.log(columns))
        draws *= (scales / np.maximum(spreads, 0.05))[:, None]
        beta = log_frequencies(targets, valid[labelled]) if labelled.any() else np.zeros(columns)
        predicted = log_softmax(np.tensordot(draws, scores, 1) + beta, valid)  # draws x rows x labels
        likelihood = predicted[:, np.flatnonzero(labelled), labels[labelled]].sum(1)
        posterior = np.exp(likelihood - likelihood.max())
        weights = np.average(draws, axis=0, weights=posterior)
        # One set of weights must stand for the average of the draws' probabilities, which is milder than theirs.
        wanted = np.average(np.exp(predicted), axis=0, weights=posterior)[valid]
        factors = np.geomspace(0.4, 1.1, 24)
        fits = [wanted @ combine(scores, valid, factor * weights, beta)[valid] for factor in factors]
        return factors[np.argmax(fits)] * weights, beta
