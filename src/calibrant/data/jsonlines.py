"""Read JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from calibrant.data.formats import open_text
from calibrant.errors import CalibrantError

# Python and pandas write NaN for a missing value, in columns of text too.
_DECODER = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name))


def read_jsonlines(path: Path, rows: int) -> Iterator[pl.DataFrame]:
    # A key, or a column's first value, may appear on any line: a first pass settles the schema.
    empty = pl.DataFrame()
    for batch in _batches(path, 2000):
        empty = pl.concat(
            [empty, pl.from_dicts(batch, infer_schema_length=None).clear()], how="diagonal_relaxed"
        )
    if not empty.width:
        raise CalibrantError('is empty. It needs one object a line, such as {"text": "...", "label": "..."}.')
    for batch in _batches(path, rows):
        yield pl.from_dicts(batch, empty.schema)


def _batches(path: Path, rows: int) -> Iterator[list[dict[str, Any]]]:
    with open_text(path) as file:
        records = (_parse(line, number) for number, line in enumerate(file, 1) if line.strip())
        while batch := list(islice(records, rows)):
            yield batch


def _parse(line: str, number: int) -> dict[str, Any]:
    remedy = 'Write one whole object on each line, such as {"text": "...", "label": "..."}.'
    try:
        record = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise CalibrantError(f"line {number} is not valid JSON ({error.msg}). {remedy}") from error
    if not isinstance(record, dict):
        raise CalibrantError(f"line {number} is not a JSON object. {remedy}")
    return record
