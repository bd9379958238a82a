"""The commands of the main job: fit, predict, evaluate, and the demo that runs all three."""

import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from calibrant import defaults
from calibrant.cli import options, say
from calibrant.errors import each_located, located
from calibrant.files import refuse_overwrite

_TABLE = "CSV, TSV, JSON Lines (also .gz), Parquet or Excel."
_ROWS_AT_ONCE = 2000


def fit(
    train: Annotated[Path, Argument(metavar="TRAIN", help=f"Rows with labels; an empty label is fine. {_TABLE}")],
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
    classifier = PromptClassifier(
        model,
        as_task(task).with_columns(text, label),
        labels=[name.strip() for name in labels.split(",")] if labels else None,
        method=method,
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
    following = [
        "calibrant",
        "predict",
        str(out),
        str(unlabeled or "NEW_ROWS.csv"),
        "--out",
        "predictions.csv",
    ]
    echo(f"Saved in {out}. Next:\n  {shlex.join(following)}")


def predict(
    classifier: options.Classifier,
    rows: Annotated[Path, Argument(metavar="INPUT", help=f"The rows to label. {_TABLE}")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write them. The extension sets the format.")],
    text: options.Text = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="Has no effect: labels are copied, not read.")] = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """Write every row with its prediction, its confidence and each label's probability."""
    from calibrant.classifier import load, record
    from calibrant.data.reading import iter_table
    from calibrant.data.writing import write_table

    refuse_overwrite(out, rows, classifier / record.FILE)
    loaded = load(classifier, dtype=dtype, device=device, cache=not no_cache)
    predicted = loaded.predict_tables(lambda: iter_table(rows, _ROWS_AT_ONCE), text or ())
    echo(f"Wrote {write_table(out, each_located(rows, predicted)):,} rows to {out}.", err=True)


def evaluate(
    classifier: options.Classifier,
    test: Annotated[Path, Argument(metavar="TEST", help=f"Labelled rows that the fit has not seen. {_TABLE}")],
    as_json: options.Json = False,
    text: options.Text = None,
    label: options.Label = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """Measure a classifier's accuracy and calibration on labelled rows."""
    from calibrant.classifier import load
    from calibrant.data.reading import read_table

    loaded = load(classifier, dtype=dtype, device=device, cache=not no_cache)
    with located(test):
        summary = loaded.evaluate(read_table(test), text=text or (), label=label)
    echo(json.dumps(summary, indent=2) if as_json else say.evaluated(summary))


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to work in.")] = Path("calibrant-demo"),
    model: options.Model = defaults.MODEL,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """Run fit, predict and evaluate on a small example of model-written support tickets."""
    from calibrant.example import copy_example

    train, test = copy_example(out)
    saved, predictions = out / "tickets-classifier", out / "tickets-predictions.csv"
    echo("The example's tickets and their labels were written by a language model.")

    def show(*words: object) -> None:
        echo(f"\n$ calibrant {shlex.join(map(str, words))}")

    show("fit", train, "--out", saved, *([] if model == defaults.MODEL else ["--model", model]))
    fit(train, saved, model=model, dtype=dtype, device=device, no_cache=no_cache)
    show("predict", saved, test, "--out", predictions)
    predict(saved, test, predictions, dtype=dtype, device=device, no_cache=no_cache)
    show("evaluate", saved, test)
    evaluate(saved, test, dtype=dtype, device=device, no_cache=no_cache)
