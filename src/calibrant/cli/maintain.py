"""Commands that look after what Calibrant keeps on this machine."""

from typing import Annotated

from typer import Option, echo


def cache(clear: Annotated[bool, Option("--clear", help="Delete everything in it.")] = False) -> None:
    """Show where the score cache is and its size, or clear it."""
    from calibrant.backends.cache import Cache

    scores = Cache()
    if clear:
        scores.clear()
    echo(f"{scores.path.parent}: {scores.size() / 1e6:,.1f} MB")
