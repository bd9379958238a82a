"""Get a column by name, and its cells as texts or as lists of options."""

import json
import unicodedata
from typing import Any

import polars as pl

from calibrant.errors import CalibrantError, listed

MAX_CELL = 1_000_000  # characters
_PLAIN = {"\r\n": "\n", "\xa0": " "}  # a no-break space would split into odd tokens


def column(table: pl.DataFrame, name: str) -> pl.Series:
    """The column of that name, ignoring case and stray spaces if none is exact. `a.b` is a field of `a`."""
    found = _lookup(table, name)
    if found is None:
        raise CalibrantError(f"there is no column {name!r}. The columns are {listed(table.columns, 30)}.")
    return found


def has_column(table: pl.DataFrame, name: str) -> bool:
    return _lookup(table, name) is not None


def texts(table: pl.DataFrame, name: str, first_row: int = 1) -> list[str]:
    """A column as strings, with "" for an empty cell. Messages count rows from `first_row`."""
    cells = column(table, name)
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        raise CalibrantError(f"column {name!r} holds {cells.dtype} values, not text. Name a column of text.")
    cells = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String).fill_null("")
    for index in (cells.str.len_chars() > MAX_CELL).arg_true():
        raise CalibrantError(
            f"row {first_row + index} of column {name!r} has {len(cells[index]):,} characters, "
            f"and the limit is {MAX_CELL:,}. Shorten the text, or split it over several rows."
        )
    return cells.str.replace_many(_PLAIN).to_list()


def lists(table: pl.DataFrame, name: str, first_row: int = 1) -> list[list[str]]:
    """A column of lists, or of their JSON text, with [] for an empty cell."""
    result = []
    for row, cell in enumerate(column(table, name).to_list(), first_row):
        items = [] if cell is None or cell == "" else _decoded(cell)
        if not isinstance(items, list) or any(isinstance(item, list | dict) for item in items):
            raise CalibrantError(
                f"row {row} of column {name!r} is {str(cell)[:60]!r}, not a list of options. "
                'Write it as JSON, such as ["yes", "no"].'
            )
        result.append(["" if item is None else str(item) for item in items])
    return pl.Series(result, dtype=pl.List(pl.String)).list.eval(pl.element().str.replace_many(_PLAIN)).to_list()


def _lookup(table: pl.DataFrame, name: str) -> pl.Series | None:
    if name in table.columns:
        return table[name]
    alike = [other for other in table.columns if _loose(other) == _loose(name)]
    if len(alike) > 1:
        raise CalibrantError(f"{name!r} could be any of the columns {listed(alike)}. Spell one exactly.")
    if alike:
        return table[alike[0]]
    outer, dot, field = name.rpartition(".")
    parent = _lookup(table, outer) if dot else None
    return None if parent is None else _lookup(_fields(parent), field)


def _loose(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _fields(cells: pl.Series) -> pl.DataFrame:
    """The fields of a column of objects, of lists of objects, or of the JSON text of either."""
    if cells.dtype == pl.String:
        cells = pl.Series([_decoded(cell) for cell in cells], strict=False)
    if isinstance(cells.dtype, pl.List) and isinstance(inner := cells.dtype.inner, pl.Struct):
        return pl.DataFrame({f.name: cells.list.eval(pl.element().struct[f.name]) for f in inner.fields})
    return cells.struct.unnest() if cells.dtype == pl.Struct else pl.DataFrame()


def _decoded(cell: Any) -> Any:
    """The value that a cell of JSON text stands for, and None for other text."""
    try:
        return json.loads(cell) if isinstance(cell, str) else cell
    except ValueError:
        return None
