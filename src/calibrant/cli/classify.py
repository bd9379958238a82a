"""The commands that make a classifier and judge it."""

import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from calibrant import defaults
from calibrant.cli import options, say
from calibrant.errors import located
from calibrant.files import refuse_overwrite


def fit(
    train: Annotated[
        Path, Argument(metavar="TRAIN", help=f"Rows with labels; an empty label is fine. {options.TABLE}")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to save the classifier in.")],
    task: options.TaskFile = None,
    unlabeled: Annotated[Path | None, Option(metavar="FILE", help="More rows, without labels.")] = None,
    model: options.Model = defaults.MODEL,
    text: options.Text = None,
    label: options.Label = None,
    labels: Annotated[str | None, Option(metavar="A,B,...", help="The labels' names, if rows lack some.")] = None,
    method: Annotated[
        defaults.Method, Option(help="pet and ipet fine-tune the model, which takes minutes.")
    ] = "frozen",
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
) -> None:
    """Fit a calibrated classifier on a table, and say how good it will be."""
    from calibrant.classifier import PromptClassifier, record
    from calibrant.data.columns import column
    from calibrant.data.reading import read_table
    from calibrant.data.task import as_task

    refuse_overwrite(out / record.FILE, train, task, unlabeled)
    record.check_destination(out)
    options.check_report(report, train, task, unlabeled)
    classifier = PromptClassifier(
        model,
        as_task(task).with_columns(text, label),
        labels=[name.strip() for name in labels.split(",")] if labels else None,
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
) -> None:
    """Measure a classifier's accuracy and calibration on labelled rows."""
    from calibrant.classifier import load
    from calibrant.data.reading import read_table

    options.check_report(report, test)
    loaded = load(classifier, dtype=dtype, device=device, cache=not no_cache)
    with located(test):
        summary = loaded.evaluate(read_table(test), text=text or (), label=label, report=report)
    echo(json.dumps(summary, indent=2) if as_json else say.evaluated(summary))
