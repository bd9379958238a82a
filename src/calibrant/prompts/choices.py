"""How the labels of a multiple-choice table name its options: by number, letter, column or the option's text."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from calibrant.data.labels import label_key
from calibrant.errors import CalibrantError, listed

Options = Sequence[Sequence[str]]


def letter(index: int) -> str:
    """A to Z, then AA, AB and so on, as a spreadsheet names its columns."""
    return (letter(index // 26 - 1) if index >= 26 else "") + ascii_uppercase[index % 26]


def choice_classes(values: Sequence[Any], options: Options, columns: Sequence[str]) -> list[Any]:
    """One class per option position, written as the labels in `values` are."""
    width = max(map(len, options))
    given = {key: value for value in values if (key := label_key(value)) is not None}
    letters = [letter(index) for index in range(width)]
    numbers = [list(range(start, start + width)) for start in (0, 1)]
    schemes: list[list[Any]] = [letters, *numbers, *([list(columns)] if len(columns) > 1 else [])]
    matching = [scheme for scheme in schemes if given.keys() <= set(map(label_key, scheme))]
    if matching == numbers:
        raise CalibrantError(
            f"The labels {listed(sorted(given))} could count the options from 0 or from 1. "
            f"List them in the options' order in a task file, such as `labels: {numbers[1]}`."
        )
    if not given or not matching:
        return letters
    example = next(iter(given.values()))
    if isinstance(example, str):
        return [
            str(name).lower() if example.islower() and matching[0] is letters else str(name) for name in matching[0]
        ]
    return [type(example)(name) for name in matching[0]]


def as_letters(values: Sequence[Any], options: Options, classes: Sequence[Any]) -> Sequence[Any]:
    """Where the labels are the right options' own text, put the class of that position in their place."""
    if not any(options) or set(map(label_key, values)) <= {None, *map(label_key, classes)}:
        return values
    named = []
    for value, row in zip(values, options, strict=True):
        positions = dict(zip(map(label_key, row), classes, strict=False))
        named.append(None if label_key(value) is None else positions.get(label_key(value), value))
    return named


def widened(classes: Sequence[Any], width: int) -> list[Any]:
    """Continue the classes for rows with more options than any that was seen before."""
    extended = list(classes)
    while len(extended) < width:
        last = extended[-1]
        if not isinstance(last, str):
            extended.append(last + 1)
        elif last.isdecimal():
            extended.append(str(int(last) + 1))
        else:
            extended.append(letter(len(extended)).lower() if last.islower() else letter(len(extended)))
    return extended
