"""Rebuild a fitted calibrator from `to_dict`, whose values may have been damaged on disk."""

import sys
from typing import Any

import numpy as np

from calibrant.calibration.affine import AffineCalibrator
from calibrant.calibration.base import Calibrator
from calibrant.calibration.bayesian import BayesianCalibrator
from calibrant.calibration.label_free import BatchCalibrator, DividingCalibrator, PriorMatchingCalibrator, RawCalibrator
from calibrant.calibration.stacking import StackingCalibrator
from calibrant.calibration.vector import VectorCalibrator
from calibrant.errors import CalibrantError, listed

KEYS = ("method", "settings", "weights", "beta", "floor")
_KINDS = (
    AffineCalibrator,
    BatchCalibrator,
    BayesianCalibrator,
    DividingCalibrator,
    PriorMatchingCalibrator,
    RawCalibrator,
    StackingCalibrator,
    VectorCalibrator,
)


def from_dict(state: Any) -> Calibrator:
    """The calibrator that wrote `state`, giving exactly the same probabilities."""
    if not isinstance(state, dict) or state.keys() - {"scales"} != set(KEYS):
        found = list(state) if isinstance(state, dict) else state
        raise _damaged("content", found, f"the keys {listed(KEYS)}")
    method, settings, weights, beta, floor = (state[key] for key in KEYS)
    calibrator = _unfitted(method, settings)
    if not (_are_numbers(weights, at_least=1) and min(weights) >= 0):
        raise _damaged("weights", weights, "a list of numbers, none negative")
    if not _are_numbers(beta, at_least=2):
        raise _damaged("beta", beta, "a list of one finite number per label")
    if not (_are_numbers([floor], at_least=1) and floor < 0):
        raise _damaged("floor", floor, "a negative number")
    if isinstance(calibrator, VectorCalibrator):
        if not (_are_numbers(state.get("scales"), at_least=2) and len(state["scales"]) == len(beta)):
            raise _damaged("scales", state.get("scales"), "a list of one finite number per label")
        calibrator.scales_ = np.array(state["scales"], dtype=float)
    calibrator.weights_ = np.array(weights, dtype=float)
    calibrator.beta_ = np.array(beta, dtype=float)
    calibrator.floor_ = float(floor)
    return calibrator


def _unfitted(method: Any, settings: Any) -> Calibrator:
    calibrators = {each.method: each() for each in _KINDS}
    if not isinstance(method, str) or method not in calibrators:
        raise _damaged("method", method, f"one of {listed(calibrators)}")
    defaults = calibrators[method].get_params()
    if not isinstance(settings, dict) or settings.keys() != defaults.keys():
        raise _damaged("settings", settings, f"the keys {listed(defaults)}")
    for name, value in settings.items():
        if name == "priors":
            if value is not None and not _are_numbers(value, at_least=2):
                raise _damaged(name, value, "null or a list of probabilities")
        elif value not in (True, False):
            raise _damaged(name, value, "true or false")
    return calibrators[method].set_params(**settings)


def _are_numbers(values: Any, at_least: int) -> bool:
    return (
        isinstance(values, list)
        and len(values) >= at_least
        and all(type(value) in (int, float) and abs(value) <= sys.float_info.max for value in values)
    )


def _damaged(name: str, value: Any, expected: str) -> CalibrantError:
    return CalibrantError(
        f"The saved calibrator has the {name} {value!r:.80}, but needs {expected}. "
        "Restore the file from a copy, or fit again."
    )
