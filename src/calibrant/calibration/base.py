"""What every calibrator does alike: check input, tame infinite scores, predict, and describe its fit.

The estimator protocol is written out here because importing scikit-learn takes over a second.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibration.inputs import Floats, Ints, Mask, check_labels, check_scores
from calibrant.calibration.softmax import combine, log_softmax
from calibrant.errors import CalibrantError, listed

# Servers write -9999 or -inf for an answer outside their top list. Such a score says only "lower than the
# rest", so it is replaced by a floor just under the lowest real log-probability that `fit` saw.
CENSORED_BELOW = -9000.0
DEFAULT_FLOOR = -20.0


@dataclass(eq=False)
class Calibrator(ABC):
    """Predicts softmax(sum over prompts of weights_ * log-probabilities, plus beta_).

    A subclass is a dataclass of its settings that says how `weights_` and `beta_` are found.
    """

    method: ClassVar[str]
    scales_ = cast("Floats | None", None)  # a further factor for each label, which only vector scaling has

    @abstractmethod
    def _solve(self, scores: Floats, labels: Ints, valid: Mask) -> tuple[Floats, Floats]:
        """Weights and beta, from finite log-probabilities of prompts x rows x labels."""

    def fit(self, logits: ArrayLike, labels: ArrayLike, valid: ArrayLike | None = None) -> Self:
        """Fit on rows x labels, or prompts x rows x labels. The label -1 marks an unlabelled row."""
        scores, mask = check_scores(logits, valid)
        numbers = check_labels(labels, mask)
        scores = _normalise(scores, mask)
        lowest = scores.min(where=scores > CENSORED_BELOW, initial=0.0)
        floor = float(lowest - 1) if lowest < 0 else DEFAULT_FLOOR
        weights, beta = self._solve(_raise_censored(scores, floor), numbers, mask)
        self.weights_, self.beta_, self.floor_ = weights, beta - beta.mean(), floor
        return self

    @property
    def alpha_(self) -> float:
        """The scale of the prompts' weighted mean; for one prompt, the inverse of the temperature."""
        return float(self.weights_.sum())

    def predict_log_proba(self, logits: ArrayLike, valid: ArrayLike | None = None) -> Floats:
        """Rows x labels, with -inf in invalid cells."""
        self._check_fitted()
        scores, mask = check_scores(logits, valid)
        prompts, _, columns = scores.shape
        # Without a bias the columns have no identity, so their number may change.
        biased = self.beta_.any() or self.scales_ is not None
        if prompts != len(self.weights_) or (biased and columns != len(self.beta_)):
            raise CalibrantError(
                f"logits has {prompts} prompt(s) and {columns} labels, but the calibrator was fitted on "
                f"{len(self.weights_)} and {len(self.beta_)}. Score the same prompts and labels, or refit."
            )
        scores = _raise_censored(_normalise(scores, mask), self.floor_)
        scores = scores if self.scales_ is None else scores * self.scales_
        return combine(scores, mask, self.weights_, self.beta_ if biased else 0.0)

    def predict_proba(self, logits: ArrayLike, valid: ArrayLike | None = None) -> Floats:
        """Rows x labels, with 0 in invalid cells."""
        return np.exp(self.predict_log_proba(logits, valid))

    def predict(self, logits: ArrayLike, valid: ArrayLike | None = None) -> Ints:
        """The most probable column of each row."""
        return self.predict_proba(logits, valid).argmax(axis=1)

    def widen(self, columns: int) -> Self:
        """Accept further columns, such as an option's position that the fit never saw, with no bias."""
        more = (0, columns - len(self.beta_))
        self.beta_ = np.pad(self.beta_, more)
        self.scales_ = None if self.scales_ is None else np.pad(self.scales_, more, "mean")
        return self

    def to_dict(self) -> dict[str, Any]:
        """The settings and the fit as plain JSON values, which `from_dict` restores exactly."""
        self._check_fitted()
        return {
            "method": self.method,
            "settings": {name: np.asarray(value).tolist() for name, value in self.get_params().items()},
            "weights": self.weights_.tolist(),
            "beta": self.beta_.tolist(),
            "floor": self.floor_,
            **({} if self.scales_ is None else {"scales": self.scales_.tolist()}),
        }

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        if unknown := sorted(params.keys() - known.keys()):
            raise CalibrantError(
                f"{type(self).__name__} has no setting {listed(unknown)}. Choose from {listed(known)}."
            )
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # only scikit-learn calls this, so it is loaded already

        return Tags(estimator_type=None, target_tags=TargetTags(required=True))

    def _check_fitted(self) -> None:
        if not hasattr(self, "weights_"):
            raise CalibrantError(f"This {type(self).__name__} is not fitted. Call fit first.")


def _normalise(scores: Floats, valid: Mask) -> Floats:
    """Log-probabilities. A row whose every score is -inf becomes uniform."""
    return log_softmax(np.maximum(scores, -1e300), valid)


def _raise_censored(log_probabilities: Floats, floor: float) -> Floats:
    """Put censored and invalid cells at the floor, and in any case below the real scores of their row."""
    real = log_probabilities > CENSORED_BELOW
    if real.all():
        return log_probabilities
    lowest = log_probabilities.min(axis=-1, keepdims=True, where=real, initial=0.0)
    return np.where(real, log_probabilities, np.minimum(floor, lowest - 1))
