"""Judging a classifier on labelled rows that its fit has not seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from calibrant.classifier.record import Record
from calibrant.data.labels import find_classes, label_key
from calibrant.data.task import Task
from calibrant.errors import CalibrantError, listed
from calibrant.metrics import summarize
from calibrant.prompts.examples import label_values, read_labelled
from calibrant.prompts.rows import Row


def unknown_labels(record: Record, task: Task, table: pl.DataFrame, y: Any) -> list[Any]:
    """The table's labels that the fit has not had. If that is all of them, they are refused later."""
    given = [] if task.options else find_classes(label_values(task, table, y))
    unknown = [label for label in given if label_key(label) not in map(label_key, record.classes)]
    return unknown if len(unknown) < len(given) else []


def fresh_rows(
    record: Record, task: Task, table: pl.DataFrame, y: Any = None, unknown: Sequence[Any] = ()
) -> tuple[list[Row], list[str]]:
    """The labelled rows that the fit has not seen, and notes on the others. `unknown` labels follow the classes."""
    rows = read_labelled(task, table, [*record.classes, *unknown], y)
    labelled, seen = [row for row in rows if row.label >= 0], set(record.fitted_on)
    fresh = [row for row in labelled if row.fingerprint not in seen]
    if not any(row.label < len(record.classes) or row.options for row in fresh):
        cause = "the classifier was fitted on every labelled row here" if labelled else "no row has a label"
        cause = f"the only new rows have the unknown label {listed(unknown)}" if fresh else cause
        raise CalibrantError(f"there is nothing to judge by, since {cause}. Give other rows with its labels.")
    left_out = {
        "that the classifier was fitted on": len(labelled) - len(fresh),
        "without a label": len(rows) - len(labelled),
    }
    notes = [f"Left out: {count} row(s) {why}." for why, count in left_out.items() if count]
    if unknown and (count := sum(row.label >= len(record.classes) for row in fresh)):
        notes.append(
            f"{count} row(s) have a label that the fit has not had: {listed(unknown)}. They count as wrong, "
            "except in the NCE, the calibration loss and a report, which leave them out. Fit again with such rows."
        )
    return fresh, notes


def summary_of(labels: np.ndarray, log_probabilities: np.ndarray, unknown: int, seed: int) -> dict[str, Any]:
    """A row with an unknown label counts as wrong. It would make the NCE infinite, which is therefore of the others."""
    known = labels < log_probabilities.shape[1]
    summary = summarize(labels[known], log_probabilities[known], np.isfinite(log_probabilities[known]), seed)
    if known.all():
        return summary
    whole = summarize(labels, np.pad(log_probabilities, ((0, 0), (0, unknown)), constant_values=-np.inf), None, seed)
    kept = {name: summary[name] for name in ("nce", "calibration_loss", "notes")}
    return whole | kept | {"intervals": summary["intervals"] | whole["intervals"]}
