"""What a study found, in sentences and tables: the paper's four claims, and its question about calibration alone."""

from collections.abc import Iterator
from itertools import combinations, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from calibrant.study.losses import Panel, bounds, is_clear, stated


def findings(panel: Panel) -> Iterator[str]:
    raw, calibrated = panel.raw.mean(2), panel.calibrated.mean(2)  # formats x shots x samples
    form, shots = np.unravel_index(calibrated[..., 0].argmin(), calibrated.shape[:2])
    yield (
        f"The best is format {panel.formats[form]} with {panel.shots[shots]} shot(s): "
        f"NCE {raw[form, shots, 0]:.3f} raw, and {stated(calibrated[form, shots])} calibrated."
    )
    if panel.shots[-1]:
        loss = (raw - calibrated)[:, -1].mean(0)
        verdict = "Shots alone do not calibrate" if bounds(loss)[0] > 0 else "Calibration adds nothing clear to shots"
        yield f"{verdict}: with {panel.shots[-1]} shot(s), calibration lowers NCE by {stated(loss)}."
    for what, before, after in spreads(panel):
        verb = (
            "does not clearly change"
            if not is_clear(before - after)
            else "shrinks"
            if before[0] > after[0]
            else "widens"
        )
        yield (
            f"Calibration {verb} the spread between {what}: their standard deviation goes from {before[0]:.3f} to "
            f"{after[0]:.3f}, a fall of {stated(before - after)}."
        )
    if len(panel.shots) > 1:
        steps = list(zip(pairwise(panel.shots), np.diff(calibrated.mean(0), axis=0), strict=True))
        (fewer, more), change = max(steps, key=lambda step: step[1][0])
        verdict = (
            "Each step to more shots helps"
            if bounds(change)[1] < 0
            else "More shots are not shown to be steadily better"
        )
        verdict = "More shots are not steadily better" if bounds(change)[0] > 0 else verdict
        yield f"{verdict}: the worst step, from {fewer} to {more}, changes the calibrated NCE by {stated(change)}."
    if len(panel.formats) > 1:
        gaps = []  # at each number of shots, from the best other format to the one that is worst raw
        for worst, own in zip(raw[..., 0].argmax(0), calibrated.swapaxes(0, 1), strict=True):
            gaps.append(own[worst] - min(np.delete(own, worst, 0), key=itemgetter(0)))
        yield (
            f"The worst raw format is the best calibrated at {sum(gap[0] < 0 for gap in gaps)} of {len(gaps)} shot "
            f"counts. At best, its calibrated NCE less the best other's is {stated(min(gaps, key=itemgetter(0)))}."
        )


def spreads(panel: Panel) -> Iterator[tuple[Any, ...]]:
    """The mean standard deviation of NCE between formats, and between seeds, before and after calibration."""
    both = np.array([panel.raw, panel.calibrated])
    if len(panel.formats) > 1:
        yield "formats", *both.mean(3).std(1, ddof=1).mean(1)
    if panel.raw.shape[2] > 1 and panel.shots[-1]:
        yield "seeds", *both[:, :, np.array(panel.shots) > 0].std(3, ddof=1).mean((1, 2))


def ranks(panel: Panel) -> Iterator[tuple[object, ...]]:
    for index, shots in enumerate(panel.shots):
        orders = (np.argsort(nce[:, index, :, 0].mean(1)) for nce in (panel.raw, panel.calibrated))
        yield panel.title, shots, *(", ".join(panel.formats[form] for form in order) for order in orders)


def changes(panel: Panel) -> Iterator[tuple[object, ...]]:
    """Each change of format, and each step to more shots, with what it moved."""
    raw, calibrated = panel.raw.mean(2), panel.calibrated.mean(2)
    names, shots = panel.formats, panel.shots
    pairs = [
        (f"format {names[a]} to {names[b]}, at {shots[k]} shots", (a, k), (b, k))
        for k in range(len(shots))
        for a, b in combinations(range(len(names)), 2)
    ] + [
        (f"{shots[k]} to {shots[k + 1]} shots, in format {names[f]}", (f, k), (f, k + 1))
        for f in range(len(names))
        for k in range(len(shots) - 1)
    ]
    for name, old, new in pairs:
        discrimination = calibrated[new] - calibrated[old]
        calibration = raw[new] - raw[old] - discrimination
        moved = ["neither", "discrimination only", "calibration only", "both"][
            is_clear(discrimination) + 2 * is_clear(calibration)
        ]
        yield panel.title, name, stated(discrimination), stated(calibration), moved
