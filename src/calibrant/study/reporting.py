"""A study's report: its findings, the paper's Figure 1, and the tables behind them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from calibrant.report.page import STYLE, Section, Table, new_figure, write_page
from calibrant.study.findings import changes, findings, ranks, spreads
from calibrant.study.losses import Losses, Panel, panels


def study_report(path: Path, losses: Sequence[Losses], results: pl.DataFrame, method: str) -> None:
    """`method` is the calibration that the figures and findings show. The last table has all of them."""
    shown = panels(losses, method)
    means = results.group_by("model", "dataset", "method", maintain_order=True).agg(
        pl.col("nce", "accuracy", "ece").mean().round(3)
    )
    spread = [(p.title, what, f"{old[0]:.3f}", f"{new[0]:.3f}") for p in shown for what, old, new in spreads(p)]
    moved = sorted((row for panel in shown for row in changes(panel)), key=lambda row: row[-1] != "calibration only")
    with matplotlib.rc_context(STYLE):
        sections = [
            Section(
                "NCE by shots and format",
                f"Solid bars are raw, and striped ones calibrated ({method}). Error bars are the standard deviation "
                "over seeds. Lower is better, and 1 is no better than the label frequencies.",
                _bars(shown),
            ),
            Section(
                "Discrimination and calibration loss",
                "The raw NCE is the NCE that remains after calibration, which measures discrimination, plus the "
                "calibration loss in grey.",
                _stacks(shown),
            ),
        ]
    sections += [
        Section("Spread", "Standard deviations of NCE.", table=Table(("", "Between", "Raw", "Calibrated"), spread)),
        Section(
            "Ranks",
            "The formats, best first.",
            table=Table(("", "Shots", "Raw", "Calibrated"), [row for panel in shown for row in ranks(panel)]),
        ),
        Section(
            "What each prompt change moved",
            "Changes in NCE. A part counts as moved where its interval excludes 0, so among many changes a few will "
            "by chance, and few test rows can hide a real one.",
            table=Table(("", "Change", "Discrimination", "Calibration loss", "Moved"), moved),
        ),
        Section("Methods", "Means over formats, shots and seeds.", table=Table(means.columns, means.rows())),
    ]
    sentences = [f"{panel.title}: {sentence}" for panel in shown for sentence in findings(panel)]
    only = sum(row[-1] == "calibration only" for row in moved)
    sentences += [f"{only} of {len(moved)} prompt changes moved only the calibration."] if moved else []
    sentences.append("Brackets hold 90% intervals from a paired bootstrap of the test rows, for these shots and fits.")
    write_page(path, "Format, shots and calibration", sentences, sections)


def _grid(shown: Sequence[Panel]) -> tuple[Figure, Iterator[tuple[Any, Panel]]]:
    columns = min(len(shown), 2)
    rows = -(-len(shown) // columns)
    figure = new_figure(4 + 3.5 * columns, 3.6 * rows)
    every = [figure.add_subplot(rows, columns, index + 1) for index in range(len(shown))]
    for axes, panel in zip(every, shown, strict=True):
        axes.set(title=panel.title, xlabel="Shots", ylabel="NCE")
        axes.set_xticks(range(len(panel.shots)), map(str, panel.shots))
        axes.axhline(1, color="grey", linestyle=":", linewidth=1)
        keys = [Patch(color=f"C{index}", label=name) for index, name in enumerate(panel.formats)]
        axes.legend(handles=keys, title="Format", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure, zip(every, shown, strict=True)


def _places(panel: Panel, form: int) -> tuple[np.ndarray, float]:
    width = 0.84 / len(panel.formats)
    return np.arange(len(panel.shots)) - 0.42 + (form + 0.5) * width, width


def _bars(shown: Sequence[Panel]) -> Figure:
    figure, grid = _grid(shown)
    for axes, panel in grid:
        for form in range(len(panel.formats)):
            places, width = _places(panel, form)
            for side, nce, look in ((-1, panel.raw, {}), (1, panel.calibrated, {"hatch": "////", "alpha": 0.6})):
                seeds = nce[form, :, :, 0]
                spread = seeds.std(1, ddof=1) if seeds.shape[1] > 1 else None
                where = places + side * width / 4
                axes.bar(where, seeds.mean(1), width / 2, yerr=spread, color=f"C{form}", edgecolor="white", **look)
    return figure


def _stacks(shown: Sequence[Panel]) -> Figure:
    figure, grid = _grid(shown)
    for axes, panel in grid:
        for form in range(len(panel.formats)):
            places, width = _places(panel, form)
            raw, calibrated = (nce[form, :, :, 0].mean(1) for nce in (panel.raw, panel.calibrated))
            axes.bar(places, calibrated, width, color=f"C{form}", edgecolor="white")
            axes.bar(places, raw - calibrated, width, calibrated, color="grey", alpha=0.5, edgecolor="white")
    return figure
