"""Seeded ways to pick some of the rows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from calibrant.prompts.rows import Row


def sample(rows: Sequence[Row], count: int, seed: int) -> list[Row]:
    """At most `count` random rows, in their order."""
    return [rows[index] for index in sorted(np.random.default_rng(seed).permutation(len(rows))[:count])]


def interleaved(rows: Sequence[Row], seed: int) -> list[Row]:
    """Shuffled so that the labels take turns."""
    turns: Counter[int] = Counter()

    def turn(row: Row) -> int:
        turns[row.label] += 1
        return turns[row.label]

    return sorted((rows[index] for index in np.random.default_rng(seed).permutation(len(rows))), key=turn)


def set_aside(rows: Sequence[Row], share: float, seed: int) -> tuple[list[Row], list[Row]]:
    """Split off a share of each label's rows, with all their copies. Every label stays in the first part."""
    distinct = list({row.fingerprint: row for row in rows}.values())
    left = Counter(row.label for row in distinct)
    wanted = {label: min(max(round(share * count), 1), count - 1) for label, count in left.items()}
    aside = set()
    for row in interleaved(distinct, seed):
        if wanted[row.label] > 0:
            wanted[row.label] -= 1
            aside.add(row.fingerprint)
    return [row for row in rows if row.fingerprint not in aside], [row for row in rows if row.fingerprint in aside]
