"""Turning a prompt into queries, one per answer: what the model reads, and which tokens are scored where.

This is the only place where causal, masked and encoder-decoder models are asked in different ways.
"""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from calibrant.backends import SHORTENED
from calibrant.backends.checkpoint import Checkpoint
from calibrant.backends.tokens import Tokens, shared_length
from calibrant.errors import LocatedError
from calibrant.prompts.chat import MESSAGES, wrapper
from calibrant.prompts.prompt import Origin, Prompt
from calibrant.prompts.truncation import shorten

NO_TOKENS = np.zeros(0, np.int32)
_SENTINEL = "<extra_id_0>"


class Query(NamedTuple):
    tokens: np.ndarray  # the input; the decoder's, where there is an encoder
    positions: np.ndarray  # where in `tokens` the model's prediction is read
    targets: np.ndarray  # the token whose log-probability is read at each position
    source: np.ndarray = NO_TOKENS  # the encoder's input
    branches: np.ndarray = NO_TOKENS  # where several templates share the input, as `branching` says

    @property
    def length(self) -> int:
        return max(len(self.tokens), len(self.source))


def _continuing(tokens: np.ndarray, start: int, source: np.ndarray = NO_TOKENS) -> Query:
    """Score `tokens[start:]`, each from the position before it."""
    return Query(tokens[:-1], np.arange(start - 1, len(tokens) - 1), tokens[start:], source)


