"""Turn what a Python caller passes as X into a table."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import polars as pl

from calibrant.data.labels import is_missing
from calibrant.errors import CalibrantError, listed


def as_table(X: Any) -> pl.DataFrame:
    """Strings give the column `text` and tuples `text_1`, `text_2`, ... Named columns keep their names."""
    if isinstance(X, pl.DataFrame | pl.LazyFrame):
        return X.lazy().collect()
    if isinstance(X, str | bytes):
        raise CalibrantError("X is a single string. Pass a list of texts, such as [text].")
    if isinstance(X, Set) or not isinstance(X, Iterable) or hasattr(X, "toarray"):
        raise CalibrantError(f"X is of type {type(X).__name__}. Pass a list of texts or a data frame.")
    if isinstance(X, Mapping):
        return _from_columns(list(X.items()))
    if hasattr(X, "columns") and hasattr(X, "items"):  # pandas: pl.from_pandas would need pyarrow
        if list(X.columns) == list(range(len(X.columns))):
            return _numbered([cells for _, cells in X.items()])
        return _from_columns(list(X.items()))
    rows = _values(X)
    shapes = [_shape(row) for row in rows]
    for number, shape in enumerate(shapes, 1):
        if shape != shapes[0]:
            raise CalibrantError(f"row {number} of X is {shape}, but row 1 is {shapes[0]}. Make all rows alike.")
    if rows and isinstance(rows[0], Mapping):
        names = dict.fromkeys(name for row in rows for name in row)
        return _from_columns([(name, [row.get(name) for row in rows]) for name in names])
    if rows and isinstance(rows[0], list | tuple):
        return _numbered(list(zip(*rows, strict=True)))
    return _numbered([rows])


def _shape(row: Any) -> str:
    if isinstance(row, list | tuple):
        return f"a sequence of {len(row)}"
    return "a dict" if isinstance(row, Mapping) else "a single value"


def _values(cells: Iterable[Any]) -> list[Any]:
    """Plain Python values, with None for the missing ones."""
    return [
        None if is_missing(cell) else cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell
        for cell in (cells.to_list() if isinstance(cells, pl.Series) else cells)
    ]


def _numbered(columns: list[Any]) -> pl.DataFrame:
    return _from_columns([("text" if len(columns) == 1 else f"text_{i}", c) for i, c in enumerate(columns, 1)])


def _from_columns(columns: list[tuple[Any, Any]]) -> pl.DataFrame:
    series = [_series(str(name), cells) for name, cells in columns]
    if len({cells.name for cells in series}) < len(series):
        raise CalibrantError(f"X repeats a name among its columns {listed(s.name for s in series)}. Rename one.")
    if len({len(cells) for cells in series}) > 1:
        lengths = ", ".join(f"{cells.name!r} has {len(cells)}" for cells in series)
        raise CalibrantError(f"the columns of X differ in length: {lengths}. Give each a value for every row.")
    return pl.DataFrame(series)


def _series(name: str, cells: Any) -> pl.Series:
    if isinstance(cells, str) or not isinstance(cells, Iterable):
        raise CalibrantError(f"column {name!r} of X is a single value. For one row, pass a list of one dict.")
    values = _values(cells)
    if not values or any(isinstance(value, str) for value in values):
        return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
    return pl.Series(name, values, strict=False)
