"""Judge probabilities against labels."""

from calibrant.metrics.bootstrap import bootstrap_interval
from calibrant.metrics.measures import (
    accuracy,
    calibration_loss,
    cross_entropy,
    expected_calibration_error,
    macro_f1,
    normalized_brier,
    normalized_cross_entropy,
)
from calibrant.metrics.summary import measure, summarize

__all__ = [
    "accuracy",
    "bootstrap_interval",
    "calibration_loss",
    "cross_entropy",
    "expected_calibration_error",
    "macro_f1",
    "measure",
    "normalized_brier",
    "normalized_cross_entropy",
    "summarize",
]
