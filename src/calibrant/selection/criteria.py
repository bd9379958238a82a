"""Criteria that judge each prompt by its scores (prompts x rows x labels). Each gives one number per prompt."""

import numpy as np
from scipy.special import entr, log_softmax, softmax

from calibrant.calibration import BayesianCalibrator, cross_validate
from calibrant.data.scores import Scores
from calibrant.metrics import normalized_cross_entropy


def mutual_information(scores: Scores) -> np.ndarray:
    """H(mean p) - mean H(p), after dividing p by its mean over the rows (Yang et al. 2024).

    Without that division, it mostly measures the model's taste for one label word.
    """
    probabilities = softmax(scores.logits.astype(float), -1)
    probabilities /= np.maximum(probabilities.mean(1, keepdims=True), 1e-300)
    probabilities /= probabilities.sum(-1, keepdims=True)
    return entr(probabilities.mean(1)).sum(-1) - entr(probabilities).sum(-1).mean(1)


def global_entropy(scores: Scores) -> np.ndarray:
    """The entropy of the predicted labels' histogram (Lu et al. 2022). It assumes balanced classes."""
    predicted = scores.logits.argmax(-1)[..., None] == np.arange(scores.logits.shape[-1])
    return entr(predicted.mean(1)).sum(-1)


def agreement(scores: Scores) -> np.ndarray:
    """The share of rows on which a prompt predicts what all prompts together do."""
    return (scores.logits.argmax(-1) == log_softmax(scores.logits, -1).mean(0).argmax(-1)).mean(1)


def accuracy(scores: Scores) -> np.ndarray:
    return (scores.logits.argmax(-1) == scores.labels).mean(1)


def nce(scores: Scores) -> np.ndarray:
    """After calibration, out of sample. Lower is better."""
    held_out = (cross_validate(BayesianCalibrator(), logits, scores.labels, scores.valid) for logits in scores.logits)
    return np.array([normalized_cross_entropy(scores.labels, each, log=True) for each in held_out])


def similarity(sentences: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> float:
    """The mean cosine of each row with its own label's sentence, or with all labels' where it has none.

    "Context-Based Prompt Selection Methodology to Enhance Performance in Prompt-Based Learning".
    Both arrays hold one embedding per line.
    """
    sentences, rows = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (sentences, rows))
    cosines = rows @ sentences.T
    return float(np.where(labels >= 0, cosines[np.arange(len(rows)), labels], cosines.mean(1)).mean())
