"""The main workflow: a labelled table in, a calibrated classifier out."""

from calibrant.classifier.estimator import PromptClassifier, load

__all__ = ["PromptClassifier", "load"]
