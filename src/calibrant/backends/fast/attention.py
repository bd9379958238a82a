"""Attention over a packed sequence. A layout says which positions see which; this module does the arithmetic."""

from abc import ABC, abstractmethod
from contextvars import ContextVar
from functools import cache
from itertools import repeat
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from calibrant.backends.hardware import has_bfloat16

NAME = "calibrant_packed"
_SCORES_IN_CACHE = 1 << 19  # heads are taken so few at a time that their scores stay in a core's cache
_MOST_SCORES = 1 << 22  # above this many attention scores for one head, the tiled kernel's small memory wins


class Layout(ABC):
    """One packed batch on its way through the model."""

    def __init__(self, layers: int | None, wanted: Tensor) -> None:
        self.layers = layers
        self.wanted = wanted
        self.layer = 0
        self.rounded: tuple[Any, Any] = (None, None)  # the last input of a projection, and its integers

    @property
    def only(self) -> Tensor | None:
        """After the last attention, positions no longer meet, and only these still matter."""
        return self.wanted if self.layer == self.layers else None

    @abstractmethod
    def attend(self, module: Any, query: Tensor, key: Tensor, value: Tensor, **how: Any) -> Tensor:
        """Inputs are 1 x heads x positions x size, and the output is positions x heads x size."""


current: ContextVar[Layout] = ContextVar("the layout of the batch that this thread runs")


def packed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    scaling: float | None = None,
    sliding_window: int | None = None,
    position_bias: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    layout = current.get()
    query = query * (query.shape[-1] ** -0.5 if scaling is None else scaling)
    # The values come straight from a projection, so they have the working precision. Normed keys do not.
    query, key = query.to(value.dtype), key.to(value.dtype)
    output = layout.attend(module, query, key, value, window=sliding_window, bias=position_bias)
    layout.layer += 1
    return output[None], None


transformers.AttentionInterface.register(NAME, packed_attention)


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    """Tensors are batch x heads x positions x size, and the queries are scaled.

    The mask is added to the scores of the last keys. Keys before those are seen by every query.
    """
    batch, heads, length, _ = query.shape
    keys = key.shape[2]
    if not _products_beat_tiles(query.device, query.dtype) or batch * length * keys > _MOST_SCORES:
        mask = pad(mask, (keys - mask.shape[-1], 0)) if mask is not None else None
        return scaled_dot_product_attention(query, key, value, mask, scale=1.0)
    if heads > (few := max(_SCORES_IN_CACHE // (batch * length * keys), 1)):
        masks = repeat(None) if mask is None else mask.expand(1, heads, length, -1).split(few, 1)
        return torch.cat(list(map(attention, query.split(few, 1), key.split(few, 1), value.split(few, 1), masks)), 1)
    scores = query @ key.mT
    if mask is not None:
        scores[..., -mask.shape[-1] :].add_(mask)
    return torch.softmax(scores, -1, out=scores) @ value


@cache
def _products_beat_tiles(device: torch.device, dtype: torch.dtype) -> bool:
    """PyTorch's tiled CPU kernel uses bfloat16 instructions only with AMX. Without, two products are 2.5x as fast."""
    native = device.type == "cpu" and dtype == torch.bfloat16 and has_bfloat16(device)
    return native and not torch.cpu.get_capabilities().get("amx_bf16")


def additive(visible: Tensor, like: Tensor) -> Tensor:
    mask = torch.zeros(visible.shape, dtype=like.dtype, device=like.device)
    return mask.masked_fill_(~visible.to(like.device), -torch.inf)
