"""Scoring a task's rows under all of its templates."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from calibrant.backends import Backend, PromptError
from calibrant.data.scores import Scores
from calibrant.data.task import Task
from calibrant.errors import CalibrantError, LocatedError
from calibrant.progress import log, progress
from calibrant.prompts.filling import Filler
from calibrant.prompts.prompt import Prompt
from calibrant.prompts.rows import Row
from calibrant.prompts.template import parse

_ANSWERS_AT_ONCE = 8192  # bounds the memory that tokenized prompts take


class Scorer:
    """A completed task on one model. Making one checks the task, before any model time is spent."""

    def __init__(self, backend: Backend, task: Task, shots: Sequence[Row] = ()) -> None:
        self.backend = backend
        self.task = task
        self.shots = shots
        self.fillers = [Filler(task, parse(text), shots) for text in task.templates]
        for filler in self.fillers:
            self._check(filler.template.text)

    @property
    def has_bias(self) -> bool:
        """Whether a column means the same in every row. It does not where options are scored by their own text."""
        return not self.task.options or any(filler.template.lists_options for filler in self.fillers)

    def _check(self, text: str) -> None:
        template = parse(text)
        if template.looks_ahead and (self.task.chat or not self.backend.sees_ahead):
            raise LocatedError(
                f"In the template {text!r}, a field follows {{answer}}, where the model {self.backend.name!r} "
                "cannot see it. Move {answer} behind the last field, or use a masked model."
            )
        options = ("option",) * len(self.task.labels) if self.task.options else ()
        if template.lists_options or not options:
            sample = Row(dict.fromkeys(template.fields, "text"), options)
            self.backend.check_words(Filler(self.task, template).prompt(sample), self.task.chat)

    @contextmanager
    def reporting(self, rows: int) -> Iterator[Callable[[float], None]]:
        """Show the progress of scoring so many rows, and say afterwards how many prompts were too long."""
        before, prompts = self.backend.shortened, rows * len(self.fillers)
        with progress(f"Scoring {rows:,} rows", prompts) as advance:
            yield advance
        if cut := self.backend.shortened - before:
            log.warning(
                "%d of %d prompts were too long for the model, and lost shots or the end of their longest field.",
                cut,
                prompts,
            )

    def score(self, rows: Sequence[Row], advance: Callable[[float], None] | None = None) -> Scores:
        if advance is None:
            with self.reporting(len(rows)) as advance:
                return self.score(rows, advance)
        valid = np.ones((len(rows), self.width(rows)), bool)
        for index, row in enumerate(rows):
            if row.options:
                valid[index] = [any(row.options[label : label + 1]) for label in range(valid.shape[1])]
        return Scores(self.logits(rows, advance), valid, np.array([row.label for row in rows], int))

    def width(self, rows: Sequence[Row]) -> int:
        return max([len(self.task.labels), *(len(row.options) for row in rows)])

    def logits(self, rows: Sequence[Row], advance: Callable[[float], None]) -> np.ndarray:
        logits = np.full((len(self.fillers), len(rows), self.width(rows)), -np.inf, np.float32)
        step = max(_ANSWERS_AT_ONCE // (logits.shape[2] * len(self.fillers)), 1)
        for start in range(0, len(rows), step):
            cells = [(f, r) for r in range(start, min(start + step, len(rows))) for f in range(len(self.fillers))]
            prompts = [self.fillers[f].prompt(rows[r]) for f, r in cells]
            try:
                results = self.answer_scores(prompts, advance)
            except PromptError as error:
                raise CalibrantError(f"row {rows[cells[error.index][1]].number}: {error}") from error
            for (f, r), scores in zip(cells, results, strict=True):
                np.logaddexp.at(logits[f, r], self.fillers[f].labels(rows[r]), scores)  # a label's words add up
        return logits

    def answer_scores(self, prompts: Sequence[Prompt], advance: Callable[[float], None]) -> list[np.ndarray]:
        scores = self.backend.score(prompts, self.task.chat, advance)
        if self.task.normalize == "length":
            return [
                own / [len(answer) for answer in prompt.answers] for own, prompt in zip(scores, prompts, strict=True)
            ]
        if self.task.normalize == "pmi":
            alone = [replace(prompt.with_fields_cut(0), shots=()) for prompt in prompts]
            return list(map(np.subtract, scores, self.backend.score(alone, self.task.chat, lambda _: None)))
        return scores
