"""Choosing the slots whose states explain the labels best.

The marginal likelihood of a linear head is smooth where a count of right answers is not, so 16 rows can rank slots.
"""

import numpy as np
from scipy.special import softmax

from calibrant.heads.linear import location, unit

MOST_SLOTS = 3
LEAST_SHARE = 0.15  # a slot costs time in every prediction
_WEIGHT_OF_WORDS = 0.3
_TEMPERATURE = 2.0


def choose(states: list[np.ndarray], words: list[np.ndarray], labels: np.ndarray) -> dict[int, float]:
    """The best slots' shares. `states` are rows x size for each slot, and `words` rows x labels, if there are any."""
    present = np.unique(labels)
    if len(present) < 2 or len(labels) == len(present):
        first = range(min(MOST_SLOTS, len(states)))
        return dict.fromkeys(first, 1 / len(first))
    targets = (labels[:, None] == present) - np.mean(labels[:, None] == present, axis=0)
    evidence = np.array([_of_states(own, targets) for own in states])
    if words:
        evidence += _WEIGHT_OF_WORDS * np.array([_of_words(own[:, present], targets) for own in words])
    best = np.argsort(-evidence, kind="stable")[:MOST_SLOTS]
    best = best[softmax(evidence[best] / _TEMPERATURE) >= LEAST_SHARE]
    return dict(zip(best.tolist(), softmax(evidence[best] / _TEMPERATURE).tolist(), strict=True))


def _of_states(states: np.ndarray, targets: np.ndarray) -> float:
    """The log marginal likelihood for one label, up to a constant, at the likeliest level of noise."""
    mean, spread = location(states)
    features = unit((states - mean) / spread).astype(float)
    features -= features.mean(0)
    covariance = features @ features.T + np.eye(len(features))
    misfit = np.vdot(targets, np.linalg.solve(covariance, targets))
    return float(-((len(targets) - 1) * np.log(misfit) + np.linalg.slogdet(covariance)[1]) / 2)


def _of_words(scores: np.ndarray, targets: np.ndarray) -> float:
    centred = scores - scores.mean(0)
    centred -= centred.mean(1, keepdims=True)
    correlation = np.clip(np.vdot(unit(centred.ravel()), unit(targets.ravel())), 0, 0.999)
    return float(-len(targets) * np.log(1 - correlation**2) / 2)
