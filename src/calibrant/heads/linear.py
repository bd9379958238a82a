"""Linear fits in closed form, whose cost grows no faster than the rows once those outnumber the features."""

from typing import NamedTuple

import numpy as np

from calibrant.heads.scales import smoothing

PENALTY = 2.0  # for features of unit length
_ROWS_FOR_NOISE = 64


class Linear(NamedTuple):
    weights: np.ndarray  # features x labels
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights + self.bias


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def location(features: np.ndarray) -> np.ndarray:
    """Each feature's mean and spread. Few rows understate some spreads, so the median variance is added to all."""
    variances = features.var(0)
    return np.stack([features.mean(0), np.sqrt(variances + np.median(variances) + 1e-12)])


def discriminant(features: np.ndarray, labels: np.ndarray, count: int, is_scale: bool = False) -> Linear:
    """Linear discriminant analysis with a shrunk covariance and equal priors. A label without rows scores 0.

    Unlike a ridge fit to one-hot labels, it does not hide a label that lies between others, such as 3 stars.
    """
    sizes = np.bincount(labels, minlength=count)
    seen = sizes > 0
    members = (labels == np.arange(count)[:, None]).astype(features.dtype)
    means = members @ features / np.maximum(sizes, 1).astype(features.dtype)[:, None]
    noisiness = 1 / np.maximum(sizes, 1)
    if is_scale and seen.all():
        mixing = smoothing(means)
        means, noisiness = mixing @ means, mixing**2 @ noisiness
    residuals, middle = features - means[labels], means[seen].mean(0) if seen.any() else means[0]
    means = (means - middle) * seen[:, None]
    some = np.flatnonzero(sizes[labels] > 1)[:: len(labels) // _ROWS_FOR_NOISE + 1]
    weights, whitened = np.split(_penalised(residuals, np.vstack([means, residuals[some]]).T), [count], axis=1)
    # The mean of few rows is far from the middle by noise alone, which would count against rare labels.
    leverages = (whitened.T * residuals[some]).sum(1) * sizes[labels[some]] / (sizes[labels[some]] - 1)
    noise = np.mean(leverages / (1 - leverages)) if len(some) else 0.0
    bias = (noise * noisiness - (weights.T * means).sum(1)) / 2 - middle @ weights
    level = (bias + middle @ weights)[seen].mean() if seen.any() else 0.0
    return Linear(weights, ((bias - level) * seen).astype(features.dtype))


def _penalised(rows: np.ndarray, right: np.ndarray) -> np.ndarray:
    """inverse(rows' rows + PENALTY) times `right`, through the smaller of the two Gram matrices."""
    if len(rows) > rows.shape[1]:
        return _solve(rows.T @ rows, right)
    return (right - rows.T @ _solve(rows @ rows.T, rows @ right)) / PENALTY


def _solve(gram: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.linalg.solve(gram + PENALTY * np.eye(len(gram), dtype=gram.dtype), right)


class Smoother:
    """Ridge regression on fixed rows, for many sets of targets."""

    def __init__(self, features: np.ndarray) -> None:
        self.mean = features.mean(0)
        self.centred = features - self.mean
        self.inverse = _solve(self.centred @ self.centred.T, np.eye(len(features), dtype=features.dtype))

    def left_out(self, targets: np.ndarray) -> np.ndarray:
        """Each row's output from a fit without it, so that its own target does not come back to it."""
        return targets - self.inverse @ targets / np.diag(self.inverse)[:, None]

    def fit(self, targets: np.ndarray) -> Linear:
        weights = self.centred.T @ (self.inverse @ targets)
        return Linear(weights, -self.mean @ weights)
