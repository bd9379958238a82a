"""Read JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from calibrant.data.formats import open_text
from calibrant.errors import CalibrantError, listed

_REMEDY = 'Write one whole object on each line, such as {"text": "...", "label": "..."}.'

# Python and pandas write NaN for a missing value, in columns of text too.
_DECODER = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name))


def read_jsonlines(path: Path, rows: int) -> Iterator[pl.DataFrame]:
    # A key, or a column's first value, may appear on any line: a first pass settles the schema.
    empty = pl.DataFrame()
    for batch in _batches(path, 2000):
        empty = pl.concat([empty, _frame(batch, None).clear()], how="diagonal_relaxed")
    if not empty.width:
        raise CalibrantError(f"is empty. {_REMEDY}")
    for batch in _batches(path, rows):
        yield _frame(batch, empty.schema)


def _frame(batch: list[dict[str, Any]], schema: pl.Schema | None) -> pl.DataFrame:
    try:
        return pl.from_dicts(batch, schema, infer_schema_length=None)
    except (TypeError, OverflowError, pl.exceptions.PolarsError) as error:
        keys = list(dict.fromkeys(key for record in batch for key in record))
        if len(keys) > 1:  # each key alone, to name the one at fault
            for key in keys:
                _frame([{key: record.get(key)} for record in batch], schema)
        raise CalibrantError(
            f"the values of {listed(keys)} do not fit one column, as when a list and a text share a key. "
            "Give it the same kind of value on every line."
        ) from error


def _batches(path: Path, rows: int) -> Iterator[list[dict[str, Any]]]:
    with open_text(path) as file:
        records = (_parse(line, number) for number, line in enumerate(file, 1) if line.strip())
        while batch := list(islice(records, rows)):
            yield batch


def _parse(line: str, number: int) -> dict[str, Any]:
    try:
        record = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise CalibrantError(f"line {number} is not valid JSON ({error.msg}). {_REMEDY}") from error
    if not isinstance(record, dict):
        raise CalibrantError(f"line {number} is not a JSON object. {_REMEDY}")
    return record
