"""Messages and progress bars. Both go to standard error, so that standard output holds results alone."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

log = logging.getLogger("calibrant")
console = Console(stderr=True)

SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(what: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. A terminal gets a bar, and a log gets a line now and then."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    drawn = console.is_terminal or console.is_jupyter
    started = logged = time.monotonic()
    done = 0.0
    with Progress(*columns, console=console, transient=True, disable=not drawn, redirect_stdout=False) as bar:
        task = bar.add_task(what, total=total)

        def advance(amount: float) -> None:
            nonlocal done, logged
            done += amount
            bar.advance(task, amount)
            now = time.monotonic()
            if not drawn and total and 0 < done < total and now - logged > SECONDS_BETWEEN_LINES:
                left = timedelta(seconds=round((now - started) * (total - done) / done))
                log.info("%s: %.0f%%, %s left", what, 100 * done / total, left)
                logged = now

        yield advance
