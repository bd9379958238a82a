"""Commands that show the steps of a fit on their own."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from calibrant import defaults
from calibrant.cli import options
from calibrant.errors import CalibrantError, located
from calibrant.files import refuse_overwrite

Data = Annotated[Path, Argument(metavar="DATA", help="A table. Labels are optional.")]


def score(
    data: Data,
    out: Annotated[Path, Option(metavar="SCORES.npz", help="Where to write the scores.")],
    task: options.TaskFile = None,
    model: options.Model = defaults.MODEL,
    shots: options.Shots = 0,
    shots_from: Annotated[Path | None, Option(metavar="FILE", help="Labelled rows to draw the shots from.")] = None,
    seed: options.Seed = 0,
    text: options.Text = None,
    label: options.Label = None,
    max_length: options.MaxLength = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    plain: Annotated[bool, Option("--plain", help="Take the slow reference path.")] = False,
) -> None:
    """Write the model's raw score for every template, row and label."""
    from calibrant.backends import Runtime, open_backend
    from calibrant.backends.scoring import Scorer
    from calibrant.data.reading import read_table
    from calibrant.data.task import as_task
    from calibrant.prompts.examples import read_examples, read_labelled
    from calibrant.prompts.shots import draw_shots, hide_shots

    refuse_overwrite(out, data, task, shots_from)
    if out.suffix.lower() != ".npz" or out.is_dir():
        raise CalibrantError(f"{out}: scores are written as a .npz file. Give a name such as scores.npz.")
    if shots and not shots_from:
        raise CalibrantError(f"--shots {shots} needs rows to show. Name a labelled table with --shots-from.")
    given, table = as_task(task).with_columns(text, label), read_table(data)
    backend = open_backend(model, Runtime(dtype, device, not no_cache, not plain), max_length=max_length)
    with located(data):
        examples = read_examples(given, table, backend.sees_ahead, label_required=bool(label))
    drawn = []
    if shots_from:
        with located(shots_from):
            drawn = draw_shots(read_labelled(examples.task, read_table(shots_from), examples.classes), shots, seed)
    rows = hide_shots(examples.rows, drawn)
    if hidden := sum(before.label != after.label for before, after in zip(examples.rows, rows, strict=True)):
        echo(f"{hidden} row(s) are also shots, so their labels are written as -1.", err=True)
    with located(task or data):
        scorer = Scorer(backend, examples.task, drawn)
    with located(data):
        scores = scorer.score(rows)
    scores.save(out, examples.classes, examples.task.templates)
    echo(f"Wrote the scores of {len(rows):,} rows to {out}.", err=True)
