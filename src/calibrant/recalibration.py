"""The workflow for scores made elsewhere: judge them, fit a calibrator, save it, and apply it to new scores."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from calibrant.calibration import Calibrator, RawCalibrator, cross_validate, from_dict, named
from calibrant.data.labels import label_key
from calibrant.data.scores import NamedScores, Scores
from calibrant.errors import CalibrantError, listed, located
from calibrant.files import replacing

FORMAT = {"format": "calibrant.calibrator", "format_version": 1}


@dataclass(frozen=True)
class NamedCalibrator:
    """A calibrator that knows which label each column is, so that new scores may come in any order."""

    calibrator: Calibrator
    classes: list[str]

    @classmethod
    def fit(cls, given: NamedScores, method: str) -> Self:
        scores = given.scores
        return cls(named(method, not given.own_text).fit(scores.logits, scores.labels, scores.valid), given.classes)

    def aligned(self, given: NamedScores) -> Scores:
        """The scores with their columns in this calibrator's order."""
        ours, theirs = ([label_key(name) for name in classes] for classes in (self.classes, given.classes))
        scores = given.scores
        if theirs == [str(index) for index in range(len(theirs))] and (len(ours) == len(theirs) or given.own_text):
            theirs = theirs if set(theirs) == set(ours) else ours  # columns without names are taken in order
            if len(theirs) != scores.valid.shape[1]:
                return scores
        if len(ours) == 2 and theirs[0] is None:  # a single column of scores
            theirs = ours[::-1] if theirs[1] == ours[0] else ours if theirs[1] in (None, ours[1]) else theirs
        if set(ours) != set(theirs):
            raise CalibrantError(
                f"its labels are {listed(given.classes)}, but the calibrator's are {listed(self.classes)}. "
                "Score the same labels."
            )
        order = np.array([theirs.index(key) for key in ours])
        labels = np.where(scores.labels >= 0, order.argsort()[scores.labels.astype(int) % len(order)], -1)
        return Scores(scores.logits[..., order], scores.valid[:, order], labels)

    def save(self, path: Path) -> None:
        with replacing(path) as temporary:
            content = FORMAT | {"classes": self.classes, "calibrator": self.calibrator.to_dict()}
            temporary.write_text(json.dumps(content, indent=1))

    @classmethod
    def load(cls, path: Path) -> Self:
        with located(path):
            try:
                content: Any = json.loads(path.read_bytes())
                version, classes, state = (content[key] for key in ("format_version", "classes", "calibrator"))
                is_ours, classes = content["format"] == FORMAT["format"], [str(name) for name in classes]
            except (OSError, ValueError, KeyError, TypeError) as error:
                raise CalibrantError("is not a whole calibrator. Give the file that --save wrote.") from error
            if not is_ours or version != FORMAT["format_version"]:
                raise CalibrantError("is not a calibrator of a format that this Calibrant reads. Upgrade Calibrant.")
            return cls(from_dict(state), classes)


def raw(scores: Scores) -> np.ndarray:
    """Log-probabilities before calibration. Several prompts are averaged."""
    return (
        RawCalibrator().fit(scores.logits, scores.labels, scores.valid).predict_log_proba(scores.logits, scores.valid)
    )


def cross_validated(given: NamedScores, method: str, folds: int, seed: int) -> np.ndarray:
    scores = given.scores
    # Rows with exactly the same scores are taken for copies, unless the scores are so coarse that most rows have one.
    _, groups = np.unique(scores.logits.transpose(1, 0, 2).reshape(len(scores.labels), -1), axis=0, return_inverse=True)
    copies = groups.ravel() if groups.max(initial=0) > len(groups) / 4 else None
    return cross_validate(
        named(method, not given.own_text), scores.logits, scores.labels, scores.valid, folds, copies, seed
    )
