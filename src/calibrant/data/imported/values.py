"""Telling logits from probabilities."""

import numpy as np

from calibrant.errors import CalibrantError


def as_logits(values: np.ndarray, valid: np.ndarray, kind: str | None) -> np.ndarray:
    """Unless `kind` says which, values from 0 to 1 whose rows sum to 1 are probabilities, and others are logits."""
    real = np.where(valid, values, 0.0)
    if not real.size:
        raise CalibrantError("has no rows of scores.")
    _refuse(np.isnan(real), "has a score that is not a number. Score it again, or remove the row.")
    outside, off = (real < 0) | (real > 1), abs(real.sum(-1, keepdims=True) - 1) > 0.02
    if kind == "logits" or (kind is None and outside.any()):
        return np.where(valid, values, -np.inf)
    _refuse(outside, "has a probability that is not from 0 to 1. Correct it, or use --kind logits.")
    if kind is None:
        _refuse(off, "has scores from 0 to 1 that do not sum to 1. Use --kind logits or --kind probabilities.")
    _refuse(off & ~valid, "lacks a probability, and the others do not sum to 1. Fill it in, or remove the row.")
    with np.errstate(divide="ignore"):
        return np.log(real)


def _refuse(cells: np.ndarray, fault: str) -> None:
    """`cells` is prompts x rows x labels."""
    if cells.any():
        raise CalibrantError(f"row {np.argwhere(cells)[0][1] + 1} {fault}")
