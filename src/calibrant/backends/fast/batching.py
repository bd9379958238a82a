"""Ordering passes so that they share the most, and cutting them into batches of equal work."""

from itertools import pairwise

import numpy as np

from calibrant.backends.checkpoint import Kind
from calibrant.backends.engine import Pass
from calibrant.backends.tokens import shared_length


def arrange(passes: list[Pass], kind: Kind) -> tuple[np.ndarray, np.ndarray]:
    """Sort the passes for sharing. Gives each one's new tokens, and whether a batch may start there."""
    if kind == "causal":
        passes.sort(key=lambda one: one.tokens.tobytes())
        shared = np.array([0, *(shared_length(a.tokens, b.tokens) for a, b in pairwise(passes))])
        costs = np.array([len(one.tokens) for one in passes]) - shared
        return costs, shared <= np.array([one.positions.min() for one in passes])
    passes.sort(key=lambda one: (len(one.source), one.source.tobytes(), len(one.tokens)))
    fresh = np.array(
        [
            True,
            *(not len(b.source) or not np.array_equal(a.source, b.source) for a, b in pairwise(passes)),
        ]
    )
    return np.array([len(one.tokens) + new * len(one.source) for one, new in zip(passes, fresh, strict=True)]), fresh


def common_prefix(arranged: list[Pass], kind: Kind) -> int:
    """The tokens that are computed once for all the passes."""
    return shared_length(arranged[0].tokens, arranged[-1].tokens) if kind == "causal" else 0


def even_parts(costs: np.ndarray, may_start: np.ndarray, count: int) -> list[tuple[int, int]]:
    """Up to `count` ranges of about equal cost, which keep the answers of one prompt together."""
    starts = np.flatnonzero(may_start)
    spent = (np.cumsum(costs) - costs)[starts]
    nearest = np.interp(np.linspace(0, costs.sum(), count, endpoint=False), spent, np.arange(len(starts)))
    return list(pairwise([*np.unique([0, *starts[nearest.round().astype(int)]]).tolist(), len(costs)]))
