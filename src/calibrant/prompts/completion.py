"""Completing a task from a table: its columns, classes, label words and templates."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from calibrant.data.columns import find_options, find_texts
from calibrant.data.labels import encode_labels, find_classes, label_key
from calibrant.data.task import Task
from calibrant.errors import CalibrantError, listed
from calibrant.prompts.choices import choice_classes, letter, widened
from calibrant.prompts.pool import built_in_templates
from calibrant.prompts.rows import read_options
from calibrant.prompts.template import parse, split


def complete(task: Task, table: pl.DataFrame, values: Sequence[Any], sees_ahead: bool) -> tuple[Task, list[Any]]:
    """A task that leaves nothing open, and its classes, in its order and as `values` writes them."""
    if table.is_empty():
        raise CalibrantError("there are no rows. Give at least one.")
    built_in = not task.templates
    if built_in:
        options = task.options or (None if task.text else find_options(table))
        text = task.text or find_texts(table, task.label)
        templates = built_in_templates(len(text), bool(options), sees_ahead)
        task = task.replace(text=text, options=options, templates=templates)
    _check_templates(task)
    classes = _classes(task, table, values)
    described = dict(zip(encode_labels(task.descriptions, classes), task.descriptions.values(), strict=True))
    given = list(task.labels.values())
    words = {}
    for index, name in enumerate(map(str, classes)):
        default = letter(index) if task.options else name.replace("_", " ") if built_in else name
        words[name] = (given[index] if index < len(given) else ()) or (described.get(index, default),)
    return task.replace(labels=words), classes


def _classes(task: Task, table: pl.DataFrame, values: Sequence[Any]) -> list[Any]:
    options = read_options(task, table)
    if task.labels:
        found = {label_key(name): name for name in find_classes(values)} if not task.options else {}
        kind = next((type(value) for value in values if label_key(value) is not None), str)
        classes = [found.get(label_key(name), _as_type(name, kind)) for name in task.labels]
        classes = widened(classes, max(map(len, options)))
    else:
        classes = choice_classes(values, options, task.options) if task.options else find_classes(values)
    if len(classes) < 2:
        raise CalibrantError(
            f"a classifier needs two labels or more, and there is {f'only {classes[0]!r}' if classes else 'none'}. "
            "Name the label column with --label, label more rows, or list the labels with --labels or in a task file."
        )
    return classes


def _as_type(name: str, kind: type) -> Any:
    """A task file holds labels as text. Give one back as a number or boolean where the table's are."""
    key = label_key(name) or ""
    if kind is bool and key in (label_key(True), label_key(False)):
        return key == label_key(True)
    return kind(key) if kind in (int, float) and key.lstrip("-").isdecimal() else name


def _check_templates(task: Task) -> None:
    for template in map(parse, task.templates):
        if template.lists_options and not task.options:
            raise CalibrantError(
                f"The template {template.text!r} has {{options}}, but the task names none. "
                "Add `options:` with the columns that hold them."
            )
        if not template.fields and not task.options:
            raise CalibrantError(
                f"The template {template.text!r} shows nothing of the row. Add a column, such as {{text}}."
            )
    names = {part.text for part in split(task.option_format) if part.is_field}
    if "option" not in names or names - {"letter", "option"}:
        raise CalibrantError(
            f"option_format has the fields {listed(sorted(names))}. It takes {{option}} and {{letter}}."
        )
