"""One function per metric. The normalised ones follow Ferrer's expected_cost.

`labels` are column numbers of `probabilities` (rows x labels); rows labelled -1 are skipped. With `log=True`
the table holds log-probabilities, which keep losses that probabilities would round away. `priors` weights
each row by prior / frequency, giving the result for other class frequencies.
"""

import math

from numpy.typing import ArrayLike

from calibrant.errors import CalibrantError
from calibrant.metrics.outcomes import Outcomes

ONE_CLASS = "every labelled row is of one class, so the label frequencies leave nothing to predict"


def accuracy(
    labels: ArrayLike, probabilities: ArrayLike, *, log: bool = False, priors: ArrayLike | None = None
) -> float:
    """The share of rows whose most probable label is the true one."""
    return Outcomes.of(labels, probabilities, log, priors).accuracy()


def macro_f1(
    labels: ArrayLike, probabilities: ArrayLike, *, log: bool = False, priors: ArrayLike | None = None
) -> float:
    """The mean F1 of the classes that are true or predicted at least once."""
    return Outcomes.of(labels, probabilities, log, priors).macro_f1()


def expected_calibration_error(
    labels: ArrayLike, probabilities: ArrayLike, *, log: bool = False, priors: ArrayLike | None = None
) -> float:
    """The mean gap between the top label's confidence and accuracy, in 15 equal bins, as a fraction."""
    return Outcomes.of(labels, probabilities, log, priors).ece()


def cross_entropy(
    labels: ArrayLike, probabilities: ArrayLike, *, log: bool = False, priors: ArrayLike | None = None
) -> float:
    """The mean of -log p(true label), in nats. Nothing is clipped, so it can be infinite."""
    return Outcomes.of(labels, probabilities, log, priors).cross_entropy()


def normalized_cross_entropy(
    labels: ArrayLike, probabilities: ArrayLike, *, log: bool = False, priors: ArrayLike | None = None
) -> float:
    """Cross-entropy over the entropy of the label frequencies: 0 is perfect, 1 no better than those."""
    return _defined(Outcomes.of(labels, probabilities, log, priors).nce(), "NCE")


def normalized_brier(
    labels: ArrayLike, probabilities: ArrayLike, *, log: bool = False, priors: ArrayLike | None = None
) -> float:
    """The mean summed squared error, over that of the label frequencies."""
    return _defined(Outcomes.of(labels, probabilities, log, priors).brier(), "The normalised Brier score")


def calibration_loss(
    labels: ArrayLike,
    probabilities: ArrayLike,
    calibrated: ArrayLike,
    *,
    log: bool = False,
    priors: ArrayLike | None = None,
) -> float:
    """The NCE that calibration removed. `calibrated` should be out of sample, as from `cross_validate`."""
    before = normalized_cross_entropy(labels, probabilities, log=log, priors=priors)
    return before - normalized_cross_entropy(labels, calibrated, log=log, priors=priors)


def _defined(value: float, name: str) -> float:
    if math.isnan(value):
        raise CalibrantError(f"{name} is undefined: {ONE_CLASS}. Add rows of another class.")
    return value
