"""Causal inputs as a token trie, so that shots, a question or a text that inputs share are computed once.

Sorted inputs list the trie depth first. Then node j is an ancestor of node i exactly when j <= i < end[j], and all
that a batch needs from earlier batches is the keys and values along one path from the root.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from calibrant.backends.engine import Batch
from calibrant.backends.fast.attention import Layout, additive, attention
from calibrant.backends.queries import NO_TOKENS
from calibrant.backends.tokens import shared_length

_KEY_MULTIPLE = 16  # oneDNN compiles a kernel for each shape, so the number of keys is rounded up


@dataclass
class Path:
    """The last input that a worker ran, with each layer's keys and values (heads x positions x size)."""

    tokens: np.ndarray = field(default_factory=lambda: NO_TOKENS)
    states: list[tuple[torch.Tensor, torch.Tensor]] = field(default_factory=list)


class Trie(Layout):
    def __init__(self, batch: Batch, past: Path, layers: int, device: torch.device) -> None:
        # A position that is read must be computed again, since only its keys and values were kept.
        self.kept = min(
            shared_length(past.tokens, batch[0].tokens), *(int(one.positions.min()) for one in batch)
        )
        self.past = past
        self.device = device
        self.block = 64 if device.type == "cpu" else 1024  # positions that attend together

        nodes = np.arange(self.kept)  # those of the current input
        previous, count = past.tokens[: self.kept], self.kept
        self.end = np.full(self.kept + sum(len(one.tokens) for one in batch), np.iinfo(np.int32).max)
        tokens, depths, places = [], [], []
        for one in batch:
            shared = shared_length(previous, one.tokens)
            self.end[nodes[shared:]] = count
            nodes = np.concatenate([nodes[:shared], count + np.arange(len(one.tokens) - shared)])
            tokens.append(one.tokens[shared:])
            depths.append(np.arange(shared, len(one.tokens)))
            places.append(nodes[one.positions] - self.kept)
            previous, count = one.tokens, count + len(one.tokens) - shared
        self.tokens, self.positions, self.places = map(np.concatenate, (tokens, depths, places))
        self.depth = np.concatenate([np.arange(self.kept), self.positions])
        self.last_nodes = torch.as_tensor(nodes, device=device)
        self.path = Path(previous)
        self._blocks: dict[int | None, list[tuple[slice, torch.Tensor, torch.Tensor]]] = {}
        super().__init__(layers, torch.as_tensor(np.unique(self.places), device=device))

    def attend(
        self, module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, **how: Any
    ) -> torch.Tensor:
        if self.kept:
            past_key, past_value = self.past.states[self.layer]
            key = torch.cat([past_key[:, : self.kept], key], 1)
            value = torch.cat([past_value[:, : self.kept], value], 1)
        self.path.states.append(
            (key.index_select(1, self.last_nodes), value.index_select(1, self.last_nodes))
        )
        if how["window"] not in self._blocks:
            self._blocks[how["window"]] = self._cut(how["window"], query)
        outputs = [
            attention(
                query[None, :, span],
                key.index_select(1, seen)[None],
                value.index_select(1, seen)[None],
                mask,
                how["scale"],
            )[0].transpose(0, 1)
            for span, seen, mask in self._blocks[how["window"]]
        ]
        return torch.cat(outputs)

    def _cut(self, window: int | None, like: torch.Tensor) -> list[tuple[slice, torch.Tensor, torch.Tensor]]:
        """Blocks of new nodes, each with the nodes that any of them sees and a mask of which sees which."""
        blocks = []
        for start in range(self.kept, len(self.depth), self.block):
            own = np.arange(start, min(start + self.block, len(self.depth)))[:, None]
            seen = np.flatnonzero(self.end[: start + len(own)] > start)
            visible = (seen <= own) & (own < self.end[seen])
            if window:
                visible &= self.depth[own] - self.depth[seen] < window
                seen, visible = seen[visible.any(0)], visible[:, visible.any(0)]
            spare = -len(seen) % _KEY_MULTIPLE
            blocks.append(
                (
                    slice(start - self.kept, start - self.kept + len(own)),
                    torch.as_tensor(np.pad(seen, (0, spare)), device=self.device),
                    additive(torch.as_tensor(np.pad(visible, ((0, 0), (0, spare)))), like),
                )
            )
        return blocks
