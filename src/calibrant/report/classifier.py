"""The report on a classifier's probabilities for labelled rows."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from calibrant.data.task import Task
from calibrant.metrics import measure, summarize
from calibrant.metrics.outcomes import Outcomes
from calibrant.report.page import STYLE, Section, Table, new_figure, write_page

DOUBTFUL_ROWS = 20
MOST_LABELS_DRAWN = 20


def classifier_report(
    path: Path,
    title: str,
    classes: Sequence[str],
    labels: np.ndarray,
    log_probabilities: np.ndarray,
    *,
    before: np.ndarray | None = None,
    texts: Sequence[str] | None = None,
    task: Task | None = None,
    notes: Sequence[str] = (),
) -> None:
    """`before` holds the log-probabilities before calibration. Rows without a label are passed over."""
    outcomes = Outcomes.of(labels, log_probabilities, log=True)
    curves = {"calibrated": outcomes}
    findings = _findings(summarize(labels, log_probabilities, np.isfinite(log_probabilities)), outcomes, classes)
    if before is not None:
        curves["raw"] = Outcomes.of(labels, before, log=True)
        if (nce := measure(labels, before)["nce"]) is not None:
            findings.insert(
                1, f"Before calibration, {curves['raw'].accuracy():.1%} were right and the NCE was {nce:.3f}."
            )
    shown = [texts[index][:400] if texts else f"row {index + 1}" for index in np.flatnonzero(labels >= 0).tolist()]
    doubtful = [
        (shown[i], classes[outcomes.labels[i]], classes[outcomes.predictions[i]], f"{outcomes.confidences[i]:.0%}")
        for i in np.argsort(outcomes.confidences, kind="stable")[:DOUBTFUL_ROWS]
    ]
    with matplotlib.rc_context(STYLE):
        sections = [
            Section(
                "Reliability",
                "How often rows of about equal confidence were right. Points below the diagonal are overconfident.",
                _reliability(curves),
            ),
            Section(
                "Error against coverage",
                "The share of mistakes if only the most confident rows are kept, and the rest are checked by a person.",
                _coverage(curves),
            ),
            _confusion(outcomes, classes),
            Section("Most doubtful rows", "", table=Table(("Row", "Label", "Prediction", "Confidence"), doubtful)),
        ]
    if task:
        words = "; ".join(f"{name}: {', '.join(own)}" for name, own in task.labels.items())
        sections.append(
            Section("Prompts", f"Label words. {words}", table=Table(["Template"], [[t] for t in task.templates]))
        )
    write_page(path, title, [*findings, *notes], sections)


def _findings(summary: dict[str, Any], outcomes: Outcomes, classes: Sequence[str]) -> list[str]:
    low, high = summary["intervals"]["accuracy"]
    findings = [
        f"{summary['accuracy']:.1%} of {summary['rows']:,} rows are right (90% interval: {low:.1%} to {high:.1%}), "
        f"at a mean confidence of {outcomes.confidences.mean():.1%}."
    ]
    if summary["nce"] is not None:
        low, high = summary["intervals"]["nce"]
        findings.append(
            f"The NCE is {summary['nce']:.3f} ({low:.3f} to {high:.3f}). 0 is perfect, and 1 is no better than always "
            "giving the label frequencies."
        )
    wrong = (outcomes.predictions != outcomes.labels)[np.argsort(outcomes.confidences, kind="stable")]
    if wrong.any():
        fifth = -(-len(wrong) // 5)
        findings.append(
            f"The {fifth:,} least confident rows hold {wrong[:fifth].sum():,} of the {wrong.sum():,} mistakes."
        )
        ((truth, said), count), *_ = _mistakes(outcomes)
        findings.append(
            f"The commonest mistake is taking {classes[truth]!r} for {classes[said]!r} ({count:,} of them)."
        )
    return findings + summary["notes"]


def _mistakes(outcomes: Outcomes) -> list[tuple[tuple[int, int], int]]:
    pairs = zip(outcomes.labels.tolist(), outcomes.predictions.tolist(), strict=True)
    return Counter(pair for pair in pairs if pair[0] != pair[1]).most_common(MOST_LABELS_DRAWN)


def _axes(x: str, y: str) -> tuple[Figure, Any]:
    figure = new_figure(5.6, 3.8)
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def _reliability(curves: dict[str, Outcomes]) -> Figure:
    figure, axes = _axes("Confidence", "Right")
    for name, outcomes in curves.items():
        bins = np.array_split(np.argsort(outcomes.confidences), np.clip(len(outcomes.labels) // 10, 1, 15))
        right = outcomes.predictions == outcomes.labels
        axes.plot(
            [outcomes.confidences[own].mean() for own in bins], [right[own].mean() for own in bins], "o-", label=name
        )
    axes.axline((1, 1), slope=1, color="grey", linestyle=":", label="perfect")
    axes.legend(frameon=False)
    return figure


def _coverage(curves: dict[str, Outcomes]) -> Figure:
    figure, axes = _axes("Rows kept", "Wrong among them")
    for name, outcomes in curves.items():
        wrong = (outcomes.predictions != outcomes.labels)[np.argsort(-outcomes.confidences, kind="stable")]
        kept = np.arange(1, len(wrong) + 1)
        steady = kept > len(wrong) / 20  # one early mistake would set the scale
        axes.plot(kept[steady] / len(wrong), (np.cumsum(wrong) / kept)[steady], label=name)
    axes.set(xlim=(0, 1), ylim=(0, None))
    axes.legend(frameon=False)
    return figure


def _confusion(outcomes: Outcomes, classes: Sequence[str]) -> Section:
    count = len(classes)
    if count > MOST_LABELS_DRAWN:
        rows = [(classes[truth], classes[said], rows) for (truth, said), rows in _mistakes(outcomes)]
        return Section("Confusion", "The commonest mistakes.", table=Table(("Label", "Prediction", "Rows"), rows))
    matrix = np.bincount(outcomes.labels * count + outcomes.predictions, minlength=count**2).reshape(count, count)
    figure = new_figure(3 + 0.45 * count, 2.2 + 0.45 * count)
    axes = figure.add_subplot(xlabel="Prediction", ylabel="Label")
    axes.pcolormesh(np.arange(count), np.arange(count), matrix, cmap="Blues", vmin=0)
    axes.invert_yaxis()
    names = ["".join(filter(str.isprintable, name))[:24] for name in classes]
    axes.set_xticks(range(count), names, rotation=35, ha="right")
    axes.set_yticks(range(count), names)
    for (truth, said), cell in np.ndenumerate(matrix):
        axes.text(
            said, truth, str(cell), ha="center", va="center", color="white" if cell > matrix.max() / 2 else "black"
        )
    return Section("Confusion", "The number of rows with each label and prediction.", figure)
