"""The definitions of the metrics, on a few numbers per row, so that resampling rows is cheap."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from calibrant.calibration.frequencies import label_entropy, prior_weights
from calibrant.calibration.inputs import (
    UNLABELLED,
    Floats,
    Ints,
    as_array,
    check_labels,
    check_valid,
    true_cells,
)
from calibrant.errors import CalibrantError

ECE_BINS = 15
SUM_TOLERANCE = 0.02  # enough for probabilities that were rounded or kept in half precision


@dataclass(frozen=True)
class Outcomes:
    """How each labelled row fared. A metric that is undefined on these rows is NaN."""

    labels: Ints
    predictions: Ints
    confidences: Floats
    losses: Floats
    squared_errors: Floats
    weights: Floats

    @classmethod
    def of(
        cls, labels: ArrayLike, probabilities: ArrayLike, log: bool = False, priors: ArrayLike | None = None
    ) -> Self:
        given = check_table(probabilities)
        numbers = check_labels(labels, check_valid(None, given.shape))
        with np.errstate(all="ignore"):  # log(0) is -inf by intent, and other trouble is reported below
            table, log_table = (np.exp(given), given) if log else (given, np.log(given))
        _check_distributions(table, given)
        labelled = numbers != UNLABELLED
        if not labelled.any():
            raise CalibrantError(f"None of the {len(numbers)} rows has a label. Pass some labelled rows.")
        numbers, table = numbers[labelled], table[labelled]
        columns = table.shape[1]
        return cls(
            labels=numbers,
            predictions=table.argmax(axis=1),
            confidences=table.max(axis=1),
            losses=-true_cells(log_table[labelled], numbers),
            squared_errors=((table - (numbers[:, None] == np.arange(columns))) ** 2).sum(axis=1),
            weights=prior_weights(numbers, columns, priors),
        )

    def take(self, rows: Ints) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def accuracy(self) -> float:
        return self._mean(self.predictions == self.labels)

    def cross_entropy(self) -> float:
        return self._mean(self.losses)

    def nce(self) -> float:
        return _ratio(self.cross_entropy(), label_entropy(self.labels, self.weights))

    def brier(self) -> float:
        counts = np.bincount(self.labels, self.weights)
        return _ratio(self._mean(self.squared_errors), 1 - np.sum((counts / counts.sum()) ** 2))

    def macro_f1(self) -> float:
        columns = max(self.labels.max(), self.predictions.max()) + 1
        hits = np.bincount(self.labels, self.weights * (self.predictions == self.labels), columns)
        sizes = sum(np.bincount(each, self.weights, columns) for each in (self.labels, self.predictions))
        seen = np.flatnonzero(sizes)
        return float(np.mean(2 * hits[seen] / np.take(sizes, seen)))

    def ece(self) -> float:
        # Bins are (low, high], so that a confidence of exactly 1 falls in the last and not beyond it.
        bins = np.minimum(np.ceil(self.confidences * ECE_BINS), ECE_BINS).astype(int)
        gaps = self.weights * (self.confidences - (self.predictions == self.labels))
        return float(np.abs(np.bincount(bins, gaps)).sum() / self.weights.sum())

    def _mean(self, values: ArrayLike) -> float:
        # A row of weight 0 must not count even when its loss is infinite.
        return float(np.where(self.weights > 0, values, 0.0) @ self.weights / self.weights.sum())


def check_table(probabilities: ArrayLike) -> Floats:
    table = as_array(probabilities, "probabilities", float)
    if table.ndim != 2 or table.shape[1] < 2:
        raise CalibrantError(
            f"probabilities has shape {table.shape}. Pass rows x labels; "
            "for a positive class's probabilities p, that is np.column_stack([1 - p, p])."
        )
    return table


def _check_distributions(table: Floats, given: Floats) -> None:
    wrong = np.flatnonzero((table < 0).any(axis=1) | ~(np.abs(table.sum(axis=1) - 1) <= SUM_TOLERANCE))
    if wrong.size:
        raise CalibrantError(
            f"Row {wrong[0]}, {np.array2string(given[wrong[0]], threshold=8)}, is not a distribution. "
            "Pass probabilities that sum to 1, or their logarithms with log=True; logits need a softmax."
        )


def _ratio(loss: float, baseline: float) -> float:
    return float(loss / baseline) if baseline > 0 else float("nan")
