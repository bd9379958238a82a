"""Scores, the plain arrays between the models and everything else, and their `.npz` file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from calibrant.files import replacing


@dataclass(frozen=True)
class Scores:
    logits: np.ndarray  # prompts x rows x labels; -inf where a row lacks that option
    valid: np.ndarray  # rows x labels
    labels: np.ndarray  # rows; -1 for an unlabelled row
    doubt: np.ndarray | None = None  # rows; the probability that a row fits no label, where that is known

    def rows(self, chosen: slice) -> "Scores":
        return Scores(self.logits[:, chosen], self.valid[chosen], self.labels[chosen])

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        """Their rows end to end. Parts with fewer options are widened."""
        width = max(part.valid.shape[1] for part in parts)
        pads = [((0, 0), (0, width - part.valid.shape[1])) for part in parts]
        logits = [
            np.pad(one.logits, ((0, 0), *pad), constant_values=-np.inf) for one, pad in zip(parts, pads, strict=True)
        ]
        doubts = [part.doubt for part in parts if part.doubt is not None]
        return cls(
            np.concatenate(logits, axis=1),
            np.concatenate([np.pad(part.valid, pad) for part, pad in zip(parts, pads, strict=True)]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate(doubts) if doubts else None,
        )


@dataclass(frozen=True)
class NamedScores:
    scores: Scores
    classes: list[str]
    own_text: bool  # whether the columns are options scored by their own text, whose positions mean nothing
    table: pl.DataFrame | None = None  # that the scores were read from

    def save(self, path: Path, **more: Any) -> None:
        scores = self.scores
        arrays = {
            "logits": scores.logits[0] if len(scores.logits) == 1 else scores.logits,
            "classes": np.array(self.classes),
            "labels": scores.labels,
            **({} if scores.valid.all() else {"valid": scores.valid}),
            **({"own_text": np.array(True)} if self.own_text else {}),
        }
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays, **more)
