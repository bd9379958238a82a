"""Filling a task's templates with a row, its shots and the answers to score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from calibrant.data.task import Task
from calibrant.prompts.choices import letter
from calibrant.prompts.prompt import Origin, Piece, Pieces, Prompt
from calibrant.prompts.rows import Row
from calibrant.prompts.template import OPTIONS, Part, Template, split


@dataclass(frozen=True)
class Filler:
    """One template of a completed task, ready to be filled with any row."""

    task: Task
    template: Template
    shots: Sequence[Row] = ()

    def words(self, row: Row) -> list[tuple[str, ...]]:
        """For each label, the answers that mean it. There are none for an option that the row lacks."""
        if not row.options:
            return self._label_words
        if not self.template.lists_options:
            return [(option,) if option else () for option in row.options]
        return [self._letters(index) if option else () for index, option in enumerate(row.options)]

    def labels(self, row: Row) -> list[int]:
        """The label that each answer of the row's prompt means."""
        return [label for label, words in enumerate(self.words(row)) for _ in words]

    def sentence(self, row: Row) -> str:
        """The template filled with a labelled row and its answer."""
        return "".join(piece.text for piece in self._answered(row))

    def prompt(self, row: Row) -> Prompt:
        answers = tuple(word for words in self.words(row) for word in words)
        before, after = self._fill(self.template.before, row), self._fill(self.template.after, row)
        return Prompt(before, after, answers, self._filled_shots)

    @cached_property
    def _label_words(self) -> list[tuple[str, ...]]:
        return list(self.task.labels.values())

    @cached_property
    def _filled_shots(self) -> tuple[Pieces, ...]:
        return tuple(map(self._answered, self.shots))

    def _answered(self, row: Row) -> Pieces:
        answer = Piece(self.words(row)[row.label][0], Origin.OPTION)
        return (*self._fill(self.template.before, row), answer, *self._fill(self.template.after, row))

    def _letters(self, index: int) -> tuple[str, ...]:
        return self._label_words[index] if index < len(self._label_words) else (letter(index),)

    def _fill(self, parts: Sequence[Part], row: Row) -> Pieces:
        pieces = []
        for text, is_field in parts:
            if not is_field:
                pieces.append(Piece(text, Origin.TEMPLATE))
            elif text == OPTIONS:
                pieces.append(Piece(self._option_lines(row), Origin.OPTION))
            else:
                pieces.append(Piece(row.fields[text], Origin.FIELD))
        return tuple(pieces)

    def _option_lines(self, row: Row) -> str:
        parts = split(self.task.option_format)
        lines = (
            {"letter": self._letters(index)[0], "option": option} for index, option in enumerate(row.options) if option
        )
        return "\n".join("".join(line[text] if is_field else text for text, is_field in parts) for line in lines)
