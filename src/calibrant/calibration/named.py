"""The calibrators by the names that users give them."""

from calibrant.calibration.affine import AffineCalibrator
from calibrant.calibration.base import Calibrator
from calibrant.calibration.bayesian import BayesianCalibrator
from calibrant.calibration.label_free import BatchCalibrator, PriorMatchingCalibrator, RawCalibrator
from calibrant.calibration.vector import VectorCalibrator
from calibrant.errors import LocatedError, listed


def named(method: str, bias: bool = True) -> Calibrator:
    """`bias=False` is for columns that have no identity, such as options scored by their own text."""
    calibrators = {
        "bayesian": BayesianCalibrator(bias),
        "affine": AffineCalibrator(bias=bias),
        "temperature": AffineCalibrator(bias=False),
        "vector": VectorCalibrator(),
        "batch": BatchCalibrator(),
        "prior-matching": PriorMatchingCalibrator(),
        "raw": RawCalibrator(),
    }
    if method not in calibrators:
        raise LocatedError(f"There is no calibrator {method!r}. Choose from {listed(calibrators)}.")
    return calibrators[method]
