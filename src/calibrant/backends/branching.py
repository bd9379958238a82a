"""Queries for the states at a row's slots. On a masked model, one pass serves all the templates that only append.

Such a template is a branch on the row's text. It sees the text and itself, and the text sees no branch. So a further
slot costs its own few tokens, and does not change the others. Two slots in one sentence would spoil each other.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrant.backends.queries import Encoder, Query
from calibrant.prompts.prompt import Origin, Prompt

ROOM = 16  # tokens that a branch may have
_TRAIL_GAP = 7  # the closing token is placed as if a branch of the usual length came before it


def slot_queries(
    encoder: Encoder, prompts: Sequence[Prompt], chat: bool, may_branch: bool, is_worded: bool
) -> list[Query]:
    """One query with one read for each prompt. On a model without words, a slot among bare texts is its first token."""
    queries: dict[int, Query] = {}
    trees: dict[Prompt, dict[int, np.ndarray]] = {}
    for index, prompt in enumerate(prompts):
        if not is_worded and all(piece.origin is Origin.FIELD for piece in prompt.before + prompt.after):
            queries[index] = encoder.pair(prompt)
        elif may_branch and encoder.limit > 4 * ROOM and (branch := _branch(encoder, prompt)) is not None:
            trees.setdefault(Prompt(prompt.before[:-1], (), ("",)), {})[index] = branch
        else:
            query = encoder.fitted(replace(prompt, answers=("a",)), chat)[0]
            queries[index] = query._replace(positions=query.positions[-1:], targets=query.targets[-1:])
    for text, branches in trees.items():
        trunk = encoder.whole(text, spare=ROOM).tokens
        tokens = np.concatenate([trunk, *branches.values()])
        numbers = np.repeat(np.arange(len(branches) + 1, dtype=np.int32), [len(trunk), *map(len, branches.values())])
        numbers[len(trunk) - len(encoder.tokens.trail) : len(trunk)] = -1
        for number, index in enumerate(branches, 1):
            slot = np.flatnonzero((numbers == number) & (tokens == encoder.tokenizer.mask_token_id))
            queries[index] = Query(tokens, slot, tokens[slot], branches=numbers)
    return [queries[index] for index in range(len(prompts))]


def _branch(encoder: Encoder, prompt: Prompt) -> np.ndarray | None:
    if len(prompt.before) < 2 or any(
        piece.origin is not Origin.TEMPLATE for piece in prompt.before[-1:] + prompt.after
    ):
        return None
    before, after = (encoder.tokens.ids(text) for text in (prompt.before[-1].text.rstrip(" "), prompt.render()[2]))
    tokens = np.concatenate([before, [encoder.tokenizer.mask_token_id], after], dtype=np.int32)
    return tokens if len(tokens) <= ROOM else None


def positions(branches: np.ndarray) -> np.ndarray:
    """`branches` has 0 for the text, -1 for the closing tokens, and from 1 the number of each token's branch."""
    places = np.arange(len(branches))
    firsts = np.maximum.accumulate(places * np.append(False, np.diff(branches) != 0))
    return places - firsts + np.count_nonzero(branches == 0) * (branches != 0) + _TRAIL_GAP * (branches < 0)


def visible(branches: np.ndarray) -> np.ndarray:
    """Which token (line) sees which (column)."""
    return (branches <= 0) | (branches == branches[:, None])
