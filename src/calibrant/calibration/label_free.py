"""Calibrators that read no label. They average the prompts and shift each label, and so assume how common each is."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibration.base import Calibrator
from calibrant.calibration.frequencies import check_priors
from calibrant.calibration.inputs import Floats, Ints, Mask
from calibrant.calibration.softmax import centre_rows, log_softmax, loss_and_gradients, minimise


@dataclass(eq=False)
class LabelFreeCalibrator(Calibrator):
    @abstractmethod
    def _shift(self, scores: Floats, valid: Mask) -> Floats:
        """Beta, from log-probabilities of rows x labels."""

    def _solve(self, scores: Floats, labels: Ints, valid: Mask) -> tuple[Floats, Floats]:
        mean = np.where(valid, log_softmax(scores.mean(axis=0), valid), 0.0)
        beta = self._shift(mean, valid) if len(valid) else np.zeros(valid.shape[1])
        return np.full(len(scores), 1 / len(scores)), beta


@dataclass(eq=False)
class RawCalibrator(LabelFreeCalibrator):
    """The scores as they are."""

    method = "raw"

    def _shift(self, scores: Floats, valid: Mask) -> Floats:
        return np.zeros(valid.shape[1])


@dataclass(eq=False)
class BatchCalibrator(LabelFreeCalibrator):
    """Subtracts each label's mean score (Zhou et al. 2023)."""

    method = "batch"

    def _shift(self, scores: Floats, valid: Mask) -> Floats:
        return -centre_rows(scores, valid).sum(axis=0) / np.maximum(valid.sum(axis=0), 1)


@dataclass(eq=False)
class DividingCalibrator(LabelFreeCalibrator):
    """Divides by each label's mean probability. Fitted on rows without content, it is contextual calibration."""

    method = "dividing"

    def _shift(self, scores: Floats, valid: Mask) -> Floats:
        by_chance = (valid / valid.sum(axis=1, keepdims=True)).sum(axis=0)
        return np.log(by_chance + 1e-300) - np.log((np.exp(scores) * valid).sum(axis=0) + 1e-300)


@dataclass(eq=False)
class PriorMatchingCalibrator(LabelFreeCalibrator):
    """Shifts until the mean probabilities equal `priors`, which are equal by default (Estienne et al.)."""

    method = "prior-matching"

    priors: ArrayLike | None = None

    def _shift(self, scores: Floats, valid: Mask) -> Floats:
        rows, columns = valid.shape
        targets: Floats = valid * (
            np.ones(columns) if self.priors is None else check_priors(self.priors, columns) + 1e-12
        )
        targets /= rows * targets.sum(axis=1, keepdims=True)

        def objective(beta: Floats) -> tuple[float, Floats]:  # its gradient is the gap to the priors
            return loss_and_gradients(scores[None], valid, targets, np.ones(1), beta)[::2]

        return minimise(objective, np.zeros(columns), [(-np.inf, np.inf)] * columns, tolerance=1e-9)
