"""A filled template. It remembers which text is the user's, to keep that inert and to cut it when too long."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

SHOT_SEPARATOR = "\n\n"


class Origin(Enum):
    TEMPLATE = "template"  # scored as written, control tokens included
    FIELD = "field"  # the user's text; may be cut
    OPTION = "option"  # the user's text; never cut


class Piece(NamedTuple):
    text: str
    origin: Origin


Pieces = tuple[Piece, ...]


@dataclass(frozen=True)
class Prompt:
    before: Pieces
    after: Pieces
    answers: tuple[str, ...]
    shots: tuple[Pieces, ...] = ()

    def render(self, escape: Callable[[str], str] = str) -> tuple[str, str, str]:
        """The shots, the text up to the slot and the text after it, with `escape` applied to the user's text."""

        def join(pieces: Pieces) -> str:
            return "".join(text if origin is Origin.TEMPLATE else escape(text) for text, origin in pieces)

        return (
            "".join(join(shot) + SHOT_SEPARATOR for shot in self.shots),
            join(self.before),
            join(self.after),
        )

    def longest_field(self) -> int:
        pieces = self.before + self.after
        return max((len(text) for text, origin in pieces if origin is Origin.FIELD), default=0)

    def with_fields_cut(self, characters: int) -> "Prompt":
        def cut(pieces: Pieces) -> Pieces:
            return tuple(
                Piece(piece.text[:characters].rstrip(), Origin.FIELD)
                if piece.origin is Origin.FIELD and len(piece.text) > characters
                else piece
                for piece in pieces
            )

        return replace(self, before=cut(self.before), after=cut(self.after))
