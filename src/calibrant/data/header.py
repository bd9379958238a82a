"""Find the header in the first rows of a CSV file or a sheet, below any title, and name the columns."""

from collections import Counter

from calibrant.data.names import count_usual
from calibrant.errors import CalibrantError

HEAD_ROWS = 200  # rows that are looked at to settle a file's layout
_TITLE_ROWS = 20  # the header is among these
_TITLE_LINES = 4  # the most that may stand directly above it


def count_filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: list[list[str]]) -> int:
    """The header's index: the first row of several cells, unless usual column names show it to be another."""
    head = rows[:_TITLE_ROWS]
    # pandas leaves the name of its index column blank, which does not make its header a title.
    filled = [2 if len(row) == 2 and row[1].strip() else count_filled(row) for row in head]
    # A table can start after an empty row, or where the rows get wider.
    starts = [i for i, n in enumerate(filled) if n and (i == 0 or not filled[i - 1] or n > max(filled[:i]))]
    if not starts:
        return next((i for i, row in enumerate(rows) if count_filled(row)), 0)
    # A first wide row that follows many single cells is a note beside a list, and not a header.
    likely = next((i for i in starts if filled[i] > 1), starts[0])
    if likely > _TITLE_LINES and all(filled[likely - _TITLE_LINES - 1 : likely]):
        likely = starts[0]

    def evidence(i: int) -> tuple[int, bool]:
        usual = count_usual(head[i])
        # One usual word further down may be a row's label, such as "question".
        doubtful = i > likely and usual == 1 and 1 < filled[i] <= filled[likely]
        return 0 if doubtful else usual, i == likely

    return max(starts, key=evidence)


def name_columns(rows: list[list[str]]) -> dict[int, str]:
    """Position -> name, from a header and the rows below it. A wholly empty column is left out."""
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
