"""The command that runs a study."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from calibrant.cli import options


def study(
    design: Annotated[Path, Argument(metavar="STUDY.yaml", help="Models, data sets, shots, seeds and methods.")],
    out: Annotated[Path, Option(metavar="DIR", help="For scores, results and the report. A rerun resumes.")],
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
    base_url: options.BaseUrl = None,
    ray: options.Ray = None,
    workers: options.Workers = None,
) -> None:
    """Measure how formats, shots and calibration change a model's probabilities."""
    from calibrant.study import run_study

    results = run_study(
        design, out, dtype=dtype, device=device, cache=not no_cache, base_url=base_url, ray=ray, workers=workers
    )
    echo(f"Wrote {results.height:,} results to {out / 'results.csv'}. Open {out / 'report.html'}.")
