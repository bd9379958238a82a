"""What views tell of each other, with no label: one that agrees with no other is likely to be noise."""

import numpy as np

from calibrant.heads.linear import unit

_WEIGHT_GAIN = 4.5  # a view's log weight grows by this times its mean correlation with the others
_TRUST_GAIN = 1.5
_USUAL_CORRELATION = 0.45


def weigh(views: np.ndarray) -> tuple[np.ndarray, float]:
    """Of views x rows x labels, a factor for each view's weight, and one for the confidence of all together."""
    if len(views) < 2:
        return np.ones(len(views)), 1.0
    flat = unit((views - views.mean(2, keepdims=True)).reshape(len(views), -1))
    correlations = (flat * (flat.sum(0) - flat)).sum(1) / (len(views) - 1)
    return np.exp(_WEIGHT_GAIN * correlations), float(np.exp(_TRUST_GAIN * (correlations.mean() - _USUAL_CORRELATION)))
