"""Templates: text with `{column}` fields and one `{answer}` slot."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from calibrant.errors import CalibrantError

SLOT = "answer"
OPTIONS = "options"

_BRACES = re.compile(r"(\{\{|\}\}|\{[^{}]*\})")
_MASKS = re.compile(r"\[MASK\]|<mask>|<extra_id_\d+>")


class Part(NamedTuple):
    text: str  # literal text, or a field's name
    is_field: bool


def split(text: str) -> tuple[Part, ...]:
    """Cut text into literals and fields. `{{` and `}}` are literal braces."""
    parts = []
    for index, piece in enumerate(_BRACES.split(text)):
        if index % 2 == 0:
            parts.append(Part(piece, False))
        elif piece in ("{{", "}}"):
            parts.append(Part(piece[0], False))
        else:
            parts.append(Part(piece[1:-1].strip(), True))
    return tuple(part for part in parts if part.text or part.is_field)


def joined(parts: Iterable[Part]) -> str:
    """The text that `split` cuts into these parts."""
    return "".join(
        f"{{{text}}}" if is_field else text.replace("{", "{{").replace("}", "}}") for text, is_field in parts
    )


@dataclass(frozen=True)
class Template:
    text: str
    before: tuple[Part, ...]
    after: tuple[Part, ...]

    @property
    def fields(self) -> list[str]:
        """The row's own fields, in order: neither the slot nor the list of options."""
        return [part.text for part in self.before + self.after if part.is_field and part.text != OPTIONS]

    @property
    def lists_options(self) -> bool:
        return Part(OPTIONS, True) in self.before + self.after

    @property
    def looks_ahead(self) -> bool:
        """Whether a part of the row follows the slot, where a left-to-right model cannot see it."""
        return any(part.is_field for part in self.after)


@lru_cache(maxsize=4096)
def parse(text: str) -> Template:
    if mask := _MASKS.search(text):
        raise CalibrantError(f"The template {text!r} contains {mask[0]}. Write {{answer}} for the slot instead.")
    parts = split(text)
    slots = [index for index, part in enumerate(parts) if part == Part(SLOT, True)]
    if len(slots) != 1:
        raise CalibrantError(
            f"The template {text!r} has {len(slots) or 'no'} slots. "
            "Write {answer} exactly once, where the label's word belongs."
        )
    return Template(text, parts[: slots[0]], parts[slots[0] + 1 :])
