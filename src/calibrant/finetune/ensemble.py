"""Combining members' scores, and labelling rows with them. All of it works on arrays of members x rows x labels."""

from typing import Literal

import numpy as np
from scipy.special import log_softmax, softmax

TEMPERATURE = 2.0
TEACHER_SHARE = 0.25  # of the other members, who label a member's new rows in iPET
GROWTH = 5  # of the training rows, from one generation of iPET to the next


def member_weights(
    before: np.ndarray, after: np.ndarray, labels: np.ndarray, weighting: Literal["accuracy", "uniform"]
) -> np.ndarray:
    """Weights that sum to 1, from the members' scores of their labelled rows before and after training.

    A member has collapsed when it has not even learned those rows: it gained less than half as much over always
    giving the commonest label as the best member did. Its weight is 0.
    """
    gains = (after.argmax(-1) == labels).mean(-1) - np.bincount(labels).max() / len(labels)
    sound = gains >= min(gains.max() / 2, gains.max())
    accuracies = (before.argmax(-1) == labels).mean(-1) if weighting == "accuracy" else np.ones(len(before))
    weights = sound * accuracies if (sound * accuracies).any() else sound.astype(float)
    return weights / weights.sum()


def combined(logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of the members' logits, as log-probabilities."""
    used = weights > 0
    return log_softmax(np.average(logits[used], axis=0, weights=weights[used]), axis=-1)


def soft_labels(logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return softmax(combined(logits, weights) / TEMPERATURE, axis=-1)


def teachers(weights: np.ndarray, pupil: int, random: np.random.Generator) -> np.ndarray:
    """The weights of a random share of the other sound members: at least one, and the pupil only if it is alone."""
    sound = np.flatnonzero(weights)
    others = sound[sound != pupil] if (sound != pupil).any() else sound
    chosen = random.choice(others, max(round(TEACHER_SHARE * len(others)), 1), replace=False)
    return weights * np.isin(np.arange(len(weights)), chosen)


def confident_labels(probabilities: np.ndarray, wanted: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Give `wanted[k]` rows the label k, and the others -1. Too few rows are shared out in the same ratios.

    Rows are drawn by confidence from those predicted as k. A label that is predicted too rarely takes the rows
    where it is most probable.
    """
    wanted = (wanted * min(len(probabilities) / max(wanted.sum(), 1), 1)).astype(int)
    predicted, labels = probabilities.argmax(1), np.full(len(probabilities), -1)
    spare = np.bincount(predicted, minlength=len(wanted)) - wanted
    for label in np.argsort(spare):  # the scarce labels choose first
        chance = probabilities[:, label]
        # Sorting by u^(1/p) draws without replacement, in proportion to p.
        drawn = 1 + random.random(len(chance)) ** (1 / np.maximum(chance, 1e-9))
        priority = np.where(predicted == label, drawn, chance) * (labels < 0)
        best = np.argsort(-priority)[: wanted[label]]
        labels[best[priority[best] > 0]] = label
    return labels
