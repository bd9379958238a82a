"""The `calibrant` command. Each command imports its work when it runs, so that help is instant."""

import atexit
import gc
import io
import logging
import signal
import sys

import typer

from calibrant.cli import calibrate, classify, demo, maintain, predict, research, study
from calibrant.errors import CalibrantError

app = typer.Typer(
    help="Turn a language model and a handful of labelled rows into a classifier whose probabilities can be trusted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    classify.fit,
    predict.predict,
    classify.evaluate,
    classify.suggest,
    research.score,
    research.generate,
    research.select,
    calibrate.calibrate,
    study.study,
    maintain.cache,
):
    app.command()(command)


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        typer.echo(record.getMessage(), err=True)


def main(arguments: list[str] | None = None) -> None:
    # Importing torch and transformers makes a million lasting objects. Searching those for garbage takes seconds.
    gc.set_threshold(100_000, 50)
    atexit.register(gc.freeze)
    log, handler = logging.getLogger("calibrant"), _ToStandardError()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack the labels' letters, as on Windows
        sys.stdout.reconfigure(errors="backslashreplace")
    # Stopping as Ctrl-C does keeps the finished scores, and removes any unfinished file.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="calibrant")
    except CalibrantError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except OSError as error:  # such as a library's temporary file on a full disk
        typer.echo(f"Error: A file cannot be written or read ({error}). Check space and permissions.", err=True)
        sys.exit(2)
    finally:
        log.removeHandler(handler)
        signal.signal(signal.SIGTERM, earlier)
