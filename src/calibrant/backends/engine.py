"""What the plain and the fast path share: merging queries into passes, and reading log-probabilities in float32."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from calibrant.backends.hardware import is_out_of_memory
from calibrant.backends.queries import Query
from calibrant.errors import LocatedError


class Pass(NamedTuple):
    """One input to the model, with the reads of every query that has this input."""

    tokens: np.ndarray
    source: np.ndarray
    positions: np.ndarray
    targets: np.ndarray
    owners: np.ndarray  # the query that each read belongs to
    branches: np.ndarray


Batch = Sequence[Pass]
# What is read at a position: its target's log-probability, every token's, the last hidden state, that state's mean
# over the whole input, or a late layer's state followed by what the head is given.
Output = Literal["target", "vocabulary", "state", "mean", "layers"]
Reads = tuple[np.ndarray, np.ndarray]  # owners, and reads x values

_wanted: ContextVar[torch.Tensor | None] = ContextVar("positions that the head is applied to", default=None)
_given: ContextVar[list[torch.Tensor] | None] = ContextVar("collects what the head is given", default=None)
LATE_LAYER = 7 / 8  # of the depth. Above it, states turn from what the text means to which token comes.


def merge(queries: Sequence[Query]) -> list[Pass]:
    groups: dict[tuple[bytes, bytes], list[int]] = {}
    for index, query in enumerate(queries):
        groups.setdefault((query.source.tobytes(), query.tokens.tobytes()), []).append(index)
    return [
        Pass(
            queries[members[0]].tokens,
            queries[members[0]].source,
            np.concatenate([queries[index].positions for index in members]),
            np.concatenate([queries[index].targets for index in members]),
            np.repeat(members, [len(queries[index].targets) for index in members]),
            queries[members[0]].branches,
        )
        for members in groups.values()
    ]


def narrow_head(head: torch.nn.Module) -> None:
    """Make a model's last projection see only the wanted positions, in float32. The rest of its head is its own."""

    def select(_: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        wanted, given = _wanted.get(), _given.get()
        states = (inputs[0] if wanted is None else inputs[0].flatten(0, -2)[wanted][None]).float()
        if given is None:
            return states
        given.append(states[0])
        return states[:, :1]  # the logits are not needed

    head.register_forward_pre_hook(select)


def logits_at(model: Any, wanted: torch.Tensor, **inputs: Any) -> torch.Tensor:
    """The whole vocabulary's logits at the `wanted` places of the flattened batch."""
    token = _wanted.set(wanted)
    try:
        logits = model(**inputs).logits.flatten(0, -2)
    finally:
        _wanted.reset(token)
    # A few models use their head's weights without calling it, and so give every position.
    return logits if len(logits) == len(wanted) else logits[wanted].float()


def layers_at(model: Any, wanted: torch.Tensor, **inputs: Any) -> torch.Tensor:
    """A late layer's state and what the head is given, side by side. The narrower of the two is padded."""
    given: list[torch.Tensor] = []
    tokens = _wanted.set(wanted), _given.set(given)
    try:
        outputs = model(**inputs, output_hidden_states=True)
    finally:
        _wanted.reset(tokens[0])
        _given.reset(tokens[1])
    layers = outputs["decoder_hidden_states" if model.config.is_encoder_decoder else "hidden_states"]
    late, last = (
        layers[math.ceil(share * (len(layers) - 1))].flatten(0, -2)[wanted].float() for share in (LATE_LAYER, 1)
    )
    both = [late, *(given or [last])]
    size = max(states.shape[1] for states in both)
    return torch.cat([torch.nn.functional.pad(states, (0, size - states.shape[1])) for states in both], 1)


class Engine(ABC):
    def __init__(self, model: Any, head: Any, device: torch.device, budget: int) -> None:
        self.vocabulary = head and head.weight  # tokens x size, as it was before any layer was swapped
        self.model = model
        self.device = device
        self.budget = budget  # tokens in one batch
        model.config.use_cache = False
        if head:
            narrow_head(model.get_output_embeddings())

    @abstractmethod
    def run(self, passes: list[Pass], output: Output) -> Iterator[Reads]:
        """Read all the passes, yielding results as they come."""

    @abstractmethod
    def forward(self, batch: Batch, output: Output, memory: Any) -> np.ndarray:
        """The values of each read of the batch. `memory` is what a worker carries from one batch to the next."""

    def attempt(self, batch: Batch, output: Output, memory: Any = None) -> Reads:
        """Read a batch, in halves where it does not fit in memory."""
        try:
            with torch.inference_mode():
                return np.concatenate([one.owners for one in batch]), self.forward(batch, output, memory)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if len(batch) == 1:
                raise LocatedError(
                    f"One prompt of {len(batch[0].tokens) + len(batch[0].source)} tokens does not fit in the memory of "
                    f"{self.device}. Lower --max-length, or use a smaller model or --device cpu."
                ) from error
        self.budget = max(self.budget // 2, 64)
        halves = [self.attempt(half, output, memory) for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :])]
        return np.concatenate([owners for owners, _ in halves]), np.concatenate([values for _, values in halves])

    def tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(np.asarray(values), dtype=torch.long, device=self.device)

    def inputs(self, tokens: Any, source: Any) -> dict[str, torch.Tensor]:
        if self.model.config.is_encoder_decoder:
            return {"input_ids": self.tensor(source), "decoder_input_ids": self.tensor(tokens)}
        return {"input_ids": self.tensor(tokens)}

    def read(self, batch: Batch, output: Output, places: np.ndarray, **inputs: Any) -> np.ndarray:
        """Run the model. `places` says where in the flattened input each read of the batch is."""
        if output in ("state", "mean"):
            states = self.model.base_model(**inputs).last_hidden_state.flatten(0, 1).float()
            if output == "state":
                return states[self.tensor(places)].cpu().numpy()
            means = torch.stack([own.mean(0) for own in states.split([len(one.tokens) for one in batch])])
            return means.cpu().numpy().repeat([len(one.owners) for one in batch], 0)
        wanted, rows = np.unique(places, return_inverse=True)
        if output == "layers":
            return layers_at(self.model, self.tensor(wanted), **inputs).cpu().numpy()[rows]
        logits = logits_at(self.model, self.tensor(wanted), **inputs)
        log_probabilities = torch.log_softmax(logits, -1, out=logits if self.device.type == "cpu" else None)
        if output == "vocabulary":
            return log_probabilities[self.tensor(rows)].cpu().numpy()
        targets = self.tensor(np.concatenate([one.targets for one in batch]))
        return log_probabilities[self.tensor(rows), targets, None].cpu().numpy()
