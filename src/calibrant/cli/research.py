"""Commands that show the steps of a fit on their own."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from calibrant import defaults
from calibrant.cli import options, say
from calibrant.errors import CalibrantError, located
from calibrant.files import refuse_overwrite

if TYPE_CHECKING:
    from calibrant.backends import Backend
    from calibrant.data.task import Task
    from calibrant.prompts.examples import Examples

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
    base_url: options.BaseUrl = None,
    ray: options.Ray = None,
    workers: options.Workers = None,
    plain: Annotated[bool, Option("--plain", help="Take the slow reference path.")] = False,
) -> None:
    """Write the model's raw score for every template, row and label."""
    from calibrant.backends import Runtime, open_backend
    from calibrant.backends.scoring import Scorer
    from calibrant.cluster import Cluster
    from calibrant.data.reading import read_table
    from calibrant.data.scores import NamedScores
    from calibrant.prompts.examples import read_labelled
    from calibrant.prompts.shots import draw_shots, hide_shots

    refuse_overwrite(out, data, task, shots_from)
    if out.suffix.lower() != ".npz" or out.is_dir():
        raise CalibrantError(f"{out}: scores are written as a .npz file. Give a name such as scores.npz.")
    if shots and not shots_from:
        raise CalibrantError(f"--shots {shots} needs rows to show. Name a labelled table with --shots-from.")
    runtime = Runtime(dtype, device, not no_cache, not plain, base_url=base_url)
    backend, examples, _ = _open(data, task, text, label, lambda: open_backend(model, runtime, max_length=max_length))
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
        scores = scorer.score_on(Cluster(ray, workers), rows) if ray else scorer.score(rows)
    NamedScores(scores, list(examples.task.labels), not scorer.has_bias).save(out, templates=examples.task.templates)
    echo(f"Wrote the scores of {len(rows):,} rows to {out}.", err=True)


def generate(
    data: Data,
    out: Annotated[Path, Option(metavar="TASK.yaml", help="Where to write the task file.")],
    task: options.TaskFile = None,
    model: options.Model = defaults.MODEL,
    count: Annotated[int, Option(min=1, metavar="N", help="How many templates, at most.")] = defaults.CANDIDATES,
    paraphrase: Annotated[bool, Option("--paraphrase", help="Also reword the templates with a model.")] = False,
    paraphraser: Annotated[str, Option(metavar="NAME", help="That model.")] = defaults.PARAPHRASER,
    search_words: Annotated[bool, Option("--search-words", help="Even for labels whose names are words.")] = False,
    seed: options.Seed = 0,
    text: options.Text = None,
    label: options.Label = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """Write a task file with many candidate templates and with label words."""
    from calibrant.backends import Runtime, open_backend
    from calibrant.backends.paraphrasing import ModelParaphraser
    from calibrant.backends.scoring import Scorer
    from calibrant.prompts.candidates import candidates
    from calibrant.selection.words import WordSearch, needs_words

    refuse_overwrite(out, data, task)
    runtime = Runtime(dtype, device, not no_cache)
    backend, examples, given = _open(data, task, text, label, lambda: open_backend(model, runtime))
    made = Scorer(backend, examples.task).task
    reword = ModelParaphraser(paraphraser, runtime, seed) if paraphrase else None
    with located(data):
        if search_words or needs_words(given, examples):
            made = made.replace(labels=WordSearch(backend, made, examples.rows, seed).worded().labels)
        made = made.replace(templates=candidates(made, backend.sees_ahead, count, reword))
    made.save(out)
    echo(f"Wrote {len(made.templates)} templates to {out}. Read and edit it, then rank them with `calibrant select`.")


def select(
    data: Data,
    by: Annotated[defaults.Criterion, Option(help="accuracy and nce need labels. For nce, lower is better.")],
    task: options.TaskFile = None,
    model: options.Model = defaults.MODEL,
    top: Annotated[int | None, Option(min=1, metavar="K", help="Show and keep only the best K.")] = None,
    out: Annotated[
        Path | None, Option(metavar="TASK.yaml", help=f"Write the task with the best ones ({defaults.TOP}, or --top).")
    ] = None,
    as_json: options.Json = False,
    seed: options.Seed = 0,
    text: options.Text = None,
    label: options.Label = None,
    max_length: options.MaxLength = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    base_url: options.BaseUrl = None,
) -> None:
    """Rank a task's templates, or generated ones, by a criterion."""
    from calibrant.backends import Runtime, open_backend
    from calibrant.prompts.candidates import to_choose_from
    from calibrant.prompts.rows import with_templates
    from calibrant.selection.ranking import rank

    if out:
        refuse_overwrite(out, data, task)
    runtime = Runtime(dtype, device, not no_cache, base_url=base_url)
    backend, examples, given = _open(data, task, text, label, lambda: open_backend(model, runtime, None, max_length))
    offered = to_choose_from(given, examples.task, backend.sees_ahead)
    with located(data):
        ranked = rank(backend, offered, examples.rows, by, top or defaults.TOP, seed)[:top]
    if out:
        with_templates(offered, [one.template for one in ranked[: top or defaults.TOP]]).save(out)
    echo(json.dumps([asdict(one) for one in ranked], indent=2) if as_json else say.ranking(ranked, by))


def _open(
    data: Path, task: Path | None, text: list[str] | None, label: str | None, opening: Callable[[], "Backend"]
) -> tuple["Backend", "Examples", "Task"]:
    """The files are read before the model is opened, which takes seconds. Gives the task as the user wrote it too."""
    from calibrant.data.reading import read_table
    from calibrant.data.task import as_task
    from calibrant.prompts.examples import read_examples

    given, table = as_task(task).with_columns(text, label), read_table(data)
    backend = opening()
    with located(data):
        return backend, read_examples(given, table, backend.sees_ahead, label_required=bool(label)), given
