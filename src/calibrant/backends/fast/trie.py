"""Causal inputs as a token trie, so that shots, a question or a text that inputs share are computed once.

Sorted inputs list the trie depth first. Then node j is an ancestor of node i exactly when j <= i < end[j], and all
that a batch needs from earlier batches is the keys and values along one path from the root.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from calibrant.backends.engine import Batch
from calibrant.backends.fast.attention import Layout, additive, attention
from calibrant.backends.queries import NO_TOKENS
from calibrant.backends.tokens import shared_length

_BLOCK = 64  # positions that attend together on a CPU: their scores stay in its cache
_MULTIPLE = 16  # oneDNN compiles a kernel for each shape, so the numbers of tokens and keys are rounded up


@dataclass
class Path:
    """The last input that a worker ran, with each layer's keys and values (2 x groups x positions x size)."""

    tokens: np.ndarray = field(default_factory=lambda: NO_TOKENS)
    states: list[Tensor] = field(default_factory=list)


class Trie(Layout):
    def __init__(self, batch: Batch, past: Path, layers: int | None, device: torch.device) -> None:
        # A position that is read must be computed again, since only its keys and values were kept.
        self.kept = min(shared_length(past.tokens, batch[0].tokens), *(int(one.positions.min()) for one in batch))
        self.past = past
        self.device = device
        self.block = _BLOCK if device.type == "cpu" else 1024

        nodes = np.arange(self.kept)  # those of the current input
        previous, count = past.tokens[: self.kept], self.kept
        self.end = np.full(self.kept + _MULTIPLE + sum(len(one.tokens) for one in batch), np.iinfo(np.int32).max)
        tokens, depths, places = [], [], []
        for one in batch:
            shared = shared_length(previous, one.tokens)
            self.end[nodes[shared:]] = count
            nodes = np.concatenate([nodes[:shared], count + np.arange(len(one.tokens) - shared)])
            tokens.append(one.tokens[shared:])
            depths.append(np.arange(shared, len(one.tokens)))
            places.append(nodes[one.positions] - self.kept)
            previous, count = one.tokens, count + len(one.tokens) - shared
        spare = np.zeros((self.kept - count) % _MULTIPLE if count - self.kept > self.block else 0, int)
        tokens.append(spare)  # they come last, so no real node sees them
        depths.append(spare)
        self.tokens, self.positions, self.places = map(np.concatenate, (tokens, depths, places))
        self.depth = np.concatenate([np.arange(self.kept), self.positions])
        self.last_nodes = torch.as_tensor(nodes, device=device)
        self.path = Path(previous)
        self._blocks: dict[int | None, list[tuple[Tensor, Tensor]]] = {}
        super().__init__(layers, torch.as_tensor(np.unique(self.places), device=device))

    def attend(self, module: Any, query: Tensor, key: Tensor, value: Tensor, **how: Any) -> Tensor:
        states = torch.cat([key, value])  # 2 x groups x positions x size
        if self.kept:
            states = torch.cat([self.past.states[self.layer][:, :, : self.kept], states], 2)
        self.path.states.append(states.index_select(2, self.last_nodes))

        # Heads that share their keys attend together, as if they were further positions.
        groups, sharing = key.shape[1], query.shape[1] // key.shape[1]
        query = query.unflatten(1, (groups, sharing)).transpose(2, 3).flatten(2, 3)
        if how["window"] not in self._blocks:
            self._blocks[how["window"]] = self._cut(how["window"], sharing, query)
        blocks = self._blocks[how["window"]]
        outputs = []
        for own, (seen, mask) in zip(query.split([len(mask) for _, mask in blocks], 2), blocks, strict=True):
            keys, values = states.index_select(2, seen).chunk(2)
            outputs.append(attention(own, keys, values, mask))
        return torch.cat(outputs, 2)[0].unflatten(1, (-1, sharing)).transpose(0, 1).flatten(1, 2)

    def _cut(self, window: int | None, sharing: int, like: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Blocks of new nodes, each with the nodes that any of them sees and a mask of which sees which."""
        blocks = []
        for start in range(self.kept, len(self.depth), self.block):
            stop = min(start + self.block, len(self.depth))
            own = np.arange(start, stop)[:, None]
            seen = np.flatnonzero(self.end[:stop] > start)
            visible = (seen <= own) & (own < self.end[seen])
            if window:
                visible &= self.depth[own] - self.depth[seen] < window
                seen, visible = seen[visible.any(0)], visible[:, visible.any(0)]
            extra = -len(seen) % _MULTIPLE
            common = int(visible.all(0).argmin())  # keys that the whole block sees need no mask
            visible = visible[:, common - common % _MULTIPLE :]
            mask = additive(torch.as_tensor(np.pad(visible, ((0, 0), (0, extra))).repeat(sharing, 0)), like)
            blocks.append((torch.as_tensor(np.pad(seen, (0, extra)), device=self.device), mask))
        return blocks
