"""Turn the scores of one prompt or several into probabilities that can be trusted."""

from calibrant.calibration.affine import AffineCalibrator
from calibrant.calibration.base import Calibrator
from calibrant.calibration.bayesian import BayesianCalibrator
from calibrant.calibration.estimation import Estimate, estimate
from calibrant.calibration.folds import cross_validate
from calibrant.calibration.label_free import BatchCalibrator, DividingCalibrator, PriorMatchingCalibrator, RawCalibrator
from calibrant.calibration.named import named
from calibrant.calibration.restore import from_dict
from calibrant.calibration.stacking import StackingCalibrator
from calibrant.calibration.vector import VectorCalibrator

__all__ = [
    "AffineCalibrator",
    "BatchCalibrator",
    "BayesianCalibrator",
    "Calibrator",
    "DividingCalibrator",
    "Estimate",
    "PriorMatchingCalibrator",
    "RawCalibrator",
    "StackingCalibrator",
    "VectorCalibrator",
    "cross_validate",
    "estimate",
    "from_dict",
    "named",
]
