"""Asking the models for what the heads need, and scoring rows with fitted heads."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from calibrant.backends import Backend, Embeds, ReadsStates, needing
from calibrant.backends.scoring import Scorer, naming_rows
from calibrant.data.scores import Scores
from calibrant.data.task import Task
from calibrant.heads.linear import unit
from calibrant.heads.views import Reading, Views
from calibrant.prompts.filling import Filler
from calibrant.prompts.rows import Row, field_names
from calibrant.prompts.template import parse

_ROWS_AT_ONCE = 2000
_LOWEST = -50.0  # a server's placeholder would drown every real score
_NAMINGS = ("{}", "This is about {}.", "It was {}.")


def _quietly(_: float) -> None:
    pass


@dataclass(frozen=True)
class Reader:
    backend: Backend
    embedder: Embeds | None
    task: Task
    slots: Sequence[str]  # the templates at whose slots the states are read
    scores_templates: bool  # whether the task's templates are also scored as written
    word_vectors: np.ndarray | None = None  # labels x size; times a slot's last state, they give logits
    name_vectors: np.ndarray | None = None  # labels x size, from the embedder

    def knowing_the_labels(self) -> "Reader":
        """With the vectors of the labels' words, which tell the labels apart before any row is labelled."""
        reader, labels = self, list(self.task.labels.values())
        if self.slots and not self.scores_templates and self._model.has_words:
            words = [[word for name in own for word in re.findall(r"[^\W_]+", name) or [name]] for own in labels]
            spellings = [[form for word in own for form in (word.lower(), word.capitalize())] for own in words]
            reader = replace(reader, word_vectors=self._model.word_vectors(spellings, self.task.chat))
        if self.embedder:
            texts = [naming.format(name) for own in labels for name in own for naming in _NAMINGS]
            embedded = unit(self.embedder.embed([Row({"": text}).as_text() for text in texts], _quietly))
            starts = np.cumsum([0, *(len(own) * len(_NAMINGS) for own in labels[:-1])])
            reader = replace(reader, name_vectors=unit(np.add.reduceat(embedded, starts)))
        return reader

    def read(self, rows: Sequence[Row], advance: Callable[[float], None]) -> Reading:
        """`advance` is told how many rows were finished."""
        parts = range(0, len(rows), _ROWS_AT_ONCE)
        return Reading.joined([self._read(rows[start : start + _ROWS_AT_ONCE], advance) for start in parts])

    def _read(self, rows: Sequence[Row], advance: Callable[[float], None]) -> Reading:
        costs = np.array(
            [4 * bool(self.slots), bool(self.embedder), 4 * self.scores_templates * len(self.task.templates)]
        )
        on_states, on_embedding, on_scores = (costs / costs.sum()).tolist()
        reading = Reading([], [], [], [], [])
        if self.slots:
            fillers = [Filler(self.task, parse(text)) for text in self.slots]
            prompts = [[filler.prompt(row) for filler in fillers] for row in rows]
            with naming_rows(rows):
                found = self._model.states(prompts, self.task.chat, lambda done: advance(done * on_states))
            size = 0 if self.word_vectors is None else self.word_vectors.shape[1]
            for inner, last in found:
                reading.states.append(inner)
                reading.words.extend([] if self.word_vectors is None else [last[:, :size] @ self.word_vectors.T])
        if self.embedder:
            reading.embedded.extend(self._embedded(self.embedder, rows, lambda done: advance(done * on_embedding)))
            reading.names.extend([] if self.name_vectors is None else [unit(reading.embedded[0]) @ self.name_vectors.T])
        if self.scores_templates:
            share = on_scores / len(self.task.templates)
            logits = Scorer(self.backend, self.task).logits(rows, lambda done: advance(done * share))
            reading.scores.extend(np.maximum(log_softmax(logits, -1), _LOWEST))
        return reading

    def _embedded(self, embedder: Embeds, rows: Sequence[Row], advance: Callable[[float], None]) -> list[np.ndarray]:
        names = field_names(self.task)
        if len(names) != 2:
            return [unit(embedder.embed([row.only(names).as_text() for row in rows], advance))]
        prompts = [row.only([name]).as_text() for name in names for row in rows]
        first, second = np.split(unit(embedder.embed(prompts, lambda done: advance(done / 2))), 2)
        return [first + second, abs(first - second)]

    @property
    def _model(self) -> ReadsStates:
        return needing(ReadsStates, self.backend, "A head on hidden states")


class Headed(Scorer):
    """Its scores are the views of fitted heads, in the place of one for each template."""

    def __init__(self, reader: Reader, views: Views) -> None:
        super().__init__(reader.backend, reader.task)
        self.reader, self.views = reader, views

    @property
    def prompts_per_row(self) -> int:
        return len(self.fillers) if self.reader.scores_templates else 1

    def _score(self, rows: Sequence[Row], advance: Callable[[float], None]) -> Scores:
        parts = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            own = rows[start : start + _ROWS_AT_ONCE]
            reading = self.reader.read(own, lambda done: advance(done * self.prompts_per_row))
            logits, labels = self.views(reading), np.array([row.label for row in own])
            parts.append(Scores(logits, np.ones(logits.shape[1:], bool), labels, self.views.doubt(reading)))
        return Scores.joined(parts)
