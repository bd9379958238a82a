"""The commands that make a classifier and judge it."""

import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from calibrant import defaults
from calibrant.cli import options, say
from calibrant.errors import LocatedError, located
from calibrant.files import refuse_overwrite


def fit(
    train: Annotated[
        Path, Argument(metavar="TRAIN", help=f"Rows with labels; an empty label is fine. {options.TABLE}")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to save the classifier in.")],
    task: options.TaskFile = None,
    unlabeled: Annotated[Path | None, Option(metavar="FILE", help="More rows, without labels.")] = None,
    model: options.AnyModel = None,
    text: options.Text = None,
    label: options.Label = None,
    labels: Annotated[str | None, Option(metavar="A,B,...", help="The labels' names, if rows lack some.")] = None,
    method: Annotated[
        defaults.Method, Option(help="pet and ipet fine-tune the model, which takes minutes.")
    ] = "frozen",
    distill: Annotated[bool, Option("--distill", help="Train a quick student on the unlabelled rows.")] = False,
    embedder: Annotated[str, Option(metavar="NAME|auto|none", help="A sentence embedding model.")] = "auto",
    no_heads: Annotated[bool, Option("--no-heads", help="Only ask the model with the labels' words.")] = False,
    by: Annotated[defaults.Criterion | None, Option("--by", "--select-by", help="Choose among templates.")] = None,
    calibration: Annotated[defaults.Calibration, Option(metavar="METHOD", help="See docs/methods.md.")] = "bayesian",
    report: options.Report = None,
    top: Annotated[int, Option(min=1, metavar="K", help="How many templates --by keeps.")] = defaults.TOP,
    training: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Such as epochs=4 or lora_rank=8.")] = None,
    shots: options.Shots = 0,
    max_length: options.MaxLength = None,
    seed: options.Seed = 0,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    base_url: options.BaseUrl = None,
) -> None:
    """Fit a calibrated classifier on a table, and say how good it will be."""
    from calibrant.classifier import PromptClassifier, record
    from calibrant.data.columns import column
    from calibrant.data.reading import read_table
    from calibrant.data.task import as_task

    refuse_overwrite(out / record.FILE, train, task, unlabeled)
    refuse_overwrite(out, model, embedder)  # a model's folder, which must not change
    record.check_destination(out)
    options.check_report(report, train, task, unlabeled)
    if report and distill:
        raise LocatedError("A student has no out-of-sample rows to report on. Use `calibrant evaluate --report`.")
    classifier = PromptClassifier(
        model,
        as_task(task).with_columns(text, label),
        labels=[name.strip() for name in labels.split(",")] if labels else None,
        embedder=None if embedder == "none" else embedder,
        heads=not no_heads,
        distill=distill,
        method=method,
        calibration=calibration,
        select_by=by,
        top=top,
        training=dict(setting.partition("=")[::2] for setting in training or ()),
        shots=shots,
        max_length=max_length,
        seed=seed,
        dtype=dtype,
        device=device,
        cache=not no_cache,
        base_url=base_url,
    )
    table = read_table(train)
    with located(train):
        if label:
            column(table, label)  # a misspelt column must not pass for a table without labels
        classifier.fit(table, unlabeled=unlabeled)
    classifier.save(out)
    echo(say.fitted(classifier.record_))
    if report:
        classifier.report(report)
    following = [
        "calibrant",
        "predict",
        str(out),
        str(unlabeled or "NEW_ROWS.csv"),
        "--out",
        "predictions.csv",
        *(["--base-url", base_url] if base_url and not distill else []),
    ]
    echo(f"Saved in {out}. Next:\n  {shlex.join(following)}")


def evaluate(
    classifier: options.Classifier,
    test: Annotated[Path, Argument(metavar="TEST", help=f"Labelled rows that the fit has not seen. {options.TABLE}")],
    as_json: options.Json = False,
    report: options.Report = None,
    text: options.Text = None,
    label: options.Label = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    base_url: options.BaseUrl = None,
) -> None:
    """Measure a classifier's accuracy and calibration on labelled rows."""
    from calibrant.classifier import load
    from calibrant.data.reading import read_table

    options.check_report(report, test)
    loaded = load(classifier, dtype=dtype, device=device, cache=not no_cache, base_url=base_url)
    with located(test):
        summary = loaded.evaluate(read_table(test), text=text or (), label=label, report=report)
    echo(json.dumps(summary, indent=2) if as_json else say.evaluated(summary))


def suggest(
    classifier: options.Classifier,
    rows: Annotated[Path, Argument(metavar="UNLABELED", help=f"The rows to choose from. {options.TABLE}")],
    count: Annotated[int, Option("-n", min=1, metavar="N", help="How many rows.")] = 20,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write them as a table, instead of listing them.")] = None,
    as_json: options.Json = False,
    text: options.Text = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    base_url: options.BaseUrl = None,
) -> None:
    """List the rows that are most worth labelling next."""
    from calibrant.classifier import load, record
    from calibrant.data.reading import read_table
    from calibrant.data.writing import write_table
    from calibrant.prompts.rows import read_rows

    if out:
        refuse_overwrite(out, rows, classifier / record.FILE)
    loaded = load(classifier, dtype=dtype, device=device, cache=not no_cache, base_url=base_url)
    with located(rows):
        table = read_table(rows)
        chosen = loaded.suggest(table, count, text or ())
    if out:
        echo(f"Wrote {write_table(out, [chosen]):,} rows to {out}.", err=True)
    if as_json:
        echo(json.dumps(chosen.to_dicts(), indent=2, default=str))
    elif not out:
        texts = read_rows(loaded.task_.with_columns(text, None), table[chosen["row"] - 1])
        echo(say.suggested(chosen.select("row", "prediction", "confidence").rows(), texts))
    echo("These are hard rows, so a fit with them will understate its accuracy. Evaluate it on random ones.", err=True)
