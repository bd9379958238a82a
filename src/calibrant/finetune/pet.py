"""The stages of PET and iPET in order. One model is in memory at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibrant.backends.local import LocalBackend
from calibrant.backends.scoring import Scorer
from calibrant.data.task import Task
from calibrant.errors import LocatedError
from calibrant.finetune import ensemble
from calibrant.finetune.lessons import MemberLesson, StudentLesson
from calibrant.finetune.settings import FEWEST_TO_DISTIL, Training
from calibrant.finetune.workshop import Workshop
from calibrant.progress import log
from calibrant.prompts.rows import Row


class Members(NamedTuple):
    files: list[Path]
    weights: np.ndarray  # 0 for a member that collapsed
    unlabelled: np.ndarray  # members x unlabelled rows x labels


@dataclass
class Pet:
    backend: LocalBackend
    task: Task
    labelled: Sequence[Row]
    unlabelled: Sequence[Row]
    training: Training
    seed: int
    workshop: Workshop

    def __post_init__(self) -> None:
        if self.backend.checkpoint.kind == "encoder-decoder":
            raise LocatedError(f"PET trains masked and causal models, and {self.backend.name!r} is neither.")

    @property
    def distils(self) -> bool:
        return len(self.unlabelled) >= FEWEST_TO_DISTIL

    def members(self, generations: int = 1) -> Members:
        """One generation is PET. In further ones, which are iPET, the members label rows for each other."""
        log.info("Fine-tuning will take about %s.", timedelta(seconds=round(self.seconds(generations))))
        labels = np.array([row.label for row in self.labelled])
        before = Scorer(self.backend, self.task).score(self.labelled).logits
        self.backend.unload()
        earlier: Members | None = None
        for generation in range(generations):
            scored = [*self.labelled, *(self.unlabelled if self.distils or generation + 1 < generations else ())]
            files, logits = [], []
            for index in range(len(self.task.templates)):
                taught = self._taught(index, generation, earlier) if earlier else self.unlabelled
                files.append(self.member(index, generation, taught))
                logits.append(self.scores(index, files[-1], scored))
            for file in set(earlier.files if earlier else ()) - set(files):
                file.unlink()
            after, unlabelled = np.split(np.array(logits), [len(labels)], axis=1)
            earlier = Members(
                files, ensemble.member_weights(before, after, labels, self.training.weighting), unlabelled
            )
        assert earlier is not None
        return earlier

    def member(self, index: int, generation: int = 0, more: Sequence[Row] = ()) -> Path:
        """Train one template's model from the pretrained weights. Unlabelled rows in `more` feed the auxiliary loss."""
        training = self.training.model_copy(update={"epochs": self._epochs(generation)})
        seed = (self.seed, generation, index)
        lesson = MemberLesson(self.backend, self._one(index), [*self.labelled, *more], training, seed)
        name = f"Member {index + 1} of {len(self.task.templates)}"
        return self.workshop.trained(lesson, f"{name}, generation {generation + 1}" if generation else name)

    def scores(self, index: int, file: Path, rows: Sequence[Row]) -> np.ndarray:
        return Scorer(self.backend.tuned(file), self._one(index)).score(rows).logits[0]

    def student(self, unlabelled: np.ndarray, weights: np.ndarray) -> Path:
        """Distil the ensemble with these scores of the unlabelled rows."""
        targets = ensemble.soft_labels(unlabelled, weights)
        lesson = StudentLesson(self.backend, self.unlabelled, targets, self.training, (self.seed,))
        return self.workshop.trained(lesson, "The student")

    def seconds(self, generations: int) -> float:
        sample = MemberLesson(self.backend, self._one(0), self.labelled[:64], self.training, ()).examples
        count, spare = len(self.labelled), len(self.unlabelled)
        trained = sum(min(count * ensemble.GROWTH**g, count + spare) * self._epochs(g) for g in range(generations))
        trained *= 2 if self.training.mlm_weight and spare else 1
        scored = count * (generations + 1) + spare * (generations - 1 + self.distils)
        # A training pass costs three forward passes.
        rows = len(self.task.templates) * (3 * trained + scored)
        rows += 3 * self.distils * spare * (self.training.student_epochs or 3)
        return self.backend.seconds_for(rows * float(np.mean([example.tokens for example in sample])))

    def _one(self, index: int) -> Task:
        return self.task.replace(templates=self.task.templates[index])

    def _epochs(self, generation: int) -> int:
        """Each generation has five times the rows, and half the epochs."""
        return max(self.training.epochs >> generation, 1)

    def _taught(self, pupil: int, generation: int, earlier: Members) -> list[Row]:
        """The unlabelled rows, of which some now carry the labels that other members gave them."""
        random = np.random.default_rng((self.seed, generation, pupil))
        probabilities = np.exp(ensemble.combined(earlier.unlabelled, ensemble.teachers(earlier.weights, pupil, random)))
        counts = np.bincount([row.label for row in self.labelled], minlength=probabilities.shape[1])
        labels = ensemble.confident_labels(probabilities, counts * (ensemble.GROWTH**generation - 1), random)
        return [replace(row, label=int(label)) for row, label in zip(self.unlabelled, labels, strict=True)]
