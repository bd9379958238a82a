"""Ranking a task's templates by a criterion, with as little scoring as the criterion needs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from calibrant.backends import Backend, Embeds, needing
from calibrant.backends.scoring import Scorer
from calibrant.data.scores import Scores
from calibrant.data.task import Task
from calibrant.defaults import Criterion
from calibrant.errors import CalibrantError, LocatedError, listed
from calibrant.progress import progress
from calibrant.prompts.filling import Filler
from calibrant.prompts.rows import Row
from calibrant.prompts.sampling import interleaved, sample
from calibrant.prompts.template import parse
from calibrant.selection import criteria

NEED_LABELS = ("accuracy", "nce")
BY_SCORES = {
    "mutual-information": criteria.mutual_information,
    "global-entropy": criteria.global_entropy,
    "agreement": criteria.agreement,
    "accuracy": criteria.accuracy,
}
MOST_ROWS = 1000
LEAST_ROWS_TO_HALVE = 32


@dataclass(frozen=True)
class Ranked:
    index: int  # from 1, in the task's order
    template: str
    score: float
    rows: int  # that the score was measured on


def check_criterion(by: str) -> None:
    if by not in get_args(Criterion):
        raise LocatedError(f"There is no criterion {by!r}. Choose from {listed(get_args(Criterion))}.")


def rank(backend: Backend, task: Task, rows: Sequence[Row], by: str, top: int, seed: int) -> list[Ranked]:
    """All the templates, best first. `top` says how many must be told apart with care."""
    check_criterion(by)
    scorer = Scorer(backend, task)
    if by in NEED_LABELS:
        rows = [row for row in rows if row.label >= 0]
        if len(rows) < 4 or len({row.label for row in rows}) < 2:
            raise CalibrantError(
                f"ranking by {by} needs 4 labelled rows or more, of two labels or more, and has {len(rows)}. "
                "Label more rows, or choose a criterion that needs none, such as mutual-information."
            )
    rows = sample(rows, MOST_ROWS, seed)
    if by == "nce":
        rows = interleaved(rows, seed)  # so that any first few hold every label

        def scores_of(templates: np.ndarray, start: int, stop: int) -> Scores:
            return Scorer(backend, task.replace(templates=[task.templates[i] for i in templates])).score(
                rows[start:stop]
            )

        order, values, counts = halving(scores_of, len(task.templates), len(rows), top)
    else:
        if by == "random":
            values, rows = np.random.default_rng(seed).random(len(task.templates)), []
        else:
            values = _similarities(backend, task, rows) if by == "similarity" else BY_SCORES[by](scorer.score(rows))
        order, counts = np.argsort(-values, kind="stable"), np.full(len(values), len(rows))
    return [Ranked(int(i) + 1, task.templates[i], float(values[i]), int(counts[i])) for i in order]


def halving(
    scores_of: Callable[[np.ndarray, int, int], Scores], templates: int, rows: int, top: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Successive halving by NCE: drop the worse half and double the rows, until the `top` have seen them all.

    `scores_of(templates, start, stop)` scores a range of the rows. Gives the order, and each one's NCE and rows.
    """
    values, counts = np.zeros(templates), np.zeros(templates, int)
    alive, seen = np.arange(templates), None
    rounds = max(math.ceil(math.log2(templates / top)), 0)
    for size in sorted({min(max(rows >> shift, LEAST_ROWS_TO_HALVE), rows) for shift in range(rounds + 1)}):
        new = scores_of(alive, int(counts.max()), size)
        seen = Scores.joined([seen, new]) if seen else new
        values[alive], counts[alive] = criteria.nce(seen), size
        best = np.argsort(values[alive], kind="stable")[: max(math.ceil(len(alive) / 2), top)]
        alive, seen = alive[best], replace(seen, logits=seen.logits[best])
    return np.lexsort((values, -counts)), values, counts


def _similarities(backend: Backend, task: Task, rows: Sequence[Row]) -> np.ndarray:
    """Each template is filled with each label's first word and no row."""
    embedder = needing(Embeds, backend, "Ranking by similarity")
    blank = Row(dict.fromkeys(rows[0].fields, ""), ("option",) * len(task.labels) if task.options else ())
    fillers = [Filler(task, parse(text)) for text in task.templates]
    sentences = [
        filler.sentence(replace(blank, label=label)) for filler in fillers for label in range(len(task.labels))
    ]
    with progress(f"Embedding {len(rows):,} rows", len(sentences) + len(rows)) as advance:
        # Templates differ by a thousandth, as much as bfloat16 moves one sentence. Over the rows, it averages out.
        patterns = embedder.embed([Row({"": text.strip()}).as_text() for text in sentences], advance, precise=True)
        embedded = embedder.embed([row.as_text() for row in rows], advance)
    labels = np.array([row.label for row in rows])
    return np.array([criteria.similarity(own, embedded, labels) for own in np.split(patterns, len(fillers))])
