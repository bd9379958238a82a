"""Labels on a scale, such as 1 to 5 stars, whose neighbours can lend each other their rows."""

import re
from collections.abc import Iterable

import numpy as np

_STEPS = range(4, 12)


def may_be_a_scale(names: Iterable[str]) -> bool:
    numbers = [re.findall(r"-?\d+(?:\.\d+)?", name) for name in names]
    if len(numbers) not in _STEPS or any(len(own) != 1 for own in numbers):
        return False
    return len(set(np.diff(np.array(numbers, float).ravel()))) == 1


def smoothing(means: np.ndarray) -> np.ndarray:
    """A matrix that mixes the labels' means. It damps each polynomial along the scale that is weaker than the line.

    Numbers that are only codes show no line that stands out, and are left almost as they are.
    """
    polynomials = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, len(means)), len(means) - 1))[0]
    strengths = np.linalg.norm(polynomials.T @ means, axis=1)
    kept = np.append(1, np.minimum(strengths[1:] / max(strengths[1], 1e-12), 1))
    return ((polynomials * kept) @ polynomials.T).astype(means.dtype)
