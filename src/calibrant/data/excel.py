"""Read and write Excel workbooks."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl
import polars.selectors as cs
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from calibrant.data.header import HEAD_ROWS, find_header, name_columns
from calibrant.data.names import count_usual
from calibrant.errors import CalibrantError, listed, located

MAX_ROWS = 1_048_575  # below the header
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
_EXACT = 10**15  # Excel keeps 15 digits of a number


def read_excel(path: Path, rows: int, wanted: str | None = None) -> Iterator[pl.DataFrame]:
    book = fastexcel.read_excel(path.read_bytes())
    sheet, cells = _find_sheet(book, path, wanted)
    head = _as_rows(cells.head(HEAD_ROWS))
    start = find_header(head)
    body = cells.slice(start + 1)
    longest = body.select(pl.all().str.strip_chars().max())  # shows which columns hold anything
    names = name_columns(head[start : start + 1] + _as_rows(longest))
    values = book.load_sheet(
        sheet,
        header_row=None,
        skip_rows=start + 1 if body.height else 0,
        schema_sample_rows=None,
        # fastexcel warns of a column whose type it cannot tell.
        dtypes={c.name: "string" for c in body if not c.str.contains(r"(?i)\d|true|false").any()},
    ).to_polars()
    table = pl.DataFrame({name: _own_type(body[:, i], values[:, i]) for i, name in names.items()})
    table = table.filter(body.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series())
    yield from table.iter_slices(rows) if table.height else [table]


def _as_rows(cells: pl.DataFrame) -> list[list[str]]:
    return [list(row) for row in cells.fill_null("").rows()]


def _find_sheet(book: fastexcel.ExcelReader, path: Path, wanted: str | None) -> tuple[str, pl.DataFrame]:
    """The wanted sheet, or else the one visible sheet that holds a table, with all its cells as text."""
    names = [name for name in book.sheet_names if not wanted or name.strip().casefold() == wanted.strip().casefold()]
    if not names:
        raise CalibrantError(f"there is no such sheet. The sheets are {listed(book.sheet_names)}.")
    sheets = {}
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if (wanted or sheet.visible == "visible") and sheet.height:
            sheets[name] = sheet.to_polars()
    if not sheets:
        raise CalibrantError("has no visible sheet with anything on it. Check that it is the right file.")
    likely = [name for name, cells in sheets.items() if _has_usual_header(cells)] or list(sheets)
    if len(likely) > 1:
        raise CalibrantError(
            f"has several sheets that could be the table: {listed(likely)}. "
            f"Name one after the path, as in {f'{path}#{likely[0]}'!r}."
        )
    return likely[0], sheets[likely[0]]


def _has_usual_header(cells: pl.DataFrame) -> bool:
    head = _as_rows(cells.head(HEAD_ROWS))
    return count_usual(head[find_header(head)]) > 0


def _own_type(text: pl.Series, values: pl.Series) -> pl.Series:
    """A column as numbers, dates or booleans, unless that would lose a cell such as `NA`."""
    if values.dtype in (pl.String, pl.Null) or values.null_count() > text.replace("", None).null_count():
        return text.replace("", None)
    if values.dtype.is_float() and ((values % 1 == 0) & (values.abs() < _EXACT)).all():
        return values.cast(pl.Int64)
    if values.dtype == pl.Datetime and (values == values.dt.truncate("1d")).all():
        return values.dt.date()
    if values.dtype == pl.Datetime and (values.dt.year() < 1900).all():  # Excel's day zero: a time of day
        return values.dt.time()
    return values


def write_excel(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    try:
        path.write_bytes(_workbook(path, batches))
    except FileCreateError as error:  # how XlsxWriter reports a full disk
        raise OSError(str(error)) from error


def _workbook(path: Path, batches: Iterable[pl.DataFrame]) -> bytes:
    options = {
        "constant_memory": True,
        "tmpdir": path.parent,
        "nan_inf_to_errors": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
        "use_zip64": True,
    }
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, options) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, _write_text)
        sheet.freeze_panes(1, 0)
        day = book.add_format({"num_format": "yyyy-mm-dd"})
        clock = book.add_format({"num_format": "hh:mm:ss"})
        row = 0
        for batch in batches:
            with located(path.name):
                _check_limits(batch, row)
            if row == 0:
                sheet.write_row(0, 0, batch.columns, book.add_format({"bold": True}))
                sheet.set_column(0, batch.width - 1, 20)
            formats = [day if t == pl.Date else clock if t == pl.Time else None for t in batch.dtypes]
            for record in _as_excel_holds(batch).iter_rows():
                row += 1
                for position, value in enumerate(record):
                    exact = not isinstance(value, int) or abs(value) < _EXACT
                    sheet.write(row, position, value if exact else str(value), formats[position])
    return packed.getvalue()


def _write_text(sheet: Any, row: int, position: int, text: str, style: Any = None) -> int:
    """Write a string as text, never as a formula or a link."""
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
        return sheet.write_rich_string(row, position, text[0], text[1], text[2:])
    return sheet.write_string(row, position, text, style)


def _as_excel_holds(batch: pl.DataFrame) -> pl.DataFrame:
    """Excel has no time zones and no NaN."""
    return batch.with_columns(cs.datetime(time_zone="*").dt.to_string("iso"), cs.float().fill_nan(None))


def _check_limits(batch: pl.DataFrame, rows_before: int) -> None:
    remedy = "Write a .csv or .parquet file instead."
    if rows_before + batch.height > MAX_ROWS or batch.width > MAX_COLUMNS:
        raise CalibrantError(f"a sheet holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns. {remedy}")
    for cells in batch.select(cs.string(include_categorical=True).cast(pl.String)):
        for index in (cells.str.len_chars() > MAX_CHARACTERS).arg_true():
            raise CalibrantError(
                f"row {rows_before + index + 1} of column {cells.name!r} is longer than the "
                f"{MAX_CHARACTERS:,} characters that an Excel cell holds. {remedy}"
            )
