"""Scoring a task's rows under all of its templates."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from calibrant.backends import Backend, Calls, PromptError
from calibrant.cluster import Cluster, shard_slices
from calibrant.data.scores import Scores
from calibrant.data.task import Task
from calibrant.errors import CalibrantError, LocatedError
from calibrant.progress import log, progress
from calibrant.prompts.filling import Filler
from calibrant.prompts.prompt import Prompt
from calibrant.prompts.rows import Row
from calibrant.prompts.template import parse

_ANSWERS_AT_ONCE = 8192  # bounds the memory that tokenized prompts take


@contextmanager
def naming_rows(rows: Sequence[Row]) -> Iterator[None]:
    """Around a call of a backend, with the row of each thing that it is asked."""
    try:
        yield
    except PromptError as error:
        raise CalibrantError(f"row {rows[error.index].number}: {error}") from error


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

    @property
    def prompts_per_row(self) -> int:
        """What progress is counted in."""
        return len(self.fillers)

    @contextmanager
    def reporting(self, rows: int, some: Sequence[Row], each: int = 0) -> Iterator[Callable[[float], None]]:
        """Around the scoring of so many rows, such as `some`: its cost, its progress, and then any remarks."""
        before, prompts = self.backend.remarks.copy(), rows * (each or self.prompts_per_row)
        if isinstance(self.backend, Calls) and some:
            requests = self.backend.requests([filler.prompt(row) for row in some[:20] for filler in self.fillers])
            log.info("Up to about %s requests will be sent, less those in the cache.", f"{requests * prompts:,.0f}")
        with progress(f"Scoring {rows:,} rows", prompts) as advance:
            yield advance
        for remark, count in (self.backend.remarks - before).items():
            log.warning("%d of %d prompts %s.", min(count, prompts), prompts, remark)

    def score(self, rows: Sequence[Row], advance: Callable[[float], None] | None = None) -> Scores:
        if advance is not None:
            return self._score(rows, advance)
        with self.reporting(len(rows), rows) as advance:
            return self._score(rows, advance)

    def score_on(self, cluster: Cluster, rows: Sequence[Row]) -> Scores:
        shards, parts = (rows[own] for own in shard_slices(len(rows))), []
        with self.reporting(len(rows), rows) as advance:
            for scores in cluster.map(Scorer.score, self, shards):
                parts.append(scores)
                advance(len(scores.labels) * self.prompts_per_row)
        return Scores.joined(parts)

    def _score(self, rows: Sequence[Row], advance: Callable[[float], None]) -> Scores:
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
            with naming_rows([rows[r] for _, r in cells]):
                results = self.answer_scores(prompts, advance)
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
