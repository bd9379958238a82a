"""Studies of how format, shots and calibration change a model's probabilities.

Tollo, "Large language model adaptation through few-shots learning and post-hoc calibration".
"""

from calibrant.study.running import run_study

__all__ = ["run_study"]
