"""Swapping a loaded model's projections for faster ones.

Only the matrix products run in the working precision. Embeddings, norms, the residual stream and the head stay in
float32, which costs little and keeps bfloat16 close to float32.
"""

from functools import partial
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from calibrant.backends.fast import integers
from calibrant.backends.fast.attention import current, packed_attention
from calibrant.backends.fast.projections import ACTIVATIONS, IntegerProjection, Projection

# Names of a projection and of the activation that its whole output goes through, in the served families.
# Where that is a gate, the projection that it multiplies and the one that follows are named too.
_FUSED = (
    ("gate_proj", "act_fn", "up_proj", "down_proj"),
    ("fc1", "activation_fn"),
    ("c_fc", "act"),
    ("dense_h_to_4h", "act"),
    ("dense", "intermediate_act_fn"),
    ("lin1", "activation"),
    ("wi", "act"),
    ("wi_0", "act", "wi_1", "wo"),
)
_RMS_NORMS = {f"{family}RMSNorm" for family in ("Granite", "Llama", "Mistral", "Phi3", "Qwen2", "Qwen3", "SmolLM3")}


def accelerate(model: Any, dtype: torch.dtype, device: torch.device, int8: bool) -> None:
    head = model.get_output_embeddings()
    body = set(model.base_model.modules()) - {head}
    for parent in [module for module in model.modules() if not isinstance(module, nn.Linear | Conv1D)]:
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear | Conv1D):
                precision = dtype if child in body else torch.float32
                is_rounded = int8 and child in body and not any(size % integers.BLOCK for size in child.weight.shape)
                body.discard(child)  # so that its weights are freed before the next layer is copied
                kind = IntegerProjection if is_rounded else Projection
                setattr(parent, name, kind(child, precision, device, child is head))
        _fuse(parent, dtype)
    model.to(device, torch.float32)


def _fuse(module: Any, dtype: torch.dtype) -> None:
    """Spare a module its passes over memory between the matrix products."""
    for layer_name, activation_name, *gated in _FUSED:
        layer, activation = getattr(module, layer_name, None), getattr(module, activation_name, None)
        if isinstance(layer, Projection) and type(activation).__name__ in ACTIVATIONS:
            layer.activation = ACTIVATIONS[type(activation).__name__]
            setattr(module, activation_name, nn.Identity())
            if gated:
                module.forward = partial(_gated, layer, *(getattr(module, name) for name in gated))
    if type(module).__name__ in _RMS_NORMS:
        module.forward = partial(_rms_norm, module)
    if type(module).__name__.endswith("RotaryEmbedding"):  # rotating in two precisions at once is slow
        module.register_forward_hook(lambda _, __, angles: tuple(part.to(dtype) for part in angles))
    if getattr(module, "has_relative_attention_bias", False):
        module.compute_bias = partial(_bias_for_longest_input, module.compute_bias)
    if type(module).__name__ == "MPNetEncoder":
        module.compute_position_bias = partial(_mpnet_bias, module.compute_position_bias)
    if type(module).__name__ == "MPNetSelfAttention":
        module.forward = partial(_mpnet_attention, module)


def _gated(gate: Projection, up: Projection, down: Projection, states: torch.Tensor) -> torch.Tensor:
    states = states.to(gate.dtype)
    return down(up(states, gate(states)))


def _rms_norm(norm: Any, states: torch.Tensor) -> torch.Tensor:
    squares = torch.linalg.vector_norm(states, dim=-1, keepdim=True, dtype=torch.float32).square_()
    return (states * squares.div_(states.shape[-1]).add_(norm.variance_epsilon).rsqrt_()).mul_(norm.weight)


def _bias_for_longest_input(compute_bias: Any, *_: int, **options: Any) -> torch.Tensor:
    """T5 would compute its position bias for the whole packed sequence, squared."""
    layout: Any = current.get()
    longest = max(*layout.source_lengths, layout.positions.max() + 1)
    return compute_bias(longest, longest, **options)


def _mpnet_bias(compute_bias: Any, states: torch.Tensor) -> torch.Tensor:
    return _bias_for_longest_input(lambda longest, _: compute_bias(states.new_empty(1, longest)))


def _mpnet_attention(module: Any, states: torch.Tensor, mask: None, bias: torch.Tensor, **_: Any) -> tuple[Any]:
    """MPNet is older than transformers' attention interface."""
    module.is_causal, shape = False, (-1, module.attention_head_size)
    heads = (layer(states).unflatten(-1, shape).transpose(1, 2) for layer in (module.q, module.k, module.v))
    query, key, value = heads
    return (module.o(packed_attention(module, query, key, value, None, position_bias=bias)[0].flatten(2)),)
