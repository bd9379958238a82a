"""Drawing few-shot examples, and keeping their own scores out of anything that is fitted or judged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.prompts.rows import Row
from calibrant.prompts.sampling import interleaved


def draw_shots(pool: Sequence[Row], count: int, seed: int) -> list[Row]:
    """Labelled rows in random order, with the labels as even as the pool allows."""
    labelled = [row for row in pool if row.label >= 0]
    if not 0 <= count <= len(labelled):
        raise CalibrantError(
            f"{count} shots were asked for, and there are {len(labelled)} labelled rows to draw them from. "
            f"Ask for 0 to {len(labelled)}."
        )
    chosen = interleaved(labelled, seed)[:count]
    return [chosen[index] for index in np.random.default_rng(seed).permutation(count)]


def hide_shots(rows: Sequence[Row], shots: Sequence[Row]) -> list[Row]:
    """Remove the label from every row whose answer stands in its own prompt."""
    shown = {shot.fingerprint for shot in shots}
    return [replace(row, label=-1) if shown and row.fingerprint in shown else row for row in rows]
