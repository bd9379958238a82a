"""Read CSV and TSV. Every cell stays the text that was typed.

The standard library parses, because it streams and tells which line is broken.
"""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import polars as pl

from calibrant.data.formats import open_text
from calibrant.data.header import HEAD_ROWS, count_filled, find_header, name_columns
from calibrant.data.names import count_usual
from calibrant.errors import CalibrantError

_DIALECTS: list[dict[str, Any]] = [
    *({"delimiter": delimiter} for delimiter in ",;\t|"),
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},  # many TSV files treat quotation marks as plain text
]


def read_delimited(path: Path, rows: int) -> Iterator[pl.DataFrame]:
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))
    with open_text(path) as file:
        dialect = max(_DIALECTS, key=lambda dialect: _fit(*_head(file, dialect)))
        head, _ = _head(file, dialect)
        start = find_header(head)
        names = name_columns(head[start:])
        if len(head[start]) == 1:
            _refuse_split_rows(file, start)
        elif all(cell.startswith(" ") for cell in head[start][1:]):
            dialect = dialect | {"skipinitialspace": True}
        file.seek(0)
        records = _records(file, dialect, start, names)
        schema = dict.fromkeys(names.values(), pl.String)
        while True:
            batch = list(islice(records, rows))
            columns = [[record[i] or None for record in batch] for i in names]
            yield pl.DataFrame(columns, schema, orient="col")
            if len(batch) < rows:
                return


def _head(file: IO[str], dialect: dict[str, Any]) -> tuple[list[list[str]], bool]:
    """The first rows in a dialect, and whether they parse without a fault."""
    file.seek(0)
    head: list[list[str]] = []
    try:
        head.extend(islice(csv.reader(file, strict=True, **dialect), HEAD_ROWS))
    except csv.Error:
        file.seek(0)
        return head or [file.readline().split(dialect["delimiter"])], False
    return head, True


def _fit(head: list[list[str]], parses: bool) -> tuple[float, ...]:
    """How much the first rows look like a table; the greatest wins."""
    start = find_header(head)
    header, *body = [row for row in head[start:] if count_filled(row)] or [[]]
    even = sum(len(row) == len(header) for row in body) / len(body) if body else 0
    splits = len(header) > 1 and (start == 0 or even > 0.5)
    return count_usual(header), splits, parses, even


def _refuse_split_rows(file: IO[str], start: int) -> None:
    """Below a single name, rows that all split alike may be one column of text or a table with a title."""
    for dialect in _DIALECTS[:3]:
        widths = [len(row) for row in _head(file, dialect)[0][start + 1 :] if row]
        if len(widths) > 2 and min(widths) == max(widths) > 1:
            raise CalibrantError(
                f"row {start + 1} has one name, but every row below it splits at {dialect['delimiter']!r}. "
                "If it is a title, delete it; if it is the header, put each text in double quotes."
            )


def _records(file: IO[str], dialect: dict[str, Any], start: int, names: dict[int, str]) -> Iterator[list[str]]:
    """The rows below the header that are not empty, each at least as wide as the header."""
    reader = csv.reader(file, strict=True, **dialect)
    width = max(names) + 1
    unnamed = [i for i in range(width) if i not in names]
    line = 1
    try:
        for index, record in enumerate(reader):
            blank = "".join(record).strip() in ("", "```")  # the fence of a table pasted from Markdown
            # In a table of one column, "" is a row with an empty text.
            if index > start and (not blank or (width == 1 and record == [""])):
                if len(record) != width or unnamed:
                    record += [""] * (width - len(record))
                    if count_filled(record[width:] + [record[i] for i in unnamed]):
                        raise CalibrantError(
                            f"line {line} has more cells than the header on row {start + 1} has names. Put "
                            f"text that contains {dialect['delimiter']!r} in double quotes, name every "
                            "column, and delete any notes above the header."
                        )
                yield record
            line = reader.line_num + 1
    except csv.Error as error:
        raise CalibrantError(
            f"line {line} has a quotation mark that is not closed where its cell ends ({error}). "
            'Put the whole cell in double quotes, and write each " inside it as "".'
        ) from error
