"""Quicker CPU kernels for two operations of training. Inside `with CpuKernels(...)`, any model gets them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from calibrant.backends.hardware import has_onednn, product


class CpuKernels(TorchFunctionMode):
    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self._bits = np.random.PCG64(int(torch.randint(2**62, ())))
        self._replacements: dict[Any, Any] = {functional.dropout: self._dropout}
        # PyTorch sends bfloat16 products to oneDNN by itself, but float32 ones to a library that is slow on AMD.
        if dtype == torch.float32 and has_onednn(torch.device("cpu")):
            self._replacements[functional.linear] = _linear

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._replacements.get(function, function)(*args, **kwargs or {})

    def _dropout(self, states: Tensor, p: float, training: bool, inplace: bool) -> Tensor:
        """PyTorch's own random numbers take a tenth of a step. Here, one 64-bit draw serves four values."""
        if not training or not p:
            return states
        draws = self._bits.random_raw(-(-states.numel() // 4)).view(np.uint16)[: states.numel()]
        kept = torch.from_numpy((draws >= round(p * 65535)).view(np.uint8)).view(states.shape)
        return states * kept.to(states.dtype).div_(1 - p)


def _linear(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return _OneDnnLinear.apply(states, weight, bias)


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(states, weight)
        return product(states, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (states, weight), flat = ctx.saved_tensors, gradients[0].flatten(0, -2)
        for_states, for_weight, for_bias = ctx.needs_input_grad
        return (
            product(gradients[0], weight.T) if for_states else None,
            product(flat.T, states.flatten(0, -2).T) if for_weight else None,
            flat.sum(0) if for_bias else None,
        )
