"""The one exception for a user's mistake. The command line prints its message and exits with status 2."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

Item = TypeVar("Item")


class CalibrantError(ValueError):
    """Input that cannot be used. The message gives the offending value and the remedy."""


class LocatedError(CalibrantError):
    """A mistake whose message already says what it is about, such as a file or the model."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file's name in front of any message raised by code that sees only the file's content."""
    try:
        yield
    except LocatedError:
        raise
    except CalibrantError as error:
        raise LocatedError(f"{place}: {error}") from error


def each_located(place: object, items: Iterable[Item]) -> Iterator[Item]:
    """Like `located`, for the errors of a lazy producer but not those of its consumer."""
    with located(place):
        yield from items


def listed(values: Iterable[object], most: int = 12) -> str:
    """Quote values for a message, without letting a long list drown it."""
    quoted = [repr(value) for value in values]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def extra(module: str, purpose: str, package: str | None = None) -> Any:
    """Import a library that is installed only on request."""
    try:
        return import_module(module)
    except ImportError as error:
        raise LocatedError(f"{purpose} needs one more library. Run `pip install {package or module}`.") from error
