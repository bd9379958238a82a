"""The model that the calibrators share: softmax(sum over prompts of weight * scores, plus beta)."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from calibrant.calibration.inputs import Floats, Mask

Objective = Callable[[Floats], tuple[float, Floats]]


def log_softmax(scores: Floats, valid: Mask) -> Floats:
    """Log-probabilities over each row's valid cells, and -inf in the others."""
    shifted = np.where(valid, scores, -np.inf)
    shifted -= shifted.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted


def combine(scores: Floats, valid: Mask, weights: Floats, beta: Floats | float) -> Floats:
    """Calibrated log-probabilities, rows x labels, from finite scores of prompts x rows x labels."""
    return log_softmax(np.tensordot(weights, scores, axes=1) + beta, valid)


def loss_and_gradients(
    scores: Floats, valid: Mask, targets: Floats, weights: Floats, beta: Floats
) -> tuple[float, Floats, Floats]:
    """The summed cross-entropy and its gradients in weights and beta. Targets sum to their row's weight."""
    log_probabilities = combine(scores, valid, weights, beta)
    residuals = np.exp(log_probabilities)
    residuals *= targets.sum(axis=1, keepdims=True)
    residuals -= targets
    wanted = targets > 0
    loss = -targets[wanted] @ log_probabilities[wanted]
    return float(loss), np.tensordot(scores, residuals, axes=2), residuals.sum(axis=0)


def minimise(objective: Objective, start: Floats, bounds: Sequence[tuple[float, float]], tolerance: float) -> Floats:
    """Descend until the gradient is below the tolerance, or rounding stops all progress."""
    minimize, threads = _optimiser()
    options = {"gtol": tolerance, "ftol": 1e-15, "maxiter": 500, "maxcor": 30}
    # NumPy and SciPy each bring a BLAS, whose idle threads spin on the cores that the other's need.
    with threads.limit(limits=1, user_api="blas"):
        return minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


@cache
def _optimiser() -> tuple[Any, Any]:
    from scipy.optimize import minimize  # half a second that applying a saved calibrator does not need
    from threadpoolctl import ThreadpoolController

    return minimize, ThreadpoolController()


def centre_rows(scores: Floats, valid: Mask) -> Floats:
    """Remove each row's mean, which softmax ignores, and put 0 in invalid cells."""
    centred = scores - scores.sum(axis=-1, keepdims=True, where=valid) / valid.sum(axis=-1, keepdims=True)
    centred *= valid
    return centred


def spread(centred: Floats, cell_weights: Floats | Mask) -> float:
    """The root mean square of rows x labels, or 1 where the scores differ by no more than rounding."""
    size = float(np.sqrt(np.average(centred**2, weights=cell_weights)))
    return size if size > 1e-9 else 1.0
