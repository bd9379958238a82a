"""What every kind of server offers the backend, and the bound for a label that is not in a top list."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from calibrant.backends.remote.connection import Connection, Refused
from calibrant.errors import CalibrantError

TOP = 20  # the longest list that servers give by default
PLACEHOLDER = -9999.0  # what servers write for a probability that they do not have
PROBE = "The capital of France is"

_LOOKS_LIKE_CONTROL = re.compile(r"<[^\s<>]{1,40}>|\[/?[A-Z_]{3,30}\]")


class Score(NamedTuple):
    value: float
    is_bound: bool = False


def bound(listed: Collection[float]) -> Score:
    """A token that is not listed is no likelier than the last that is, nor than all unlisted tokens together."""
    real = [value for value in listed if value > PLACEHOLDER]
    return Score(min(min(real), math.log(max(1 - sum(map(math.exp, real)), 1e-12))), True)


def checked(value: Any) -> float:
    if math.isnan(value):
        raise ValueError(value)
    return max(float(value), PLACEHOLDER)


class Server(ABC):
    workers = 8  # requests at once
    context = math.inf  # tokens, where the server says
    description: object = None  # whatever the server tells of the model's weights

    def __init__(self, connection: Connection, model: str) -> None:
        self.connection, self.model = connection, model

    @abstractmethod
    def score(self, text: str, answers: Sequence[str], chat: bool) -> list[Score]:
        """White space at the end of `text` belongs to the answers."""

    @abstractmethod
    def length(self, text: str, answers: Sequence[str], chat: bool) -> int:
        """Of the text with its longest answer, in tokens."""

    @abstractmethod
    def requests(self, answers: Sequence[str]) -> int:
        """About how many scoring requests one prompt takes, at most."""

    def probe(self) -> list[float]:
        """Log-probabilities that show whether the weights have changed, where asking for them is free."""
        return []

    def is_control(self, text: str) -> bool:
        return True

    def escape(self, text: str) -> str:
        """A zero-width space keeps a user's text from being read as a control token."""
        return _LOOKS_LIKE_CONTROL.sub(
            lambda found: found[0][0] + "\u200b" + found[0][1:] if self.is_control(found[0]) else found[0], text
        )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around code that takes log-probabilities out of a reply, which may be null or have another shape."""
        try:
            yield
        except CalibrantError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError):
            raise Refused(
                f"The server {self.connection.api} gave no log-probabilities for {self.model!r}. "
                "Choose a model that has them, which reasoning models mostly do not, or upgrade the server."
            ) from None
