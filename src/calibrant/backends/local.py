"""Scoring with a model on this machine. The weights are loaded only when a score is not in the cache."""

import copy
import gc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from calibrant.backends import PromptError, Runtime, about_prompt, open_backend
from calibrant.backends.branching import slot_queries
from calibrant.backends.cache import Cache, digest_of, through
from calibrant.backends.checkpoint import Checkpoint
from calibrant.backends.engine import Engine, Output, merge
from calibrant.backends.fast import FastEngine, is_served
from calibrant.backends.fast.batching import arrange, common_prefix
from calibrant.backends.hardware import gains_by_int8, pick_device, pick_dtype, product_rate
from calibrant.backends.plain import PlainEngine
from calibrant.backends.queries import Encoder, Query
from calibrant.backends.writing import Writer
from calibrant.errors import LocatedError
from calibrant.prompts.prompt import Prompt

SCORING_VERSION = 1  # raise it when the same queries would get other scores
_DISTRIBUTIONS_AT_ONCE = 128
_TOKENS_IN_WRITING = 8192  # of a batch, whose keys and values are all in memory
_EFFICIENCY = 0.55  # the share of the matrix products' rate that a whole run reaches


class LocalBackend:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, max_length: int | None = None) -> None:
        self.checkpoint = checkpoint
        self.name = checkpoint.name
        self.device = pick_device(runtime.device)
        self.dtype = pick_dtype(runtime.dtype, self.device)
        self.fast = runtime.fast and is_served(checkpoint.config)
        self.encoder = Encoder(checkpoint, max_length)
        self.remarks = self.encoder.remarks
        self.cache = Cache() if runtime.cache else None
        self.runtime = runtime

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the same model at the same precision, on a device of its own."""
        return open_backend, (self.name, replace(self.runtime, dtype=self.precision), self.revision, self.encoder.limit)

    def __copy__(self) -> "LocalBackend":
        twin = object.__new__(LocalBackend)
        vars(twin).update(vars(self))
        return twin

    @property
    def revision(self) -> str:
        return self.checkpoint.revision

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @property
    def sees_ahead(self) -> bool:
        return self.encoder.sees_ahead

    @property
    def has_words(self) -> bool:
        return not self.checkpoint.is_classifier

    @cached_property
    def engine(self) -> Engine:
        if self.fast:
            return FastEngine(self.checkpoint, self.dtype, self.device, self.runtime.int8)
        return PlainEngine(self.checkpoint, self.dtype, self.device)

    def for_features(self) -> "LocalBackend":
        is_free = self.runtime.dtype == "auto" and self.fast and self.checkpoint.kind == "masked"
        runtime = replace(self.runtime, int8=is_free and gains_by_int8(self.device))
        return self._but(checkpoint=self.checkpoint.for_features(), runtime=runtime)

    def unload(self) -> None:
        for name in vars(self).keys() & {"engine", "_writer"}:
            delattr(self, name)
            gc.collect()  # a model's modules refer to each other

    def tuned(self, changes: Path) -> "LocalBackend":
        return self._but(checkpoint=self.checkpoint.tuned(changes))

    def _but(self, **changes: Any) -> "LocalBackend":
        twin = copy.copy(self)
        vars(twin).update(changes)
        twin.unload()
        return twin

    def check_words(self, prompt: Prompt, chat: bool) -> None:
        unknown = self.encoder.tokenizer.unk_token_id
        seen: dict[bytes, str] = {}
        for word, query in zip(prompt.answers, self.encoder.queries(prompt, chat), strict=True):
            if not word.strip() or not len(query.targets) or unknown in query.targets.tolist():
                raise LocatedError(
                    f"The label word {word!r} is empty or unknown to the model {self.name!r}. "
                    "Give the label another word under `labels:` in a task file, or choose a model for its language."
                )
            if query.targets.tobytes() in seen:
                raise LocatedError(
                    f"The label words {seen[query.targets.tobytes()]!r} and {word!r} are the same to the model "
                    f"{self.name!r}. Give each label words of its own under `labels:` in a task file."
                )
            seen[query.targets.tobytes()] = word

    def score(self, prompts: Sequence[Prompt], chat: bool, advance: Callable[[float], None]) -> list[np.ndarray]:
        asked = [self._queries(index, prompt, chat) for index, prompt in enumerate(prompts)]
        return self._read(asked, "target", advance)

    def embed(self, prompts: Sequence[Prompt], advance: Callable[[float], None], precise: bool = False) -> np.ndarray:
        reader = self
        output: Output = "mean" if self.checkpoint.is_embedder else "state"
        if precise and self.checkpoint.kind == "masked" and self.dtype != torch.float32:
            reader = self._but(dtype=torch.float32, fast=False)  # the plain path loads without laying out the weights
        return np.array(reader._read([[self.encoder.whole(prompt)] for prompt in prompts], output, advance))

    def states(self, prompts: Sequence[Sequence[Prompt]], chat: bool, advance: Callable[[float], None]) -> np.ndarray:
        may_branch, asked = self.fast and self.checkpoint.kind == "masked", []
        for index, own in enumerate(prompts):
            with about_prompt(index):
                asked.append(slot_queries(self.encoder, own, chat, may_branch, self.has_words))
        found = np.array(self._read(asked, "layers", advance))
        return found.reshape(len(prompts), len(prompts[0]), 2, -1).transpose(1, 2, 0, 3).copy()

    def word_vectors(self, words: Sequence[Sequence[str]], chat: bool) -> np.ndarray:
        def first_token(word: str) -> int:
            ids = self.encoder.tokens.ids(("" if chat else " ") + self.encoder.tokens.escape(word)).tolist() or [0]
            return next((token for token in ids if not self.encoder.tokens.is_blank(token)), ids[0])

        def compute(missing: list[bytes]) -> Iterator[dict[bytes, bytes]]:
            weights = self.engine.vocabulary.detach()
            yield {key: weights[tokens[key]].float().mean(0).cpu().numpy().tobytes() for key in missing}

        firsts = [list(map(first_token, own)) for own in words]
        keys = [digest_of(self._identity("vocabulary"), [np.array(own)]) for own in firsts]
        tokens = dict(zip(keys, firsts, strict=True))
        return np.array(
            [np.frombuffer(value, np.float32) for value in through(self.cache, keys, compute, lambda _: None)]
        )

    def words_at_slot(
        self, prompts: Sequence[Prompt], chat: bool, advance: Callable[[float], None]
    ) -> tuple[list[str], np.ndarray]:
        words = self.encoder.tokens.words("" if chat else " ")
        tokens, rows = np.array(list(words.values())), []
        for start in range(0, len(prompts), _DISTRIBUTIONS_AT_ONCE):
            asked = []
            for index, prompt in enumerate(prompts[start : start + _DISTRIBUTIONS_AT_ONCE], start):
                (query,) = self._queries(index, replace(prompt, answers=(next(iter(words)),)), chat)
                asked.append([query._replace(positions=query.positions[-1:], targets=query.targets[-1:])])
            rows += [distribution[tokens] for distribution in self._read(asked, "vocabulary", advance)]
        return list(words), np.array(rows)

    def generate(
        self,
        prompts: Sequence[Prompt],
        chat: bool,
        most_tokens: int,
        seed: int | None,
        advance: Callable[[float], None],
    ) -> list[str]:
        """Not cached, since the cache holds no text."""
        writer, encoder = self._writer, self.encoder.limited(max(self.encoder.limit - most_tokens, 1))
        inputs = [encoder.fitted(replace(prompt, answers=(" a",)), chat)[0] for prompt in prompts]
        contexts = [query.tokens[: query.positions[0] + 1] for query in inputs]
        order = sorted(range(len(contexts)), key=lambda index: len(contexts[index]))
        texts: dict[int, tuple[str, bool]] = {}
        size = max(_TOKENS_IN_WRITING // (len(contexts[order[-1]]) + most_tokens), 1)
        for start in range(0, len(order), size):
            batch = order[start : start + size]
            texts.update(zip(batch, writer.continued([contexts[i] for i in batch], most_tokens, seed), strict=True))
            advance(len(batch))
        return [texts[index][0] for index in range(len(prompts))]

    @cached_property
    def _writer(self) -> Writer:
        return Writer(self.checkpoint, self.dtype, self.device)

    def seconds(self, prompts: Sequence[Prompt], chat: bool) -> float:
        encoder = self.encoder.limited(self.encoder.limit)  # a copy, so that these do not count as shortened
        passes = merge([query for prompt in prompts for query in encoder.fitted(prompt, chat)])
        tokens = sum(len(one.tokens) + len(one.source) for one in passes)
        if self.fast:
            costs = arrange(passes, self.checkpoint.kind)[0]
            tokens = int(costs.sum()) - common_prefix(passes, self.checkpoint.kind)
        return self.seconds_for(tokens / len(prompts))

    def seconds_for(self, tokens: float) -> float:
        """About how long forward passes over so many tokens take, from a short timing of matrix products."""
        config = self.checkpoint.config.get_text_config()
        inner = getattr(config, "intermediate_size", None) or 4 * config.hidden_size
        weights = config.num_hidden_layers * config.hidden_size * (4 * config.hidden_size + 2 * inner)
        return float(2 * weights * tokens / (_EFFICIENCY * product_rate(self.device, self.dtype)))

    def _read(self, asked: Sequence[list[Query]], output: Output, advance: Callable[[float], None]) -> list[np.ndarray]:
        """For each list of queries, their values end to end."""
        cache = None if output == "vocabulary" else self.cache  # too large to be worth keeping
        identity = self._identity(output) if cache else b""
        keys = [_key(identity, queries) for queries in asked]
        by_key = dict(zip(keys, asked, strict=True))
        values = through(
            cache, keys, lambda missing: self._compute({key: by_key[key] for key in missing}, output), advance
        )
        return [np.frombuffer(value, np.float32) for value in values]

    def _queries(self, index: int, prompt: Prompt, chat: bool) -> list[Query]:
        with about_prompt(index):
            queries = self.encoder.fitted(prompt, chat)
        for answer, query in zip(prompt.answers, queries, strict=True):
            if not len(query.targets):
                raise PromptError(index, f"the model sees nothing in the answer {answer!r}. Write it in words.")
        return queries

    def _identity(self, output: Output) -> bytes:
        """Everything besides the tokens that changes a score."""
        weights = (self.revision, self.checkpoint.changes and self.checkpoint.changes.name)
        arithmetic = (SCORING_VERSION, transformers.__version__, self.dtype, self.device.type, self.fast)
        return repr((output, weights, arithmetic + ("int8",) * self.runtime.int8)).encode()

    def _compute(self, prompts: dict[bytes, list[Query]], output: Output) -> Iterator[dict[bytes, bytes]]:
        """After each batch, the scores of the prompts that it finished."""
        keys = list(prompts)
        queries = [query for asked in prompts.values() for query in asked]
        bounds = np.cumsum([0, *map(len, prompts.values())])
        prompt_of = np.repeat(np.arange(len(keys)), np.diff(bounds))
        unread = np.add.reduceat([len(query.targets) for query in queries], bounds[:-1])
        weights = self.encoder.weights(queries)
        totals = None
        for owners, values in self.engine.run(merge(queries), output):
            if np.isnan(values).any():
                raise LocatedError(
                    f"The model {self.name!r} gave scores that are not numbers. "
                    "Try --dtype float32, and check that its weights are not damaged."
                )
            totals = np.zeros((len(queries), values.shape[1]), np.float32) if totals is None else totals
            if values.shape[1] == 1:
                np.add.at(totals, owners, values * weights[owners, None])
            else:  # a query has one such read
                totals[owners] = values
            np.subtract.at(unread, prompt_of[owners], 1)
            finished = [index for index in np.unique(prompt_of[owners]) if not unread[index]]
            yield {keys[i]: totals[bounds[i] : bounds[i + 1]].astype(np.float32).tobytes() for i in finished}


def _key(identity: bytes, queries: list[Query]) -> bytes:
    return digest_of(identity, (part for query in queries for part in query))
