"""Turn the scores of one prompt or several into probabilities that can be trusted."""

from calibrant.calibration.affine import AffineCalibrator
from calibrant.calibration.base import Calibrator
from calibrant.calibration.bayesian import BayesianCalibrator
from calibrant.calibration.estimation import Estimate, estimate
from calibrant.calibration.folds import cross_validate
from calibrant.calibration.restore import from_dict

__all__ = [
    "AffineCalibrator",
    "BayesianCalibrator",
    "Calibrator",
    "Estimate",
    "cross_validate",
    "estimate",
    "from_dict",
]
