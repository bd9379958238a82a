"""The fast path's engine: sort the inputs, cut them into packed batches, and deal those to the workers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from calibrant.backends.checkpoint import Checkpoint
from calibrant.backends.engine import Batch, Engine, Output, Pass, Reads, merge
from calibrant.backends.fast import attention
from calibrant.backends.fast.batching import arrange, common_prefix, even_parts
from calibrant.backends.fast.layers import accelerate
from calibrant.backends.fast.runs import Runs
from calibrant.backends.fast.trie import Path, Trie
from calibrant.backends.fast.workers import deal, most_workers
from calibrant.backends.queries import Query

_LEAST_TOKENS_PER_WORKER = 96
# Shows the integer projections which of their inputs' features are large whatever the text.
_ANY_TEXT = (
    "The parcel came on Monday, two days late, and nobody had told us why. What would you have done? It was good."
)


class FastEngine(Engine):
    def __init__(self, checkpoint: Checkpoint, dtype: torch.dtype, device: torch.device, int8: bool) -> None:
        # Stored weights are mapped, not copied, and each is converted once, as it is laid out.
        stored = torch.float32 if dtype == torch.float32 or checkpoint.changes else "auto"
        model = checkpoint.load(dtype=stored, attn_implementation=attention.NAME)
        head = model.get_output_embeddings()
        accelerate(model, dtype, device, int8)
        super().__init__(model, head, device, budget=640 if device.type == "cpu" else 8192)
        self.kind = checkpoint.kind
        self.first_position = checkpoint.first_position
        if int8:
            tokens = np.array(checkpoint.tokenizer(_ANY_TEXT).input_ids[: checkpoint.context], np.int32)
            self.attempt(merge([Query(tokens, np.zeros(1, int), tokens[:1])]), "mean", Path())

    def run(self, passes: list[Pass], output: Output) -> Iterator[Reads]:
        costs, may_start = arrange(passes, self.kind)
        first = Path()
        if common_prefix(passes, self.kind) > _LEAST_TOKENS_PER_WORKER:
            # All cores compute the common prefix together, with the first prompt, and every worker starts from it.
            size = int(np.append(may_start[1:], True).argmax()) + 1
            yield self.attempt(passes[:size], output, first)
            passes, costs, may_start = passes[size:], costs[size:], may_start[size:]
        if not passes:
            return
        workers = most_workers(self.device)
        if may_start.sum() < workers or costs.sum() < workers * _LEAST_TOKENS_PER_WORKER:
            workers = 1
        count = workers * int(np.ceil(max(costs.sum(), 1) / (workers * self.budget)))
        paths = [replace(first) for _ in range(workers)]
        batches = [passes[start:stop] for start, stop in even_parts(costs, may_start, count)]
        yield from deal(lambda batch, worker: self.attempt(batch, output, paths[worker]), batches, workers)

    def forward(self, batch: Batch, output: Output, memory: Path) -> np.ndarray:
        layers = None if output == "mean" else self.model.config.num_hidden_layers
        layout = Trie(batch, memory, layers, self.device) if self.kind == "causal" else Runs(batch, layers, self.device)
        inputs = self.inputs(layout.tokens[None], layout.source[None] if isinstance(layout, Runs) else None)
        if self.kind != "encoder-decoder":
            inputs["position_ids"] = self.tensor(layout.positions[None] + self.first_position)
        token = attention.current.set(layout)
        try:
            values = self.read(batch, output, layout.places, **inputs)
        finally:
            attention.current.reset(token)
        if isinstance(layout, Trie):
            memory.tokens, memory.states = layout.path.tokens, layout.path.states
        return values
