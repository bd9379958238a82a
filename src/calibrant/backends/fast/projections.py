"""The linear layers of the fast path, each with its activation."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

from calibrant.backends.fast import integers
from calibrant.backends.fast.attention import current
from calibrant.backends.hardware import has_onednn


class Activation(NamedTuple):
    function: Callable[[torch.Tensor], torch.Tensor]
    onednn_name: str
    onednn_algorithm: str = ""


_NONE = Activation(lambda values: values, "none")
_SILU = Activation(functional.silu, "swish")
_TANH_GELU = Activation(partial(functional.gelu, approximate="tanh"), "gelu", "tanh")
ACTIVATIONS = {
    "GELUActivation": Activation(functional.gelu, "gelu", "none"),
    "GELUTanh": _TANH_GELU,
    "NewGELUActivation": _TANH_GELU,
    "ReLU": Activation(functional.relu, "relu"),
    "SiLU": _SILU,
    "SiLUActivation": _SILU,
}


class Projection(nn.Module):
    """A linear layer and its activation. Where oneDNN serves, they are one kernel on weights laid out in advance."""

    weight = None  # T5 asks for it, to cast its input, which this layer does itself

    def __init__(self, layer: Any, dtype: torch.dtype, device: torch.device, is_head: bool) -> None:
        super().__init__()
        matrix = (layer.weight.T if isinstance(layer, Conv1D) else layer.weight).detach().to(device, dtype).contiguous()
        self.onednn = has_onednn(device, dtype)
        self.matrix = self._laid_out(matrix)
        self.offset = None if layer.bias is None else layer.bias.detach().to(device, dtype)
        self.dtype = dtype
        self.is_head = is_head
        self.activation = _NONE

    def _laid_out(self, matrix: torch.Tensor) -> Any:
        return torch.ops.mkldnn._reorder_linear_weight(matrix, 512) if self.onednn else matrix

    def forward(self, states: torch.Tensor, gate: torch.Tensor | None = None) -> torch.Tensor:
        only = None if self.is_head else current.get().only
        if only is None:
            return self._project(states, gate)
        few = self._project(states.index_select(-2, only), None if gate is None else gate.index_select(-2, only))
        return few.new_zeros(*states.shape[:-1], few.shape[-1]).index_copy_(-2, only, few)

    def _project(self, states: torch.Tensor, gate: torch.Tensor | None) -> torch.Tensor:
        states = states.to(self.dtype)
        function, name, algorithm = self.activation
        if not self.onednn:
            projected = function(functional.linear(states, self.matrix, self.offset))
            return projected if gate is None else projected.mul_(gate)
        if gate is None:
            return torch.ops.mkldnn._linear_pointwise(states, self.matrix, self.offset, name, [], algorithm)
        return torch.ops.mkldnn._linear_pointwise.binary(states, gate, self.matrix, self.offset, "mul")


class IntegerProjection(Projection):
    """Its first input must be the same in every run. That one's mean is kept out of the rounding from then on."""

    def __init__(self, layer: Any, dtype: torch.dtype, device: torch.device, is_head: bool) -> None:
        super().__init__(layer, dtype, device, is_head)
        self.exact = [layer]  # in a list, where converting the model does not find it
        self.centre: torch.Tensor | None = None

    def _laid_out(self, matrix: torch.Tensor) -> Any:
        return integers.IntegerMatrix(matrix)

    def _project(self, states: torch.Tensor, gate: torch.Tensor | None) -> torch.Tensor:
        if self.exact and (layer := self.exact.pop()).in_features <= layer.out_features:  # the others read no norm
            self.centre = states.flatten(0, -2).mean(0)
            self.offset = layer.float()(self.centre.float()).to(self.dtype)
        layout = current.get()
        if layout.rounded[0] is not states:  # queries, keys and values have one input
            centred = states if self.centre is None else states - self.centre
            layout.rounded = states, integers.rounded(centred.to(self.dtype))
        projected = self.activation.function(self.matrix.times(layout.rounded[1], self.offset))
        return projected if gate is None else projected.mul_(gate)
