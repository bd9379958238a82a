"""Read and write Excel workbooks."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import fastexcel
import polars as pl
import polars.selectors as cs
import xlsxwriter

from calibrant.data.header import HEAD_ROWS, find_header, name_columns
from calibrant.data.names import count_usual
from calibrant.errors import CalibrantError, listed

MAX_ROWS = 1_048_575  # below the header
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
_EXACT = 10**15  # Excel keeps 15 digits of a number


def read_excel(path: Path, rows: int) -> Iterator[pl.DataFrame]:
    book = fastexcel.read_excel(path.read_bytes())
    sheet, cells = _find_sheet(book)
    head = _as_rows(cells.head(HEAD_ROWS))
    start = find_header(head)
    body = cells.slice(start + 1)
    longest = body.select(pl.all().str.strip_chars().max())  # shows which columns hold anything
    names = name_columns(head[start : start + 1] + _as_rows(longest))
    typed = book.load_sheet(sheet, header_row=None, skip_rows=0, schema_sample_rows=None)
    above = typed.height - body.height
    typed = book.load_sheet(sheet, header_row=None, skip_rows=above, schema_sample_rows=None)
    values = typed.to_polars()
    table = pl.DataFrame({name: _own_type(body[:, i], values[:, i]) for i, name in names.items()})
    table = table.filter(body.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series())
    yield from table.iter_slices(rows) if table.height else [table]


def _as_rows(cells: pl.DataFrame) -> list[list[str]]:
    return [list(row) for row in cells.fill_null("").rows()]


def _find_sheet(book: fastexcel.ExcelReader) -> tuple[str, pl.DataFrame]:
    """The one visible sheet that holds a table, with all its cells as text."""
    sheets = {}
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible == "visible" and sheet.height:
            sheets[name] = sheet.to_polars()
    if not sheets:
        raise CalibrantError("has no visible sheet with anything on it. Check that it is the right file.")
    likely = [name for name, cells in sheets.items() if _has_usual_header(cells)] or list(sheets)
    if len(likely) > 1:
        raise CalibrantError(
            f"has several sheets that could be the table: {listed(likely)}. "
            "Hide the others, or save the right one as a file of its own."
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
    return values


def write_excel(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    options = {
        "constant_memory": True,
        "tmpdir": path.parent,
        "nan_inf_to_errors": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
        "use_zip64": True,
    }
    packed = io.BytesIO()  # XlsxWriter cannot close its archive on a full disk
    with xlsxwriter.Workbook(packed, options) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, type(sheet).write_string)  # never a formula or a link
        sheet.freeze_panes(1, 0)
        day = book.add_format({"num_format": "yyyy-mm-dd"})
        clock = book.add_format({"num_format": "hh:mm:ss"})
        row = 0
        for batch in batches:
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
    path.write_bytes(packed.getbuffer())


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
