"""Swapping a loaded model's projections for faster ones.

Only the matrix products run in the working precision. Embeddings, norms, the residual stream and the head stay in
float32, which costs little and keeps bfloat16 close to float32.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

from calibrant.backends.fast.attention import current
from calibrant.backends.hardware import has_onednn


class Activation(NamedTuple):
    function: Callable[[torch.Tensor], torch.Tensor]
    onednn_name: str
    onednn_algorithm: str = ""


_NONE = Activation(lambda values: values, "none")
_SILU = Activation(functional.silu, "swish")
_TANH_GELU = Activation(partial(functional.gelu, approximate="tanh"), "gelu", "tanh")
_ACTIVATIONS = {
    "GELUActivation": Activation(functional.gelu, "gelu", "none"),
    "GELUTanh": _TANH_GELU,
    "NewGELUActivation": _TANH_GELU,
    "ReLU": Activation(functional.relu, "relu"),
    "SiLU": _SILU,
    "SiLUActivation": _SILU,
}
# Names of a projection and of the activation that its whole output goes through, in the served families.
_FUSED = (
    ("gate_proj", "act_fn"),
    ("fc1", "activation_fn"),
    ("c_fc", "act"),
    ("dense_h_to_4h", "act"),
    ("dense", "intermediate_act_fn"),
    ("lin1", "activation"),
    ("wi", "act"),
    ("wi_0", "act"),
)


class Projection(nn.Module):
    """A linear layer and its activation. Where oneDNN serves, they are one kernel on weights laid out in advance."""

    weight = None  # T5 asks for it, to cast its input, which this layer does itself

    def __init__(self, layer: Any, dtype: torch.dtype, device: torch.device, is_head: bool) -> None:
        super().__init__()
        matrix = (
            (layer.weight.T if isinstance(layer, Conv1D) else layer.weight)
            .detach()
            .to(device, dtype)
            .contiguous()
        )
        self.onednn = has_onednn(device, dtype)
        self.matrix = torch.ops.mkldnn._reorder_linear_weight(matrix, 512) if self.onednn else matrix
        self.offset = None if layer.bias is None else layer.bias.detach().to(device, dtype)
        self.dtype = dtype
        self.is_head = is_head
        self.activation = _NONE

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        only = None if self.is_head else current.get().only
        if only is None:
            return self._project(states)
        few = self._project(states.index_select(-2, only))
        return few.new_zeros(*states.shape[:-1], few.shape[-1]).index_copy_(-2, only, few)

    def _project(self, states: torch.Tensor) -> torch.Tensor:
        states = states.to(self.dtype)
        function, name, algorithm = self.activation
        if self.onednn:
            return torch.ops.mkldnn._linear_pointwise(states, self.matrix, self.offset, name, [], algorithm)
        return function(functional.linear(states, self.matrix, self.offset))


def accelerate(model: Any, dtype: torch.dtype, device: torch.device) -> None:
    head = model.get_output_embeddings()
    body = set(model.base_model.modules()) - {head}
    for parent in [module for module in model.modules() if not isinstance(module, nn.Linear | Conv1D)]:
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear | Conv1D):
                precision = dtype if child in body else torch.float32
                body.discard(child)  # so that its weights are freed before the next layer is copied
                setattr(parent, name, Projection(child, precision, device, child is head))
        for layer_name, activation_name in _FUSED:
            layer, activation = getattr(parent, layer_name, None), getattr(parent, activation_name, None)
            if isinstance(layer, Projection) and type(activation).__name__ in _ACTIVATIONS:
                layer.activation = _ACTIVATIONS[type(activation).__name__]
                setattr(parent, activation_name, nn.Identity())
        if getattr(parent, "has_relative_attention_bias", False):
            parent.compute_bias = partial(_bias_for_longest_input, parent.compute_bias)
    model.to(device, torch.float32)


def _bias_for_longest_input(compute_bias: Any, *_: int, **options: Any) -> torch.Tensor:
    """T5 would compute its position bias for the whole packed sequence, squared."""
    layout: Any = current.get()
    longest = max(layout.source_lengths + layout.lengths)
    return compute_bias(longest, longest, **options)
