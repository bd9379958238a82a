"""Find the label, text and options columns of a table that comes with no task file."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import polars as pl

from calibrant.data.cells import column, has_column, lists
from calibrant.data.labels import label_key
from calibrant.data.names import LABEL_NAMES, OPTION_NAMES, TEXT_PAIRS, is_text_name, plain_name
from calibrant.errors import CalibrantError, listed

_SAMPLE = 2000  # filled cells by which a column is judged
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|uuid|guid|url|date|time|timestamp))\s*$|[a-z]I[dD]$")
_OPTION_COLUMN = re.compile(r"(|answer|option|choice|ending|opt|op|sol)([a-z]|\d+)")
# Numbers, codes such as T-1042, links, e-mail addresses, dates and times.
_NOT_TEXT = re.compile(
    r"[\W\d_]*|[!-~]*\d[!-~]*|https?://\S+|\S+@\S+"
    r"|(?=.*\d)(?:[\W\d]|(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|am|pm|utc)[a-z]*+)+",
    re.IGNORECASE,
)
_DATE_OR_FRACTION = re.compile(r"^-?\d+[.,]\d+$|\d[-/.]\d+[-/.]\d|\d:\d\d|\d.*\b(19|20)\d\d\b")


def find_options(table: pl.DataFrame) -> str | list[str] | None:
    """The options of a multiple-choice table: one column of lists, or a run such as answerA, answerB, ..."""
    for name in table.columns:
        if plain_name(name) in OPTION_NAMES:
            for path in (f"{name}.text", name):
                if _holds_options(table.head(_SAMPLE), path):
                    return path
    runs: dict[str, dict[str, str]] = defaultdict(dict)
    for name in table.columns:
        if match := _OPTION_COLUMN.fullmatch(plain_name(name)):
            runs[match[1]][match[2]] = name
    for stem, run in runs.items():
        marks = sorted(run, key=lambda mark: (len(mark), mark))
        lettered = marks == list("abcdefghijklmnopqrstuvwxyz"[: len(marks)])
        numbered = any(marks == [str(first + i) for i in range(len(marks))] for first in (0, 1))
        # Bare A and B may as well be a pair of texts, and options need a question and a label beside them.
        if (stem and len(run) > 1 and (lettered or numbered)) or (lettered and 2 < len(run) < table.width):
            return [run[mark] for mark in marks]
    return None


def find_label(table: pl.DataFrame, text: Sequence[str] = ()) -> str | None:
    """The label column, by its name or else by its few repeated values. None if no column could be one."""
    free = _free_columns(table, text)
    for usual in LABEL_NAMES:
        named = [name for name in free if plain_name(name) in usual]
        if usual is not LABEL_NAMES[0]:  # "answer" or "target" may as well hold text
            named = [name for name in named if not _is_prose(_sample(table[name]))]
        if found := [name for name in named if _sample(table[name])] or named:
            return _only(found, "label", "--label")
    if len(free) == 1 and not text:  # the only column is the text
        return None
    free = [name for name in free if not (is_text_name(name) or _ID_NAME.search(name))]
    found = [name for name in free if _is_categorical(table[name])]
    found = [name for name in found if "label" in plain_name(name)] or found
    found = found or [name for name in free if not _sample(table[name])]
    if not found:
        return None
    label = _only(found, "label", "--label")
    if label_key(label) in map(label_key, _sample(table[label])):
        raise CalibrantError(
            f"the first row looks like data, as {label!r} is both a column's name and one of its values. "
            "Add a header row such as text,label, or name the column with --label."
        )
    return label


def find_texts(table: pl.DataFrame, label: str | None) -> list[str]:
    """The text column, or the pair of them, by name or else by content."""
    free = _free_columns(table, [] if label is None else [label])
    filled = [name for name in free if _sample(table[name])] or free
    by_name = {plain_name(name): name for name in filled}
    if len(free) > 1 and free == [f"text_{i + 1}" for i in range(len(free))]:
        return free
    for pair in TEXT_PAIRS:
        if all(name in by_name for name in pair):
            return [by_name[name] for name in pair]
    if "text" in by_name:
        return [by_name["text"]]
    worded = [name for name in filled if not _ID_NAME.search(name) and _is_worded(_sample(table[name]))]
    named = [name for name in filled if is_text_name(name)]
    prose = [name for name in worded if _is_prose(_sample(table[name]))]
    varied = [name for name in worded if not _is_categorical(table[name])]
    found = [name for name in named if name in prose] or prose or named or varied or worded
    if not found:
        raise CalibrantError(f"no column holds text among {listed(table.columns)}. Name one with --text.")
    return [_only(found, "text", "--text (repeat it for several)")]


def _only(names: list[str], role: str, option: str) -> str:
    if len(names) > 1:
        raise CalibrantError(f"the {role} column could be any of {listed(names)}. Choose with {option}.")
    return names[0]


def _holds_options(table: pl.DataFrame, name: str) -> bool:
    try:
        return has_column(table, name) and any(len(options) > 1 for options in lists(table, name))
    except CalibrantError:
        return False


def _free_columns(table: pl.DataFrame, taken: Sequence[str]) -> list[str]:
    """The columns of single values that are neither taken nor options."""
    options = find_options(table) or []
    used = {column(table, name).name for name in taken if name in table.columns or "." not in name}
    used.update([options, options.removesuffix(".text")] if isinstance(options, str) else options)
    return [
        name
        for name, dtype in table.schema.items()
        if name not in used and not dtype.is_nested() and dtype not in (pl.Binary, pl.Duration, pl.Object)
    ]


def _sample(cells: pl.Series) -> list[str]:
    """Filled cells as text, spread over the whole column, since a file may be sorted by label."""
    cells = (cells.fill_nan(None) if cells.dtype.is_float() else cells).drop_nulls().cast(pl.String)
    cells = cells.filter(cells.str.contains(r"\S"))
    return cells.gather_every(len(cells) // _SAMPLE + 1).str.strip_chars().str.head(200).to_list()


def _is_worded(sample: list[str]) -> bool:
    return sum(not _NOT_TEXT.fullmatch(cell) for cell in sample) > len(sample) / 2


def _is_prose(sample: list[str]) -> bool:
    """Whether the cells mostly differ and run to several words, or bytes in a script without spaces."""
    long = sum(len(cell.split()) > 3 or len(cell.encode()) > 30 for cell in sample)
    return long > len(sample) / 3 and len(set(sample)) > len(sample) / 2 and _is_worded(sample)


def _is_categorical(cells: pl.Series) -> bool:
    """Whether the cells are a few short values that repeat, and are not dates or fractions."""
    sample = _sample(cells)
    counts = Counter(map(label_key, sample))
    if cells.dtype.is_temporal() or len(counts) < 2 or _is_prose(sample):
        return False
    if any(_DATE_OR_FRACTION.search(key or "") for key in counts):
        return False
    repeated = sum(count for count in counts.values() if count > 1)
    return repeated >= len(sample) / 2 and len(counts) <= 200 and max(map(len, sample)) <= 80
