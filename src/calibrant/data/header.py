"""Find the header in the first rows of a CSV file or a sheet, below any title, and name the columns."""

from collections import Counter

from calibrant.data.names import count_usual
from calibrant.errors import CalibrantError

HEAD_ROWS = 200  # rows that are looked at to settle a file's layout
_TITLE_ROWS = 20


def count_filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: list[list[str]]) -> int:
    """The header's index: the first row of several cells, unless usual column names show it to be another."""
    filled = [count_filled(row) for row in rows[:_TITLE_ROWS]]
    # A table can start after an empty row, or where the rows get wider.
    starts = [i for i, n in enumerate(filled) if n and (i == 0 or not filled[i - 1] or n > max(filled[:i]))]
    if not starts:
        return next((i for i, row in enumerate(rows) if count_filled(row)), 0)
    wide = next((i for i in starts if filled[i] > 1), starts[0])

    def evidence(i: int) -> tuple[int, bool]:
        usual = count_usual(rows[i])
        # One usual word further down may be a row's label, such as "question".
        return (usual if i <= wide or usual > 1 or filled[i] > filled[wide] + 1 else 0, i == wide)

    if max(filled) == 1:
        return max(starts, key=lambda i: count_usual(rows[i]))
    return max(starts, key=evidence)


def name_columns(rows: list[list[str]]) -> dict[int, str]:
    """Position -> name, from a header and the rows below it. A column with no name and no cell is left out."""
    if not rows or not count_filled(rows[0]):
        raise CalibrantError("is empty. It needs a header row with the columns' names, then the rows.")
    names = {
        i: cell.strip() or f"column_{i + 1}"
        for i, cell in enumerate(rows[0])
        if any(i < len(row) and row[i].strip() for row in rows)
    }
    name, count = Counter(names.values()).most_common(1)[0]
    if count > 1:
        raise CalibrantError(f"has {count} columns named {name!r}. Give each its own name in the header row.")
    return names
