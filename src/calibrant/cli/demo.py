"""The command that shows the main job."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from calibrant.cli import options
from calibrant.cli.classify import evaluate, fit
from calibrant.cli.predict import predict


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to work in.")] = Path("calibrant-demo"),
    model: options.AnyModel = None,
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

    show("fit", train, "--out", saved, *(["--model", model] if model else []))
    fit(train, saved, model=model, dtype=dtype, device=device, no_cache=no_cache)
    show("predict", saved, test, "--out", predictions)
    predict(saved, test, predictions, dtype=dtype, device=device, no_cache=no_cache)
    show("evaluate", saved, test)
    evaluate(saved, test, dtype=dtype, device=device, no_cache=no_cache)
