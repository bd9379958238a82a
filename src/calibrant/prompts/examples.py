"""A table and its labels as examples: the completed task, its classes and its rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from calibrant.data.columns import as_table, column, find_label, has_column
from calibrant.data.labels import find_classes
from calibrant.data.task import Task
from calibrant.errors import CalibrantError, listed
from calibrant.prompts.choices import letter, widened
from calibrant.prompts.completion import complete
from calibrant.prompts.rows import Row, field_names, read_rows, with_labels


@dataclass(frozen=True)
class Examples:
    task: Task
    classes: list[Any]
    rows: list[Row]

    def with_unlabelled(self, table: pl.DataFrame) -> "Examples":
        """Add rows whose labels, if they have any, are not read. They may have more options than those so far."""
        return self.with_rows(read_rows(self.task, table))

    def cleaned(self) -> tuple["Examples", list[str]]:
        """Without the rows that have no text, and with notes on those and on copies whose labels disagree."""
        rows = [row for row in self.rows if not row.is_empty]
        if not rows:
            raise CalibrantError("no row has any text. Name the text column with --text.")
        labelled = [(row.fingerprint, row) for row in rows if row.label >= 0]
        labels = Counter(key for key, _ in {(key, row.label) for key, row in labelled})
        odd = {
            "have a label but no text, and were left out": [
                row for row in self.rows if row.is_empty and row.label >= 0
            ],
            "share their text but not their label, and each counts": [row for key, row in labelled if labels[key] > 1],
        }
        notes = [f"The row(s) {listed(row.number for row in own)} {what}." for what, own in odd.items() if own]
        return Examples(self.task, self.classes, rows), notes

    def with_rows(self, more: list[Row]) -> "Examples":
        rows = self.rows + more
        classes = _room_for(rows, self.classes)
        words = {str(name): self.task.labels.get(str(name), letter(index)) for index, name in enumerate(classes)}
        return Examples(self.task.replace(labels=words), classes, rows)


def read_examples(
    task: Task,
    table: pl.DataFrame,
    sees_ahead: bool,
    y: Any = None,
    label_required: bool = False,
    sort_classes: bool = False,
) -> Examples:
    """The labels are `y`, or else a column. A table that lacks the task's label column counts as unlabelled."""
    if y is None:
        task = _with_label_column(task, table)
    has_labels = y is not None or (task.label and (label_required or has_column(table, task.label)))
    values = label_values(task, table, y) if has_labels else [None] * table.height
    task, classes = complete(task, table, values, sees_ahead)
    if sort_classes and not task.options:  # options must stay in their places
        classes = find_classes(classes)
        task = task.replace(labels={str(name): task.labels[str(name)] for name in classes})
    return Examples(task, classes, with_labels(read_rows(task, table), values, classes))


def read_labelled(task: Task, table: pl.DataFrame, classes: Sequence[Any], y: Any = None) -> list[Row]:
    """Further labelled rows of a task that is already complete."""
    rows = read_rows(task, table)
    return with_labels(rows, label_values(task, table, y), _room_for(rows, classes))


def label_values(task: Task, table: pl.DataFrame, y: Any = None) -> list[Any]:
    if y is None:
        if not (name := _with_label_column(task, table).label):
            raise CalibrantError(f"none of the columns {listed(table.columns)} holds labels. Name one with --label.")
        return column(table, name).to_list()
    frame = as_table(y) if hasattr(y, "columns") or getattr(y, "ndim", 1) == 2 else None
    if isinstance(y, str) or (frame is not None and frame.width != 1):
        raise CalibrantError("y must hold one label for each row. To name a column of X, pass task={'label': name}.")
    values = list(y) if frame is None else frame.to_series().to_list()
    if len(values) != table.height:
        raise CalibrantError(f"X has {table.height} rows, but y has {len(values)} labels. Give one for each row.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _with_label_column(task: Task, table: pl.DataFrame) -> Task:
    if task.label:
        return task
    taken = [name for name in (*(task.text or field_names(task)), *task.options) if has_column(table, name)]
    return task.replace(label=find_label(table, taken))


def _room_for(rows: Sequence[Row], classes: Sequence[Any]) -> list[Any]:
    return widened(classes, max((len(row.options) for row in rows), default=0))
