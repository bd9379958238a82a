"""Read a table from a file, whole or in batches."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import fastexcel
import polars as pl

from calibrant.data.delimited import read_delimited
from calibrant.data.excel import read_excel
from calibrant.data.formats import ENCODING_REMEDY, READ, format_of
from calibrant.data.jsonlines import read_jsonlines
from calibrant.data.parquet import read_parquet
from calibrant.errors import CalibrantError, located

_READERS = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": read_jsonlines,
    "parquet": read_parquet,
    "excel": read_excel,
}


def read_table(path: str | Path) -> pl.DataFrame:
    return pl.concat(iter_table(path, 100_000))


def count_rows(path: str | Path) -> int:
    """Count the rows by reading them all, so that a fault on the last line is found before any model runs."""
    return sum(batch.height for batch in iter_table(path, 2000))


def iter_table(path: str | Path, rows: int) -> Iterator[pl.DataFrame]:
    """Batches of at most `rows` rows, all of one schema. A table with no rows gives one empty batch."""
    path = Path(path)
    with located(path):
        try:
            if not path.is_file():
                problem = "is not a regular file" if path.exists() else "does not exist"
                raise CalibrantError(f"{problem}. Give the path of a table.")
            any_rows = False
            for batch in _READERS[format_of(path, READ)](path, rows):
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
