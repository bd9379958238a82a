"""Attention over a packed sequence. A layout says which positions see which; this module does the arithmetic."""

from abc import ABC, abstractmethod
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
import transformers
from torch.nn.functional import scaled_dot_product_attention

from calibrant.backends.hardware import has_bfloat16

NAME = "calibrant_packed"
_MOST_SCORES = 1 << 22  # above this many attention scores at once, the tiled kernel's small memory wins


class Layout(ABC):
    """One packed batch on its way through the model."""

    def __init__(self, layers: int | None, wanted: torch.Tensor) -> None:
        self.layers = layers
        self.wanted = wanted
        self.layer = 0

    @property
    def only(self) -> torch.Tensor | None:
        """After the last attention, positions no longer meet, and only these still matter."""
        return self.wanted if self.layer == self.layers else None

    @abstractmethod
    def attend(
        self, module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, **how: Any
    ) -> torch.Tensor:
        """Inputs are heads x positions x size, and the output is positions x heads x size."""


current: ContextVar[Layout] = ContextVar("the layout of the batch that this thread runs")


def _packed_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    scaling: float | None = None,
    sliding_window: int | None = None,
    position_bias: torch.Tensor | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    layout = current.get()
    # The values come straight from a projection, so they have the working precision; rotated keys may not.
    query, key = query[0].to(value.dtype), key[0].to(value.dtype)
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    output = layout.attend(
        module, query, key, value[0], scale=scale, window=sliding_window, bias=position_bias
    )
    layout.layer += 1
    return output[None], None


transformers.AttentionInterface.register(NAME, _packed_attention)


def attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None, scale: float
) -> torch.Tensor:
    """Tensors are batch x heads x positions x size, with fewer heads for shared keys. The mask is added."""
    batch, heads, length, size = query.shape
    groups, keys = key.shape[1:3]
    if not _products_beat_tiles(query.device, query.dtype) or batch * heads * length * keys > _MOST_SCORES:
        return scaled_dot_product_attention(query, key, value, mask, scale=scale, enable_gqa=groups != heads)
    scores = (query.reshape(batch, groups, -1, size) * scale @ key.mT).view(batch, heads, length, keys)
    if mask is not None:
        scores += mask
    return (scores.softmax(-1).view(batch, groups, -1, keys) @ value).view(batch, heads, length, -1)


@cache
def _products_beat_tiles(device: torch.device, dtype: torch.dtype) -> bool:
    """PyTorch's tiled CPU kernel uses bfloat16 instructions only with AMX. Without, two products are 2.5x as fast."""
    native = device.type == "cpu" and dtype == torch.bfloat16 and has_bfloat16(device)
    return native and not torch.cpu.get_capabilities().get("amx_bf16")


def additive(visible: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    mask = torch.zeros(visible.shape, dtype=like.dtype, device=like.device)
    return mask.masked_fill_(~visible.to(like.device), -torch.inf)
