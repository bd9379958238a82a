"""A language model in training: float32 weights, products in the working precision, and a frozen vocabulary."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from calibrant.backends.checkpoint import LEFT, RIGHT
from calibrant.backends.engine import Pass, logits_at, merge, narrow_head
from calibrant.backends.local import LocalBackend
from calibrant.backends.queries import Query
from calibrant.finetune.kernels import CpuKernels


class Network:
    def __init__(self, backend: LocalBackend, lora_rank: int) -> None:
        self.device, self.dtype = backend.device, backend.dtype
        self.padding = backend.encoder.tokenizer.pad_token_id or 0
        # With dropout, PyTorch's fused attention falls back to float32 on a CPU. Plain products do not.
        attention = {"attn_implementation": "eager"} if self.device.type == "cpu" else {}
        self.model = backend.checkpoint.load(dtype=torch.float32, **attention).to(self.device).train()
        self.model.config.use_cache = False
        head = self.model.get_output_embeddings()
        # A few rows touch few tokens, yet updating the two vocabulary matrices would take a third of a step.
        self.model.get_input_embeddings().requires_grad_(False)
        self.pools = backend.checkpoint.is_embedder
        if not self.pools:
            head.requires_grad_(False)
            head.forward = torch.autocast(self.device.type, enabled=False)(head.forward)
            narrow_head(head)
        if lora_rank:
            _add_lora(self.model, lora_rank)
        self._kernels = CpuKernels(self.dtype) if self.device.type == "cpu" else nullcontext()

    def parameters(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.model.parameters() if parameter.requires_grad]

    def log_probabilities(self, queries: Sequence[Query]) -> Tensor:
        """For each query, the sum over its targets. The head sees only the positions that are read."""
        passes = merge(queries)
        inputs, places = self._padded(passes)
        wanted, rows = np.unique(places, return_inverse=True)
        with self._precision(), self._kernels:
            logits = logits_at(self.model, self._tensor(wanted), **inputs)
        targets, owners = (
            self._tensor(np.concatenate([one.targets for one in passes])),
            self._tensor(np.concatenate([one.owners for one in passes])),
        )
        reads = logits.float().log_softmax(-1)[self._tensor(rows), targets]
        return reads.new_zeros(len(queries)).index_add(0, owners, reads)

    def states(self, queries: Sequence[Query]) -> Tensor:
        """The last hidden state at each query's one position, or an embedder's mean."""
        passes = merge(queries)
        inputs, places = self._padded(passes)
        with self._precision(), self._kernels:
            states = self.model.base_model(**inputs).last_hidden_state
        if self.pools:  # the position that is read is the first
            real = inputs["attention_mask"][..., None]
            states = ((states * real).sum(1, keepdim=True) / real.sum(1, keepdim=True)).expand_as(states)
        return states.flatten(0, 1)[
            self._tensor(places[np.concatenate([one.owners for one in passes]).argsort()])
        ].float()

    def changes(self) -> dict[str, Tensor]:
        """What training has changed: whole tensors, or the two factors of a LoRA update."""
        changed = {
            name: parameter.detach()
            for name, parameter in self.model.named_parameters()
            if parameter.requires_grad and ".lora_" not in name
        }
        for name, layer in self.model.named_modules():
            if hasattr(layer, "lora_A"):
                left, right = layer.lora_B["default"].weight * layer.scaling["default"], layer.lora_A["default"].weight
                left, right = (right.T, left.T) if isinstance(layer.base_layer, Conv1D) else (left, right)
                changed |= {f"{name}.weight{LEFT}": left.detach(), f"{name}.weight{RIGHT}": right.detach()}
        return changed

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.long, device=self.device)

    def _padded(self, passes: Sequence[Pass]) -> tuple[dict[str, Tensor], np.ndarray]:
        """The model's inputs, and where each read lies in them once they are flattened."""
        lengths = np.array([len(one.tokens) for one in passes])
        real = np.arange(lengths.max()) < lengths[:, None]
        tokens = np.full(real.shape, self.padding)
        tokens[real] = np.concatenate([one.tokens for one in passes])
        places = np.concatenate([row * real.shape[1] + one.positions for row, one in enumerate(passes)])
        return {"input_ids": self._tensor(tokens), "attention_mask": self._tensor(real)}, places


def _add_lora(model: Any, rank: int) -> None:
    from peft import LoraConfig, inject_adapter_in_model

    body = set(model.base_model.modules())
    layers = {
        name: layer for name, layer in model.named_modules() if layer in body and isinstance(layer, nn.Linear | Conv1D)
    }
    transposed = any(isinstance(layer, Conv1D) for layer in layers.values())
    inject_adapter_in_model(
        LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(layers), fan_in_fan_out=transposed), model
    )
