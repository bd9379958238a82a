"""Write batches of rows to one file, whole or not at all."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import polars as pl
import polars.selectors as cs

from calibrant.data.excel import write_excel
from calibrant.data.formats import WRITTEN, format_of, open_bytes
from calibrant.data.parquet import write_parquet
from calibrant.errors import CalibrantError
from calibrant.files import replacing


def write_table(path: str | Path, batches: Iterable[pl.DataFrame]) -> int:
    """Write batches of one schema in the format that the extension names, and count their rows."""
    path = Path(path)
    kind = format_of(path, WRITTEN)
    if path.is_dir():
        raise CalibrantError(f"{path}: is a folder. Give the name of a file.")
    rows = 0

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for batch in batches:
            rows += batch.height
            yield batch

    with replacing(path) as temporary:
        _WRITERS[kind](temporary, counted())
    return rows


def _flat(batch: pl.DataFrame) -> pl.DataFrame:
    """Nested cells as JSON text, for the formats that have none."""
    return batch.with_columns(
        pl.Series(cells.name, [_json(cell) for cell in cells.to_list()], pl.String)
        for cells in batch.select(cs.nested())
    )


def _json(cell: object) -> str | None:
    return None if cell is None else json.dumps(cell, ensure_ascii=False, default=str)


def _write_delimited(path: Path, batches: Iterable[pl.DataFrame], separator: str) -> None:
    with open_bytes(path, "wb") as file:
        for number, batch in enumerate(batches):
            # Without a byte-order mark, Excel does not take the file for UTF-8.
            text = _flat(batch).write_csv(separator=separator, include_header=number == 0)
            file.write(text.encode("utf-8-sig" if number == 0 else "utf-8"))


def _write_jsonlines(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    with open_bytes(path, "wb") as file:
        for batch in batches:
            file.write(batch.write_ndjson().encode())


_WRITERS = {
    "csv": partial(_write_delimited, separator=","),
    "tsv": partial(_write_delimited, separator="\t"),
    "jsonl": _write_jsonlines,
    "parquet": write_parquet,
    "excel": lambda path, batches: write_excel(path, map(_flat, batches)),
}
