"""Every calibration method behind one interface, for `fit` and for studies.

Most methods only fit a calibrator to scores. Some first ask the model about rows of their own making, to measure its
bias. Others change how every row is scored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from calibrant import defaults
from calibrant.backends.scoring import Scorer
from calibrant.calibration import Calibrator, DividingCalibrator, RawCalibrator, named
from calibrant.data.scores import Scores
from calibrant.errors import LocatedError, listed
from calibrant.methods.probes import content_free, letters_alone, random_words
from calibrant.methods.reasoning import Reasoned
from calibrant.methods.reordering import VOTES, Reordered
from calibrant.prompts.rows import Row

EXPLANATIONS = 3


@dataclass(frozen=True)
class Method:
    name: str
    seed: int = 0

    def __post_init__(self) -> None:
        if self.name not in (names := get_args(defaults.Calibration)):
            raise LocatedError(f"There is no calibration method {self.name!r}. Choose from {listed(names, 20)}.")

    @property
    def needs_labels(self) -> bool:
        return self.name in ("affine", "temperature", "vector")

    def passes(self, plain: Scorer) -> int:
        """About how many more times than the plain scoring it has the model read each row."""
        decoding = 30  # writing a chain of thought, against reading a row
        options = len(plain.task.labels)
        counts = {"cyclic": options, "vote": VOTES, "reasoning": decoding, "multiple-evidence": EXPLANATIONS * decoding}
        return counts.get(self.name, 0)

    def scorer(self, plain: Scorer) -> Scorer:
        """What rows are scored by under this method."""
        if self.name in ("vote", "cyclic", "pride") and not (plain.task.options and plain.has_bias):
            raise LocatedError(f"The method {self.name} reorders options, so it needs a template with {{options}}.")
        if self.name in ("vote", "cyclic"):
            return Reordered(plain, self.name == "vote", self.seed)
        if self.name in ("reasoning", "multiple-evidence"):
            return Reasoned(plain, 1 if self.name == "reasoning" else EXPLANATIONS, self.seed)
        return plain

    def fit(self, scorer: Scorer, rows: Sequence[Row], scores: Scores) -> Calibrator:
        """`scores` are those that `scorer` gave the rows."""
        if self.name in get_args(defaults.Calibrator):
            return named(self.name, scorer.has_bias).fit(scores.logits, scores.labels, scores.valid)
        probes = {"contextual": content_free, "domain-context": random_words, "pride": letters_alone}
        if self.name not in probes:
            return RawCalibrator().fit(scores.logits, scores.labels, scores.valid)
        probed = probes[self.name](scorer, rows, self.seed)
        return DividingCalibrator().fit(probed.logits, np.full(len(probed.valid), -1), probed.valid)
