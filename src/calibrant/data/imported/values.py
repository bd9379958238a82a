"""Telling logits from probabilities."""

import numpy as np

from calibrant.errors import CalibrantError


def as_logits(values: np.ndarray, valid: np.ndarray, kind: str | None) -> np.ndarray:
    """Unless `kind` says which, values from 0 to 1 whose rows sum to 1 are probabilities, and others are logits."""
    real = np.where(valid, values, 0.0)
    fractions = bool(((real >= 0) & (real <= 1)).all())
    if kind is None and fractions and not np.allclose(real.sum(-1), 1, atol=0.02):
        raise CalibrantError(
            "every score is from 0 to 1, but the rows do not sum to 1. "
            "Say what they are with --kind logits or --kind probabilities."
        )
    if kind == "logits" or (kind is None and not fractions):
        return np.where(valid, values, -np.inf)
    if not fractions:
        raise CalibrantError("some probabilities are not from 0 to 1. Correct them, or use --kind logits.")
    with np.errstate(divide="ignore"):
        return np.log(real)
