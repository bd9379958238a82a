"""The command that labels a table, and decides what to do with each row."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from calibrant.cli import options
from calibrant.errors import each_located
from calibrant.files import refuse_overwrite

_ROWS_AT_ONCE = 2048


def predict(
    classifier: options.Classifier,
    rows: Annotated[Path, Argument(metavar="INPUT", help=f"The rows to label. {options.TABLE}")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write them. The extension sets the format.")],
    text: options.Text = None,
    max_error: Annotated[float | None, Option(metavar="RATE", help="Flag rows for review, to err no more.")] = None,
    coverage: Annotated[float | None, Option(metavar="RATE", help="Add sets that hold the label so often.")] = None,
    checked: Annotated[Path | None, Option(metavar="FILE", help="A random labelled sample, for guarantees.")] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="The label column of --checked.")] = None,
    priors: Annotated[str | None, Option(metavar="A=0.9,B=0.1|estimate", help="How common the labels are.")] = None,
    costs: Annotated[Path | None, Option(metavar="FILE", help="A table of true labels by decisions.")] = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    base_url: options.BaseUrl = None,
    ray: options.Ray = None,
    workers: options.Workers = None,
) -> None:
    """Write every row with its prediction, its confidence and each label's probability."""
    from calibrant.classifier import load, record
    from calibrant.classifier.deciding import Deciding
    from calibrant.cluster import Cluster
    from calibrant.data.reading import iter_table, read_table
    from calibrant.data.writing import write_table

    refuse_overwrite(out, rows, checked, costs, classifier / record.FILE)
    shares = dict(part.rpartition("=")[::2] for part in priors.split(",")) if priors and "=" in priors else priors
    by_truth = None
    if costs:
        table = read_table(costs)
        by_truth = {row[0]: dict(zip(table.columns[1:], row[1:], strict=True)) for row in table.iter_rows()}
    deciding = Deciding(max_error, coverage, read_table(checked) if checked else None, shares, by_truth)
    loaded = load(classifier, dtype=dtype, device=device, cache=not no_cache, base_url=base_url)
    predicted = loaded.predict_tables(
        lambda: iter_table(rows, _ROWS_AT_ONCE),
        text=text or (),
        label=label,
        deciding=deciding,
        cluster=Cluster(ray, workers) if ray else None,
    )
    echo(f"Wrote {write_table(out, each_located(rows, predicted)):,} rows to {out}.", err=True)
