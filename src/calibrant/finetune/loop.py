"""The one training loop, for members and for the student: AdamW, a linear schedule and batches by length."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from calibrant.backends.queries import Query

WARM_UP = 0.1  # of the steps; without it, large models often collapse
WEIGHT_DECAY = 0.01
MAX_GRADIENT_NORM = 1.0


class Example(NamedTuple):
    queries: list[Query]
    target: np.ndarray  # a probability for each label
    labels: np.ndarray  # the label that each of the model's outputs speaks for

    @property
    def tokens(self) -> int:
        """Of all its distinct inputs."""
        return sum(map(len, {query.tokens.tobytes(): query.tokens for query in self.queries}.values()))


class Objective(NamedTuple):
    examples: Sequence[Example]
    loss: Callable[[Sequence[Example]], Tensor]  # summed over the examples that it is given
    weight: float = 1.0


class Schedule(NamedTuple):
    epochs: int
    batch_size: int
    learning_rate: float

    def steps(self, rows: int) -> int:
        return self.epochs * math.ceil(rows / self.batch_size)


def train(
    parameters: Sequence[torch.nn.Parameter],
    objectives: Sequence[Objective],
    schedule: Schedule,
    random: np.random.Generator,
    advance: Callable[[float], None],
) -> None:
    """Each step takes a batch of every objective. The first one's examples set the length of an epoch."""
    steps = schedule.steps(len(objectives[0].examples))
    groups = [
        {"params": [each for each in parameters if (each.ndim > 1) == decays], "weight_decay": WEIGHT_DECAY * decays}
        for decays in (True, False)
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    budget = 1024 if parameters[0].device.type == "cpu" else 4096  # tokens in memory at once
    streams = [_batches(objective.examples, schedule.batch_size, random) for objective in objectives]
    for step in range(steps):
        for objective, stream in zip(objectives, streams, strict=True):
            batch = next(stream)
            for part in _within(budget, batch):
                (objective.loss(part) * objective.weight / len(batch)).backward()
        if torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM).isfinite():
            for group in optimizer.param_groups:
                group["lr"] = schedule.learning_rate * min((step + 1) / (WARM_UP * steps), (steps - step) / steps)
            optimizer.step()
        optimizer.zero_grad()
        advance(1)


def _batches(examples: Sequence[Example], size: int, random: np.random.Generator) -> Iterator[list[Example]]:
    """Endless epochs. Rows of about equal length share a batch, but not the same rows each time."""
    lengths = np.array([example.tokens for example in examples])
    while True:
        order = np.argsort(lengths * random.uniform(0.9, 1.1, len(lengths)))
        batches = np.array_split(order, math.ceil(len(order) / size))
        for index in random.permutation(len(batches)):
            yield [examples[row] for row in batches[index]]


def _within(budget: int, batch: list[Example]) -> list[list[Example]]:
    """A batch of long rows goes through the model in parts, whose gradients add up."""
    size = max(budget // max(example.tokens for example in batch), 1)
    return [batch[start : start + size] for start in range(0, len(batch), size)]