class Encoder:
    def __init__(self, checkpoint: Checkpoint, max_length: int | None = None) -> None:
        if max_length is not None and max_length < 1:
            raise LocatedError(f"The length limit is {max_length} tokens. Give a positive number.")
        self.checkpoint = checkpoint
        self.tokenizer = checkpoint.tokenizer
        self.tokens = Tokens(self.tokenizer)
        self.limit = min(checkpoint.context, max_length or checkpoint.context)
        self.remarks: Counter[str] = Counter()

    @cached_property
    def sees_ahead(self) -> bool:
        kind = self.checkpoint.kind
        return kind == "masked" or (kind != "causal" and _SENTINEL in self.tokenizer.get_added_vocab())

    def limited(self, max_length: int) -> "Encoder":
        shorter = copy.copy(self)
        shorter.limit, shorter.remarks = min(self.limit, max_length), Counter()
        return shorter

    def weights(self, queries: Sequence[Query]) -> np.ndarray:
        """What each query's sum of log-probabilities is multiplied by.

        Masks are filled independently, so a sum would mostly count them. Their mean favours no length.
        """
        reads = np.array([len(query.targets) for query in queries])
        return 1 / reads if self.checkpoint.kind == "masked" else np.ones(len(reads))

    def fitted(self, prompt: Prompt, chat: bool) -> list[Query]:
        """The queries of the prompt, cut to the model's context if need be."""
        return self._cut_to_fit(prompt, partial(self.queries, chat=chat), self.limit)

    def whole(self, prompt: Prompt, spare: int = 0) -> Query:
        """A query for the state that stands for a prompt's whole text, which leaves `spare` tokens of the context."""
        if self.checkpoint.kind == "encoder-decoder":
            raise LocatedError(f"The model {self.checkpoint.name!r} cannot embed rows. Use a masked or causal one.")
        return self._cut_to_fit(prompt, self._whole, self.limit - spare)[0]

    def pair(self, prompt: Prompt) -> Query:
        """A query for the first state over the prompt's two fields, joined as a model of pairs was trained on them."""
        return self._cut_to_fit(prompt, self._pair, self.limit)[0]

    def _pair(self, prompt: Prompt) -> list[Query]:
        first, second = (self.tokens.ids(self.tokens.escape(text)) for text, _ in prompt.after + prompt.before)
        tokens = np.concatenate([self.tokens.lead, first, self.tokens.between, second, self.tokens.trail])
        return [Query(tokens, np.array([0]), tokens[:1])]

    def _cut_to_fit(self, prompt: Prompt, ask: Callable[[Prompt], list[Query]], limit: int) -> list[Query]:
        most = 100 * limit  # characters; far more than can fit, and not worth tokenizing
        cut = prompt.with_fields_cut(most) if prompt.longest_field() > most else prompt
        while True:
            queries = ask(cut)
            longest = max(range(len(queries)), key=lambda index: queries[index].length)
            if queries[longest].length <= limit:
                self.remarks[SHORTENED] += cut is not prompt
                return queries
            alone = replace(cut, answers=(cut.answers[longest],))
            cut = replace(shorten(alone, lambda shorter: ask(shorter)[0].length <= limit), answers=cut.answers)

    def _whole(self, prompt: Prompt) -> list[Query]:
        ids = self.tokens.ids(prompt.render(self.tokens.escape)[1])
        if self.checkpoint.kind == "masked":
            tokens, position = np.concatenate([self.tokens.lead, ids, self.tokens.trail]), 0
        else:
            tokens = np.concatenate([self.tokens.lead, ids, self._start])
            position = len(tokens) - 1
        return [Query(tokens, np.array([position]), tokens[[position]])]

    @cached_property
    def _start(self) -> np.ndarray:
        """The token that stands between documents."""
        known = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
        return np.array([next(token for token in known if token is not None)], np.int32)

    def queries(self, prompt: Prompt, chat: bool) -> list[Query]:
        shots, before, after = prompt.render(self.tokens.escape)
        answers = [self.tokens.escape(answer) for answer in prompt.answers]
        if chat:
            opening, closing = self._chat_wrapper
            shots, before = opening + shots, before.rstrip() + closing
        if self.checkpoint.kind == "masked":
            return self._masked(shots + before, answers, after)
        if self.checkpoint.kind == "causal":
            return self._causal(shots, before, answers, NO_TOKENS if chat else self.tokens.lead)
        if any(piece.origin is not Origin.TEMPLATE for piece in prompt.after):
            return self._decoded(shots + before + _SENTINEL + after, answers, self.tokens.ids(_SENTINEL))
        return self._decoded(shots + before, answers, NO_TOKENS)

    def _causal(self, shots: str, before: str, answers: list[str], lead: np.ndarray) -> list[Query]:
        # White space before the slot belongs to the answer's first token.
        context = (shots + before).rstrip()
        space, shots = (shots + before)[len(context) :], context[: len(shots)]
        ids = self.tokens.extend(shots, self.tokens.ids(shots), context[len(shots) :])
        wholes = [self.tokens.extend(context, ids, space + answer) for answer in answers]
        start = min(min(shared_length(ids, whole), len(whole) - 1) for whole in wholes)
        if len(lead) and start >= len(lead) and np.array_equal(ids[: len(lead)], lead):
            lead = NO_TOKENS  # the template has written it
        elif start <= 0 and not len(lead):  # a first token needs something to be predicted from
            lead = self._start
        return [_continuing(np.concatenate([lead, whole]), len(lead) + max(start, 0)) for whole in wholes]

    def _masked(self, before: str, answers: list[str], after: str) -> list[Query]:
        filled = [self.tokens.ids_and_spans(before + answer + after) for answer in answers]
        # A token that spans a join in one answer widens the slot for all of them.
        left, right = len(before), 0
        for answer, (_, spans) in zip(answers, filled, strict=True):
            end = len(before) + len(answer)
            touching = spans[(spans[:, 1] > len(before)) & (spans[:, 0] < end)]
            left, right = touching[:, 0].min(initial=left), (touching[:, 1] - end).max(initial=right)
        queries = []
        for answer, (ids, spans) in zip(answers, filled, strict=True):
            inside = np.flatnonzero((spans[:, 1] > left) & (spans[:, 0] < len(before) + len(answer) + right))
            inside = inside[[not self.tokens.is_blank(token) for token in ids[inside].tolist()]]
            tokens = np.concatenate([self.tokens.lead, ids, self.tokens.trail])
            positions = inside + len(self.tokens.lead)
            tokens[positions] = self.tokenizer.mask_token_id
            queries.append(Query(tokens, positions, ids[inside]))
        return queries

    def _decoded(self, text: str, answers: list[str], sentinel: np.ndarray) -> list[Query]:
        context = text.rstrip()
        source = np.concatenate([self.tokens.lead, self.tokens.ids(context), self.tokens.trail])
        opening = np.array([self.checkpoint.config.decoder_start_token_id, *sentinel], np.int32)
        wholes = (np.concatenate([opening, self.tokens.ids(text[len(context) :] + answer)]) for answer in answers)
        return [_continuing(whole, len(opening), source) for whole in wholes]

    @cached_property
    def _chat_wrapper(self) -> tuple[str, str]:
        """What the chat template writes before and after the user's message."""
        if self.checkpoint.kind == "masked" or not self.tokenizer.chat_template:
            raise LocatedError(
                f"The task has `chat: true`, but the model {self.checkpoint.name!r} has no chat template. "
                "Remove that line, or choose a chat model."
            )
        settings = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        return wrapper(self.tokenizer.apply_chat_template(MESSAGES, **settings))
