"""How common the labels are among unlabelled rows. A sample with 8 rows of each label says nothing about that."""

import numpy as np
from scipy.special import expit

from calibrant.calibration.estimation import FEWEST_ROWS

_LOG_ODDS_OF_A_SHIFT = -1.0
_DIRICHLET = 2.0  # the concentration for each label, if the frequencies do differ


def shift(labelled: np.ndarray, labels: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """The log of each label's share among the unlabelled rows over its share among the labelled ones.

    Both arrays are out-of-sample probabilities. Their means differ by the change in the shares times the classifier's
    sharpness, plus noise, and this is the posterior mean of that change. Expectation maximisation takes the noise of
    a weak classifier for a change, and then runs away with it.
    """
    rows, count = labelled.shape
    truth = (labels[:, None] == np.arange(count)).astype(float)
    shares = (truth.sum(0) + 0.5) / (rows + 0.5 * count)
    if rows < FEWEST_ROWS or len(set(labels)) < 2:
        return np.zeros(count)
    truth, centred = truth - truth.mean(0), labelled - labelled.mean(0)
    sharpness = np.clip(np.vdot(centred, truth) / np.vdot(truth, truth), 0, 1)
    seen = ((centred - sharpness * truth) ** 2).sum() / (rows - 2)
    expected = (1 - (unlabelled**2).sum(1).mean()) / 2  # a small sample may hold no mistake
    noise = (max(seen, expected) / rows + unlabelled.var(0).sum() / len(unlabelled)) / (count - 1) + 1e-12
    change = 1 / count / (count * _DIRICHLET + 1)
    total, gap = noise + sharpness**2 * change, unlabelled.mean(0) - labelled.mean(0)
    log_odds = (count - 1) * np.log(noise / total) / 2 + gap @ gap * (1 / noise - 1 / total) / 2
    moved = np.maximum(shares + expit(log_odds + _LOG_ODDS_OF_A_SHIFT) * sharpness * change / total * gap, shares / 4)
    return np.log(moved / moved.sum() / shares)
