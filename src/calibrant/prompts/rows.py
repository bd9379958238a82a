"""Reading a table's rows as a task sees them: template fields, options and a label."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from calibrant.data.columns import has_column, lists, texts
from calibrant.data.labels import encode_labels
from calibrant.data.task import Task
from calibrant.errors import CalibrantError, listed
from calibrant.prompts.choices import as_letters
from calibrant.prompts.prompt import Origin, Piece, Prompt
from calibrant.prompts.template import parse


@dataclass(frozen=True)
class Row:
    fields: dict[str, str]
    options: tuple[str, ...] = ()  # an empty string is an option that this row lacks
    label: int = -1
    number: int = 0  # in its table, from 1, for messages

    @property
    def fingerprint(self) -> str:
        """Equal for copies of one row, whatever their labels, case or spacing."""
        cells = [" ".join(cell.casefold().split()) for cell in (*self.fields.values(), *self.options)]
        return hashlib.blake2b(json.dumps(cells).encode(), digest_size=8).hexdigest()

    @property
    def is_empty(self) -> bool:
        return not any(self.fields.values()) and not self.options

    def only(self, names: Sequence[str]) -> "Row":
        """The row as a task with these fields, in this order, reads it."""
        return replace(self, fields={name: self.fields[name] for name in names})

    def as_text(self, option: str = "") -> Prompt:
        """The row with no template, as it is embedded: each field on a line, and perhaps one option."""
        pieces = [Piece(text, Origin.FIELD) for text in (*self.fields.values(), option) if text]
        return Prompt(tuple(part for piece in pieces for part in (Piece("\n", Origin.TEMPLATE), piece))[1:], (), ("",))


def field_names(task: Task) -> list[str]:
    return list(dict.fromkeys(name for text in task.templates for name in parse(text).fields))


def with_templates(task: Task, templates: Sequence[str]) -> Task:
    """The task with some of its templates. Text columns keep their fields, whose order of first use may change."""
    kept = task.replace(templates=templates)
    names = field_names(task)
    if len(task.text) < 2 or len(names) < 2:
        return kept
    columns = dict(zip(names, names if set(names) == set(task.text) else task.text, strict=True))
    return kept.replace(text=[columns[name] for name in field_names(kept)])


def field_columns(task: Task, table: pl.DataFrame) -> dict[str, Sequence[str]]:
    """The columns behind each field: its namesake, or `task.text` in order. Several fill one field together."""
    names = field_names(task)
    columns = list(task.text) if task.text and set(task.text) != set(names) else names
    unnamed = ["text"] if table.width == 1 else [f"text_{number + 1}" for number in range(table.width)]
    if table.columns == unnamed and table.width == len(columns) and not has_column(table, columns[0]):
        columns = unnamed  # plain lists have no column names, so they fill the fields by position
    if task.label in columns:
        raise CalibrantError(
            f"The label column {task.label!r} is also read as text, which gives the answer away. "
            "Write {answer} where the label belongs, or name another column."
        )
    if len(names) == 1:
        return {names[0]: columns}
    if len(names) != len(columns):
        raise CalibrantError(
            f"The templates have the fields {listed(names)}, but the text columns are {listed(columns)}. "
            "Give --text once for each field, in that order."
        )
    return {name: [column] for name, column in zip(names, columns, strict=True)}


def read_options(task: Task, table: pl.DataFrame) -> list[tuple[str, ...]]:
    if not task.options:
        return [()] * table.height
    if len(task.options) == 1:
        cells: Any = lists(table, task.options[0])
    else:
        cells = zip(*(texts(table, name) for name in task.options), strict=True)
    options = [[option.strip() for option in row] for row in cells]
    for row in options:
        while row and not row[-1]:
            row.pop()
    return [tuple(row) for row in options]


def read_rows(task: Task, table: pl.DataFrame, first_row: int = 1) -> list[Row]:
    fields = {
        name: ["\n".join(cells).strip() for cells in zip(*(texts(table, column) for column in columns), strict=True)]
        for name, columns in field_columns(task, table).items()
    }
    rows = []
    for index, options in enumerate(read_options(task, table)):
        if task.options and not options:
            raise CalibrantError(
                f"row {first_row + index} has no options in {listed(task.options)}. Fill them in or remove the row."
            )
        rows.append(Row({name: cells[index] for name, cells in fields.items()}, options, number=first_row + index))
    return rows


def numbered_rows(task: Task, tables: Iterable[pl.DataFrame]) -> Iterator[list[Row]]:
    """The rows of each part of a table, numbered through."""
    first_row = 1
    for table in tables:
        yield read_rows(task, table, first_row)
        first_row += table.height


def with_labels(rows: Sequence[Row], values: Sequence[Any], classes: Sequence[Any]) -> list[Row]:
    options = [row.options for row in rows]
    labels = encode_labels(as_letters(values, options, classes), classes)
    for row, label in zip(rows, labels, strict=True):
        if row.options and label >= 0 and not any(row.options[label : label + 1]):
            raise CalibrantError(
                f"row {row.number} has the label {classes[label]!r}, but no such option. Correct one or the other."
            )
    return [replace(row, label=int(label)) for row, label in zip(rows, labels, strict=True)]
