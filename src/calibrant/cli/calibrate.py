"""The command for scores made elsewhere. It needs no model."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, echo

from calibrant import defaults
from calibrant.cli import options, say
from calibrant.errors import CalibrantError, LocatedError, located
from calibrant.files import refuse_overwrite


def calibrate(
    scores: Annotated[
        Path,
        Argument(metavar="SCORES", help="A .npz file, a table of scores, or a sample log of lm-evaluation-harness."),
    ],
    method: Annotated[defaults.Calibrator, Option()] = "bayesian",
    folds: Annotated[int | None, Option(min=2, metavar="K", help="Of the cross-validation. [default: 5]")] = None,
    test: Annotated[Path | None, Option(metavar="SCORES", help="Fit on SCORES, and judge or label these.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE.json", help="Keep the calibrator.")] = None,
    apply: Annotated[Path | None, Option(metavar="FILE.json", help="Use a saved calibrator; fit nothing.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the calibrated probabilities as a table.")] = None,
    kind: Annotated[Literal["logits", "probabilities"] | None, Option(help="Where the values do not show it.")] = None,
    label: options.Label = None,
    seed: options.Seed = 0,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Judge scores from any model, and calibrate them."""
    import numpy as np
    import polars as pl

    from calibrant.data.imported import read_scores
    from calibrant.data.predictions import with_predictions
    from calibrant.data.writing import write_table
    from calibrant.metrics import measure
    from calibrant.recalibration import NamedCalibrator, cross_validated, raw

    if sum(option is not None for option in (folds, test, apply)) > 1:
        raise LocatedError("--folds, --test and --apply each say how to judge the scores. Give one of them.")
    for output in filter(None, (save, out)):
        refuse_overwrite(output, scores, test, apply)
    options.check_report(report, scores, test, apply)
    given = read_scores(scores, label, kind)
    with located(scores):
        fitted = NamedCalibrator.load(apply) if apply else NamedCalibrator.fit(given, method)
    judged = read_scores(test, label, kind) if test else given
    with located(test or scores):
        rows = fitted.aligned(judged)
        has_labels = bool((rows.labels >= 0).any())
        if not (has_labels or save or out) or (report and not has_labels):
            raise CalibrantError(
                "no row has a label to judge by. Name the column with --label, or use --out or --save."
            )
        if test or apply or not has_labels:
            after = fitted.calibrator.predict_log_proba(rows.logits, rows.valid)
        else:
            after = cross_validated(given, method, folds or 5, seed)
        before = raw(rows)
    classes = fitted.classes if len(fitted.classes) == after.shape[1] else judged.classes
    if save:
        fitted.save(save)
    if out:
        table = pl.DataFrame({"row": np.arange(len(after)) + 1}) if judged.table is None else judged.table
        write_table(out, [with_predictions(table, np.exp(after), classes)])
    if report:
        from calibrant.report import classifier_report

        classifier_report(report, f"Calibration of {scores.name}", classes, rows.labels, after, before=before)
    result: dict[str, Any] = {
        "method": fitted.calibrator.method if apply else method,
        "rows": int((rows.labels >= 0).sum()),
    }
    result["judged"] = "held out" if test or apply else f"cross-validated in {folds or 5} folds"
    for name, log_probabilities in (("raw", before), ("calibrated", after)):
        result[name] = measure(rows.labels, log_probabilities) if has_labels else None
    echo(json.dumps(result, indent=2) if as_json else say.calibrated(result))
