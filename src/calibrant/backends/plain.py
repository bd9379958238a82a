"""The plain path: the model as transformers runs it. It serves every architecture and is the fast path's reference.

Only inputs of equal length share a batch. With no padding, a row cannot be affected by its neighbours, whatever the
model does with masks or positions.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import torch

from calibrant.backends.checkpoint import Checkpoint
from calibrant.backends.engine import Batch, Engine, Output, Pass, Reads


def _shape(one: Pass) -> tuple[int, int]:
    return len(one.source), len(one.tokens)


class PlainEngine(Engine):
    def __init__(self, checkpoint: Checkpoint, dtype: torch.dtype, device: torch.device) -> None:
        model = checkpoint.load(dtype=dtype).to(device)
        head = model.get_output_embeddings()
        for name, parameter in list(head.named_parameters() if head else ()):
            setattr(head, name, torch.nn.Parameter(parameter.float()))  # a copy, where it is tied to the embeddings
        super().__init__(model, head, device, budget=2048 if device.type == "cpu" else 16384)

    def run(self, passes: list[Pass], output: Output) -> Iterator[Reads]:
        for shape, group in groupby(sorted(passes, key=_shape), _shape):
            waiting = list(group)
            while waiting:
                size = max(self.budget // sum(shape), 1)
                yield self.attempt(waiting[:size], output)
                del waiting[:size]

    def forward(self, batch: Batch, output: Output, memory: Any) -> np.ndarray:
        places = np.concatenate([row * len(one.tokens) + one.positions for row, one in enumerate(batch)])
        inputs = self.inputs([one.tokens for one in batch], [one.source for one in batch])
        return self.read(batch, output, places, attention_mask=torch.ones_like(inputs["input_ids"]), **inputs)
