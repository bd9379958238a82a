"""What is trained: a member on one prompt's label words, and the student on the ensemble's soft labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from calibrant.backends.cache import digest_of
from calibrant.backends.local import LocalBackend
from calibrant.backends.queries import Query
from calibrant.data.task import Task
from calibrant.finetune.ensemble import TEMPERATURE
from calibrant.finetune.loop import Example, Objective, Schedule, train
from calibrant.finetune.network import Network
from calibrant.finetune.predictors import HEAD, student_prompts
from calibrant.finetune.settings import Training
from calibrant.prompts.filling import Filler
from calibrant.prompts.rows import Row
from calibrant.prompts.template import parse

MASKED_SHARE = 0.15
LEAST_STUDENT_STEPS = 100  # a fresh head learns little in fewer


class Lesson(ABC):
    """Everything that decides a trained model. Equal lessons give equal models."""

    def __init__(self, backend: LocalBackend, training: Training, seed: Sequence[int]) -> None:
        self.backend = backend
        self.encoder = backend.encoder.limited(training.max_length)
        self.training = training
        self.seed = list(seed)
        self.examples: list[Example] = []
        self.unlabelled: list[Example] = []

    @property
    @abstractmethod
    def schedule(self) -> Schedule: ...

    @abstractmethod
    def _teach(self, network: Network, run: Callable[..., None], random: np.random.Generator) -> dict[str, Tensor]:
        """Call `run(parameters, objectives)`, and give any weights that are not the network's."""

    @property
    def steps(self) -> int:
        return self.schedule.steps(len(self.examples))

    @property
    def key(self) -> str:
        settings = (type(self).__name__, self.backend.revision, self.backend.dtype, self.training, self.schedule)
        arrays = (
            array
            for example in self.examples + self.unlabelled
            for array in (example.target, example.labels, *(part for query in example.queries for part in query))
        )
        return digest_of(repr((*settings, self.seed, len(self.examples))).encode(), arrays).hex()

    def learn(self, advance: Callable[[float], None]) -> dict[str, Tensor]:
        """Train from the pretrained weights, and give the tensors that changed."""
        random = np.random.default_rng(self.seed)
        with torch.random.fork_rng():
            torch.manual_seed(int(random.integers(2**63)))
            network = Network(self.backend, self.training.lora_rank)
            extra = self._teach(network, partial(train, schedule=self.schedule, random=random, advance=advance), random)
        return {name: tensor.detach().cpu().contiguous() for name, tensor in (network.changes() | extra).items()}


class MemberLesson(Lesson):
    """`task` has one template. The loss is the cross-entropy over its labels."""

    def __init__(
        self, backend: LocalBackend, task: Task, rows: Sequence[Row], training: Training, seed: Sequence[int]
    ) -> None:
        super().__init__(backend, training, seed)
        filler = Filler(task, parse(task.templates[0]))
        for row in rows:
            if row.label >= 0 or training.mlm_weight:
                queries = self.encoder.fitted(filler.prompt(row), task.chat)
                target = (np.arange(len(filler.words(row))) == row.label).astype(np.float32)
                example = Example(queries, target, np.array(filler.labels(row)))
                (self.examples if row.label >= 0 else self.unlabelled).append(example)

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.training.epochs, self.training.batch_size, self.training.rate(self.training.learning_rate))

    def _teach(self, network: Network, run: Callable[..., None], random: np.random.Generator) -> dict[str, Tensor]:
        weight = self.training.mlm_weight if self.unlabelled else 0.0
        objectives = [Objective(self.examples, partial(self._label_loss, network), 1 - weight)]
        if weight:
            objectives.append(Objective(self.unlabelled, partial(self._language_loss, network, random), weight))
        run(network.parameters(), objectives)
        return {}

    def _label_loss(self, network: Network, examples: Sequence[Example]) -> Tensor:
        queries = [query for example in examples for query in example.queries]
        scores = network.log_probabilities(queries)
        return _divergence(scores * scores.new_tensor(self.encoder.weights(queries)), examples)

    def _language_loss(self, network: Network, random: np.random.Generator, examples: Sequence[Example]) -> Tensor:
        """The pretraining task on a share of the prompt's tokens. The slot is left empty, since its word is unknown."""
        queries = []
        for tokens, slot, *_ in (example.queries[0] for example in examples):
            is_masked = self.backend.checkpoint.kind == "masked"
            ordinary = ~np.isin(tokens, self.encoder.tokenizer.all_special_ids)
            places = np.flatnonzero(ordinary if is_masked else ordinary[: slot[0] + 1])
            places = random.permutation(places[places > 0])[: max(round(MASKED_SHARE * len(places)), 1)]
            shown = tokens.copy()
            shown[places] = self.encoder.tokenizer.mask_token_id if is_masked else tokens[places]
            queries.append(Query(shown, places if is_masked else places - 1, tokens[places]))
        scores = network.log_probabilities(queries)
        return -(scores / scores.new_tensor([max(len(query.targets), 1) for query in queries])).sum()


class StudentLesson(Lesson):
    """A fresh sequence classifier that sees no prompt. `targets` are the softened probabilities of the rows."""

    def __init__(
        self, backend: LocalBackend, rows: Sequence[Row], targets: np.ndarray, training: Training, seed: Sequence[int]
    ) -> None:
        super().__init__(backend, training, seed)
        self.outputs = 1 if rows[0].options else targets.shape[1]
        for row, target in zip(rows, targets.astype(np.float32), strict=True):
            prompts, labels = student_prompts(row, targets.shape[1])
            queries = [self.encoder.whole(prompt) for prompt in prompts]
            self.examples.append(Example(queries, target, np.array(labels)))

    @property
    def schedule(self) -> Schedule:
        rate = self.training.rate(self.training.student_learning_rate)
        one_epoch = Schedule(1, self.training.student_batch_size, rate)
        least = -(-LEAST_STUDENT_STEPS // one_epoch.steps(len(self.examples)))
        return one_epoch._replace(epochs=self.training.student_epochs or max(3, least))

    def _teach(self, network: Network, run: Callable[..., None], random: np.random.Generator) -> dict[str, Tensor]:
        with torch.no_grad():
            size = network.states(self.examples[0].queries).shape[1]
        head = torch.nn.Linear(size, self.outputs, device=network.device)

        def loss(examples: Sequence[Example]) -> Tensor:
            logits = head(network.states([query for example in examples for query in example.queries]))
            return TEMPERATURE**2 * _divergence(logits.flatten() / TEMPERATURE, examples)

        run([*network.parameters(), *head.parameters()], [Objective(self.examples, loss)])
        return {HEAD: torch.cat([head.weight, head.bias[:, None]], 1)}


def _divergence(outputs: Tensor, examples: Sequence[Example]) -> Tensor:
    """The summed KL divergence from the targets, which for a certain label is the cross-entropy.

    A label's logit is the mean of its outputs, so of its words' logits. Options that a row lacks take no part.
    """
    total = outputs.new_zeros(())
    for own, example in zip(outputs.split([len(example.labels) for example in examples]), examples, strict=True):
        labels, counts = np.unique(example.labels, return_counts=True)
        logits = own.new_tensor((labels[:, None] == example.labels) / counts[:, None]) @ own
        target = own.new_tensor(example.target[labels])
        total = total + torch.nn.functional.kl_div(logits.log_softmax(0), target, reduction="sum")
    return total
