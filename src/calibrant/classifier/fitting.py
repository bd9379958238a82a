"""The default recipe: score the rows under every template, then combine and calibrate the templates in one fit."""

from collections.abc import Sequence

import numpy as np

from calibrant.backends.scoring import Scorer
from calibrant.calibration import BayesianCalibrator, Calibrator, Estimate, estimate
from calibrant.calibration.bayesian import ENOUGH_ROWS
from calibrant.errors import listed
from calibrant.prompts.rows import Row
from calibrant.prompts.template import parse

UNLABELLED_ROWS = 256  # enough to find a prompt's mean scores


def sample(rows: Sequence[Row], count: int, seed: int) -> list[Row]:
    return [rows[index] for index in sorted(np.random.default_rng(seed).permutation(len(rows))[:count])]


def calibrate(scorer: Scorer, rows: Sequence[Row], seed: int) -> tuple[Calibrator, Estimate | None]:
    """A calibrator for the scorer, and what to expect of the two on new rows."""
    used = [row for row in rows if row.label >= 0]
    if len(used) < ENOUGH_ROWS:  # with more, the calibrator has no use for unlabelled rows
        used += sample([row for row in rows if row.label < 0], UNLABELLED_ROWS, seed)
    scores = scorer.score(used)
    # Where options are scored by their own text, their positions mean nothing.
    task = scorer.task
    calibrator = BayesianCalibrator(bias=not task.options or any(parse(text).lists_options for text in task.templates))
    groups = [row.fingerprint for row in used]
    expected = estimate(calibrator, scores.logits, scores.labels, scores.valid, groups, seed)
    return calibrator.fit(scores.logits, scores.labels, scores.valid), expected


def assumptions(rows: Sequence[Row], classes: Sequence[object], expected: Estimate | None) -> list[str]:
    """What the user should know about a fit on these rows."""
    seen = {row.label for row in rows} - {-1}
    if not seen:
        return [
            "No row has a label. It was assumed that the labels' names say what they mean, and that all labels are "
            "about equally common. The confidence is unchecked: label 8 rows or so per label to calibrate it."
        ]
    notes = []
    if not rows[0].options and (unseen := [name for index, name in enumerate(classes) if index not in seen]):
        notes.append(f"No row has the label {listed(unseen)}. Only its word speaks for it.")
    if expected and expected.useless:
        notes.append(
            "The prompts are useless on these rows: they do no better than the label frequencies. "
            "Give the labels telling words or write templates in a task file, or try another model."
        )
    return notes
