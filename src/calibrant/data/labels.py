"""Labels as people type them: which spellings are one label, the classes, and their integer codes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from calibrant.errors import CalibrantError, listed

MAX_CLASSES = 1000

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0{1,2}")  # not 1.000, which is a thousand in many countries


def is_missing(value: object) -> bool:
    """Whether a cell is None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def label_key(value: object) -> str | None:
    """What all spellings of one label share, or None for an empty label."""
    return None if is_missing(value) else _key(str(value))


@lru_cache(maxsize=4 * MAX_CLASSES)
def _key(spelling: str) -> str | None:
    key = " ".join(unicodedata.normalize("NFKC", spelling).casefold().split())
    if key.endswith(".") and key[-2:-1].isalpha():
        key = key[:-1]
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key or None


def find_classes(values: Iterable[Any]) -> list[Any]:
    """One value for each label, in its commonest spelling, in the order of `numpy.unique`."""
    spellings: dict[str, Counter[Any]] = defaultdict(Counter)
    for row, value in enumerate(values, 1):
        if (key := label_key(value)) is not None:
            spellings[key][_plain(value, row)] += 1
        if len(spellings) > MAX_CLASSES:
            raise CalibrantError(
                f"there are more than {MAX_CLASSES:,} different labels, which is the limit "
                f"({listed(list(spellings)[:3])}, ...). Check that this is the label column (--label)."
            )
    classes = [counts.most_common(1)[0][0] for counts in spellings.values()]
    # NumPy compares a mixture of numbers and strings as strings.
    return sorted(classes, key=str) if any(isinstance(c, str) for c in classes) else sorted(classes)


def encode_labels(values: Iterable[Any], classes: Sequence[Any], first_row: int = 1) -> np.ndarray:
    """Each value's index in `classes`, and -1 for an empty label."""
    index = {label_key(label): code for code, label in enumerate(classes)} | {None: -1}
    codes = []
    for row, value in enumerate(values, first_row):
        if (key := label_key(value)) not in index:
            known = listed(_plain(label, row) for label in classes)
            raise CalibrantError(
                f"row {row} has the label {_plain(value, row)!r}, which is not one of {known}. "
                "Correct it, or empty the cell to leave the row unlabelled."
            )
        codes.append(index[key])
    return np.array(codes, dtype=np.int64)


def _plain(value: Any, row: int) -> Any:
    """A label as a Python str, int, bool or float."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise CalibrantError(f"row {row} has several values as its label. Give each row one label.")
    return value if isinstance(value, int | float) else str(value).strip()
