"""Read a table from a file, whole or in batches."""

import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import fastexcel
import polars as pl

from calibrant.data.delimited import read_delimited
from calibrant.data.excel import read_excel
from calibrant.data.formats import ENCODING_REMEDY, READ, format_of
from calibrant.data.jsonlines import read_jsonlines
from calibrant.data.parquet import read_parquet
from calibrant.errors import CalibrantError, located
from calibrant.files import with_sheet

_READERS: dict[str, Callable[[Path, int], Iterator[pl.DataFrame]]] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": read_jsonlines,
    "parquet": read_parquet,
    "excel": read_excel,
}


def read_table(path: str | Path) -> pl.DataFrame:
    return pl.concat(iter_table(path, 100_000))


def iter_table(path: str | Path, rows: int) -> Iterator[pl.DataFrame]:
    """Batches of at most `rows` rows, all of one schema. A table with no rows gives one empty batch."""
    with located(path):
        path, sheet = with_sheet(path)
        try:
            if not path.is_file():
                problem = "is not a regular file" if path.exists() else "does not exist"
                raise CalibrantError(f"{problem}. Give the path of a table.")
            any_rows = False
            for batch in read_excel(path, rows, sheet) if sheet else _READERS[format_of(path, READ)](path, rows):
                if batch.height:
                    any_rows = True
                    yield batch
            if not any_rows:
                yield batch
        except UnicodeError as error:
            raise CalibrantError(f"holds characters that cannot be decoded. {ENCODING_REMEDY}") from error
        except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError, fastexcel.FastExcelError) as error:
            cause = str(error).partition("\n")[0]
            raise CalibrantError(
                f"cannot be read ({cause}). Check that it is whole, and that its extension names its format."
            ) from error
