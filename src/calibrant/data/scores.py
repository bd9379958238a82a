"""Scores, the plain arrays between the models and everything else, and their `.npz` file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibrant.files import replacing


@dataclass(frozen=True)
class Scores:
    logits: np.ndarray  # prompts x rows x labels; -inf where a row lacks that option
    valid: np.ndarray  # rows x labels
    labels: np.ndarray  # rows; -1 for an unlabelled row

    def followed_by(self, more: "Scores") -> "Scores":
        return Scores(
            np.concatenate([self.logits, more.logits], axis=1),
            np.concatenate([self.valid, more.valid]),
            np.concatenate([self.labels, more.labels]),
        )

    def save(self, path: Path, classes: Sequence[object], templates: Sequence[str]) -> None:
        arrays = {
            "logits": self.logits[0] if len(self.logits) == 1 else self.logits,
            "classes": np.array([str(name) for name in classes]),
            "labels": self.labels,
            "templates": np.array(templates),
        }
        if not self.valid.all():
            arrays["valid"] = self.valid
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
