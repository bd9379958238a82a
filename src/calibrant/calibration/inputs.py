"""Check the arrays that callers pass, and bring them to one form."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calibrant.errors import CalibrantError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

UNLABELLED = -1


def as_array(values: ArrayLike, name: str, dtype: type | None = None) -> NDArray[Any]:
    try:
        return np.asarray(values, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise CalibrantError(f"Cannot read {name}: {error}. Pass a rectangular array of numbers.") from error


def check_scores(logits: ArrayLike, valid: ArrayLike | None) -> tuple[Floats, Mask]:
    """The scores as prompts x rows x labels, and the rows x labels mask of real options."""
    scores = as_array(logits, "logits", float)
    if scores.ndim not in (2, 3) or scores.shape[-1] < 2 or 0 in scores.shape[:-2]:
        raise CalibrantError(
            f"logits has shape {scores.shape}. Pass rows x labels or prompts x rows x labels, with at least two labels."
        )
    scores = scores if scores.ndim == 3 else scores[None]
    mask = check_valid(valid, scores.shape[1:])
    broken = mask & ~(scores < np.inf)
    if broken.any():
        prompt, row, column = np.argwhere(broken)[0]
        raise CalibrantError(
            f"logits holds {scores[prompt, row, column]} in row {row}, column {column}. Score that row again "
            "(in float32, if half precision overflowed), or mark the cell False in valid."
        )
    return scores, mask


def check_valid(valid: ArrayLike | None, shape: tuple[int, ...]) -> Mask:
    if valid is None:
        return np.ones(shape, dtype=bool)
    mask = as_array(valid, "valid")
    if mask.shape != shape or not np.isin(mask, (0, 1)).all():
        raise CalibrantError(f"valid has shape {mask.shape} and type {mask.dtype}. Pass booleans of shape {shape}.")
    empty = np.flatnonzero(~mask.any(axis=1))
    if empty.size:
        raise CalibrantError(f"Row {empty[0]} has no valid option. Mark one True in valid, or drop the row.")
    return mask.astype(bool)


def check_labels(labels: ArrayLike, valid: Mask) -> Ints:
    """Column numbers, with UNLABELLED for a row that has none."""
    rows, columns = valid.shape
    given = one_per_row(labels, "labels", rows)
    allowed = np.arange(UNLABELLED, columns)
    wrong = np.flatnonzero(~np.isin(given, allowed))
    if wrong.size:
        raise CalibrantError(
            f"Row {wrong[0]} has the label {given.tolist()[wrong[0]]!r}. Labels are column numbers "
            f"from 0 to {columns - 1}, or {UNLABELLED} for an unlabelled row."
        )
    numbers = given.astype(np.int64)
    masked = np.flatnonzero((numbers != UNLABELLED) & ~true_cells(valid, numbers))
    if masked.size:
        raise CalibrantError(
            f"Row {masked[0]} has the label {numbers[masked[0]]}, which is not one of its valid options. "
            "Correct the label or valid."
        )
    return numbers


def check_groups(groups: ArrayLike | None, rows: int, name: str = "groups") -> Ints:
    """Group numbers from 0. Without groups, each row is its own."""
    if groups is None:
        return np.arange(rows)
    numbers: dict[object, int] = {}
    names = one_per_row(groups, name, rows).tolist()
    return np.array([numbers.setdefault(group, len(numbers)) for group in names], dtype=np.int64)


def one_per_row(values: ArrayLike, name: str, rows: int) -> NDArray[Any]:
    array = as_array(values, name)
    if array.shape != (rows,):
        raise CalibrantError(f"{name} has shape {array.shape}. Pass one value for each of the {rows} rows.")
    return array


def true_cells(table: NDArray[Any], labels: Ints) -> NDArray[Any]:
    """Each row's entry in the column of its label."""
    return table[np.arange(len(labels)), labels]
