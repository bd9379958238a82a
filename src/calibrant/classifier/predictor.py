"""Using a fit on new rows: probabilities, tables of predictions, and evaluation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from calibrant.backends import Backend, Runtime
from calibrant.backends.scoring import Scorer
from calibrant.calibration import Calibrator, from_dict
from calibrant.classifier.deciding import Decider, Deciding
from calibrant.classifier.evaluating import fresh_rows, summary_of, unknown_labels
from calibrant.classifier.opening import scorer_of
from calibrant.classifier.record import Record
from calibrant.cluster import Cluster, shard_slices
from calibrant.data.columns import as_table
from calibrant.data.predictions import with_predictions
from calibrant.errors import located
from calibrant.files import Folder
from calibrant.prompts.choices import widened
from calibrant.prompts.rows import Row, numbered_rows


@dataclass
class Predictor:
    record: Record
    scorer: Scorer
    runtime: Runtime
    weights: Folder

    @classmethod
    def open(cls, record: Record, runtime: Runtime, weights: Folder | dict[str, bytes]) -> "Predictor":
        folder = weights if isinstance(weights, Folder) else Folder.holding(weights)
        return cls(record, scorer_of(record, runtime, folder), runtime, folder)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker on another machine gets the weights, and opens the models itself."""
        return Predictor.open, (self.record, self.runtime, self.weights.contents(self.record.files))

    @property
    def backend(self) -> Backend:
        return self.scorer.backend

    @cached_property
    def calibrator(self) -> Calibrator:
        return from_dict(self.record.calibrator)

    def log_probabilities(self, rows: Sequence[Row], advance: Callable[[float], None] | None = None) -> np.ndarray:
        """A row with no text, or as far as it is unlike the labelled rows, is given no preference for any label."""
        if not rows:
            return np.zeros((0, len(self.record.classes)))
        scores = self.scorer.score(rows, advance)
        found = copy(self.calibrator).widen(scores.valid.shape[1]).predict_log_proba(scores.logits, scores.valid)
        doubt = np.where([row.is_empty for row in rows], 1.0, 0.0 if scores.doubt is None else scores.doubt)[:, None]
        with np.errstate(divide="ignore"):
            return np.logaddexp(found + np.log1p(-doubt), np.log(doubt / found.shape[1]))

    def predict_tables(
        self,
        tables: Callable[[], Iterable[pl.DataFrame]],
        text: Sequence[str] = (),
        label: str | None = None,
        deciding: Deciding | None = None,
        cluster: Cluster | None = None,
    ) -> Iterator[pl.DataFrame]:
        """Each table with `prediction`, `confidence`, `p_<label>` and any decisions, one table at a time.

        `tables` is called three times: every row is checked before the model runs. `text` and `label` name other
        columns than the fit had.
        """
        task, deciding = self.record.task.with_columns(list(text), label), deciding or Deciding()
        with located("the checked rows"):
            sample = [] if deciding.checked is None else fresh_rows(self.record, task, as_table(deciding.checked))[0]
        count, width = 0, max((len(row.options) for row in sample), default=0)
        some: list[Row] = []
        for rows in numbered_rows(task, tables()):
            count, width, some = count + len(rows), max([width, *(len(row.options) for row in rows)]), some or rows
        if cluster:
            tables = partial(_in_shards, tables, count)
        classes = widened(self.record.classes, width)
        decider = Decider(deciding, classes, self.record.priors)

        def probabilities(found: np.ndarray) -> np.ndarray:
            return np.pad(np.exp(found), ((0, 0), (0, len(classes) - found.shape[1])))

        labels = np.array([row.label for row in sample])
        checked = (probabilities(self.log_probabilities(sample)), labels) if sample else None
        decider.check(checked)
        with self.scorer.reporting(count, some) as advance:
            batches = map(probabilities, self._each(numbered_rows(task, tables()), cluster, advance))
            for index, (table, (batch, more)) in enumerate(
                zip(tables(), decider.decide(batches, checked), strict=True)
            ):
                yield with_predictions(table, batch, classes, more, report=not index)

    def _each(
        self, batches: Iterable[list[Row]], cluster: Cluster | None, advance: Callable[[float], None]
    ) -> Iterator[np.ndarray]:
        if not cluster:
            yield from (self.log_probabilities(rows, advance) for rows in batches)
            return
        for found in cluster.map(Predictor.log_probabilities, self, batches):
            advance(len(found) * self.scorer.prompts_per_row)
            yield found

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        text: Sequence[str] = (),
        label: str | None = None,
        report: str | Path | None = None,
    ) -> dict[str, Any]:
        """Accuracy, NCE, ECE and more, with intervals, on the labelled rows that the fit has not seen."""
        task, table = self.record.task.with_columns(list(text), label), as_table(X)
        unknown = unknown_labels(self.record, task, table, y)
        rows, notes = fresh_rows(self.record, task, table, y, unknown)
        labels, found = np.array([row.label for row in rows]), self.log_probabilities(rows)
        summary = summary_of(labels, found, len(unknown), self.record.seed)
        if report:
            known = np.flatnonzero(labels < found.shape[1])
            self.report(report, "On rows that the fit has not seen", [rows[i] for i in known], found[known], notes)
        return summary | {"notes": summary["notes"] + notes}

    def report(
        self,
        path: str | Path,
        title: str,
        rows: Sequence[Row],
        log_probabilities: np.ndarray,
        notes: Sequence[str] = (),
    ) -> None:
        from calibrant.report import classifier_report

        classifier_report(
            Path(path),
            title,
            [str(name) for name in widened(self.record.classes, log_probabilities.shape[1])],
            np.array([row.label for row in rows]),
            log_probabilities,
            texts=["\n".join([*row.fields.values(), *row.options]) for row in rows],
            task=self.record.task,
            notes=[f"The model is {self.record.model}.", *self.record.notes, *notes],
        )


def _in_shards(tables: Callable[[], Iterable[pl.DataFrame]], rows: int) -> Iterator[pl.DataFrame]:
    for table in tables():
        rows -= table.height
        yield from (table[own] for own in shard_slices(table.height, rows))
