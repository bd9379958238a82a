"""Masked and encoder-decoder inputs, end to end without padding. Neighbours of equal length attend in one call."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch

from calibrant.backends import branching
from calibrant.backends.engine import Batch
from calibrant.backends.fast.attention import Layout, additive, attention


class Runs(Layout):
    def __init__(self, batch: Batch, layers: int | None, device: torch.device) -> None:
        self.lengths = [len(one.tokens) for one in batch]
        starts = np.cumsum([0, *self.lengths[:-1]])
        self.tokens = np.concatenate([one.tokens for one in batch])
        self.trees = [one.branches.tobytes() for one in batch]
        self.positions = np.concatenate([_positions(len(one.tokens), one.branches) for one in batch])
        self.places = np.concatenate([start + one.positions for start, one in zip(starts, batch, strict=True)])

        # The answers of one prompt share its encoding, and its keys and values in every decoder layer.
        prompts = [list(group) for _, group in groupby(batch, lambda one: one.source.tobytes())]
        self.source = np.concatenate([answers[0].source for answers in prompts])
        self.source_lengths = [len(answers[0].source) for answers in prompts]
        self.answer_lengths = [sum(len(one.tokens) for one in answers) for answers in prompts]
        self._masks: dict[tuple[int, bytes, int | None, bool], torch.Tensor] = {}
        super().__init__(None if len(self.source) else layers, torch.as_tensor(np.unique(self.places), device=device))

    def attend(
        self, module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, **how: Any
    ) -> torch.Tensor:
        query_lengths: Sequence[int] = self.lengths
        key_lengths: Sequence[int] = self.lengths
        if len(self.source) and not module.is_decoder:
            query_lengths = key_lengths = self.source_lengths
        elif len(self.source) and not module.is_causal:
            query_lengths, key_lengths, how["bias"] = self.answer_lengths, self.source_lengths, None

        outputs = []
        query_start = key_start = 0
        for (queries, keys, tree), group in groupby(zip(query_lengths, key_lengths, self.trees, strict=False)):
            count = len(list(group))
            output = attention(
                _unpacked(query, query_start, count, queries),
                _unpacked(key, key_start, count, keys),
                _unpacked(value, key_start, count, keys),
                self._mask(queries, tree, how["window"], module.is_causal, how["bias"], query),
            )
            outputs.append(output.transpose(1, 2).flatten(0, 1))
            query_start, key_start = query_start + count * queries, key_start + count * keys
        return torch.cat(outputs)

    def _mask(
        self, length: int, tree: bytes, window: int | None, causal: bool, bias: torch.Tensor | None, like: torch.Tensor
    ) -> torch.Tensor | None:
        if bias is None and not tree and not (window and length > window):
            return None
        if (key := (length, tree, window, causal)) not in self._masks:
            branches = np.frombuffer(tree, np.int32)
            positions = _positions(length, branches)
            distance = positions[:, None] - positions
            visible = distance >= 0 if causal else abs(distance) < (window or np.inf)
            mask = additive(torch.as_tensor(visible & branching.visible(branches) if tree else visible), like)
            if bias is not None:  # a relative bias is the same wherever an input starts
                own = bias[..., positions[:, None], positions] if tree else bias[..., :length, :length]
                mask = mask + own.to(mask)
            self._masks[key] = mask
        return self._masks[key]


def _positions(length: int, branches: np.ndarray) -> np.ndarray:
    return branching.positions(branches) if len(branches) else np.arange(length)


def _unpacked(states: torch.Tensor, start: int, count: int, length: int) -> torch.Tensor:
    """1 x heads x positions x size -> inputs x heads x length x size"""
    return states[0, :, start : start + count * length].unflatten(1, (count, length)).transpose(0, 1)
