"""Write batches of rows to one file, whole or not at all."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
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
    upstream: OSError | None = None

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal rows, upstream
        try:
            source = iter(batches)
            for batch in chain([next(source, pl.DataFrame())], source):
                rows += batch.height
                yield batch if kind == "parquet" else _printable(batch, nested=kind == "jsonl")
        except OSError as error:
            upstream = error
            raise

    try:
        with replacing(path) as temporary:
            _WRITERS[kind](temporary, counted())
    except CalibrantError:
        if upstream is not None:  # it comes from making the batches, and is no fault of the output
            raise upstream from upstream.__cause__
        raise
    return rows


def _printable(batch: pl.DataFrame, nested: bool) -> pl.DataFrame:
    """Turn what a format cannot hold into text: bytes, durations and, unless it has them, nested cells."""
    return batch.with_columns(
        cs.binary().bin.encode("base64"),
        cs.duration().dt.to_string("iso"),
        *(
            pl.Series(cells.name, [_json(cell) for cell in cells.to_list()], pl.String)
            for cells in batch
            if cells.dtype.is_nested() and not nested
        ),
    )


def _json(cell: object) -> str | None:
    return None if cell is None else json.dumps(cell, ensure_ascii=False, default=str)


def _write_delimited(path: Path, batches: Iterable[pl.DataFrame], separator: str) -> None:
    with open_bytes(path, "wb") as file:
        for number, batch in enumerate(batches):
            # Without a byte-order mark, Excel does not take the file for UTF-8.
            text = batch.write_csv(separator=separator, include_header=number == 0)
            file.write(text.encode("utf-8-sig" if number == 0 else "utf-8"))


def _write_jsonlines(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    with open_bytes(path, "wb") as file:
        for batch in batches:
            file.write(batch.write_ndjson().encode())


_WRITERS: dict[str, Callable[[Path, Iterable[pl.DataFrame]], None]] = {
    "csv": partial(_write_delimited, separator=","),
    "tsv": partial(_write_delimited, separator="\t"),
    "jsonl": _write_jsonlines,
    "parquet": write_parquet,
    "excel": write_excel,
}
