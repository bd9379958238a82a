"""Scoring with fine-tuned weights. Both kinds give one set of scores, which is calibrated like any other."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open

from calibrant.backends.local import LocalBackend
from calibrant.backends.scoring import Scorer
from calibrant.data.task import Task
from calibrant.finetune.ensemble import combined
from calibrant.prompts.prompt import Prompt
from calibrant.prompts.rows import Row, field_names

HEAD = "calibrant.head"  # outputs x (hidden size + 1): the student's weights, then its bias
_MEMBERS_KEPT_LOADED = 4


class Ensemble(Scorer):
    """The task's templates, each on a model of its own."""

    def __init__(self, backend: LocalBackend, task: Task, files: Sequence[Path], weights: Sequence[float]) -> None:
        super().__init__(backend, task)
        self.weights = np.array(weights)
        self.members = [backend.tuned(file) for file in files]

    def logits(self, rows: Sequence[Row], advance: Callable[[float], None]) -> np.ndarray:
        logits = []
        for member, template in zip(self.members, self.task.templates, strict=True):
            logits.append(Scorer(member, self.task.replace(templates=template)).logits(rows, advance)[0])
            if len(self.members) > _MEMBERS_KEPT_LOADED:
                member.unload()
        return combined(np.array(logits), self.weights)[None]


class Student(Scorer):
    def __init__(self, backend: LocalBackend, task: Task, file: Path) -> None:
        self.backend, self.task = backend, task  # it has no templates or label words to check
        self.student = backend.tuned(file)
        with safe_open(file, "np") as tensors:
            self.head = tensors.get_tensor(HEAD)

    @property
    def has_bias(self) -> bool:
        return not self.task.options

    @property
    def prompts_per_row(self) -> int:
        return 1

    def logits(self, rows: Sequence[Row], advance: Callable[[float], None]) -> np.ndarray:
        logits = np.full((1, len(rows), self.width(rows)), -np.inf, np.float32)
        asked = [student_prompts(row.only(field_names(self.task)), logits.shape[2]) for row in rows]
        prompts = [prompt for own, _ in asked for prompt in own]
        states = self.student.embed(prompts, lambda done: advance(done * len(rows) / len(prompts)))
        outputs = (states @ self.head[:, :-1].T + self.head[:, -1]).ravel()
        cells = [(index, label) for index, (_, labels) in enumerate(asked) for label in labels]
        logits[0][tuple(np.array(cells, int).reshape(-1, 2).T)] = outputs
        return logits


def student_prompts(row: Row, width: int) -> tuple[list[Prompt], list[int]]:
    """What the student reads, and the labels of its outputs: the row for all labels, or the row with each option."""
    if not row.options:
        return [row.as_text()], list(range(width))
    labels = [label for label, option in enumerate(row.options) if option]
    return [row.as_text(row.options[label]) for label in labels], labels
