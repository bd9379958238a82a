"""Calibrant turns a language model and a handful of labelled rows into a calibrated classifier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from calibrant.errors import CalibrantError

if TYPE_CHECKING:
    from calibrant.classifier import PromptClassifier, load
    from calibrant.data.task import Task
    from calibrant.study import run_study

__all__ = ["CalibrantError", "PromptClassifier", "Task", "load", "run_study"]

# Imported on first use, so that `calibrant --help` and the NumPy-only packages stay quick.
_HOMES = {"PromptClassifier": "classifier", "load": "classifier", "Task": "data.task", "run_study": "study"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'calibrant' has no attribute {name!r}")
    return getattr(import_module(f"calibrant.{_HOMES[name]}"), name)
