"""Scoring with a model on this machine. The weights are loaded only when a score is not in the cache."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import transformers

from calibrant.backends import PromptError, Runtime
from calibrant.backends.cache import Cache
from calibrant.backends.checkpoint import Checkpoint
from calibrant.backends.engine import Engine, Output, merge
from calibrant.backends.fast import FastEngine, is_served
from calibrant.backends.hardware import pick_device, pick_dtype
from calibrant.backends.plain import PlainEngine
from calibrant.backends.queries import Encoder, Query
from calibrant.errors import CalibrantError, LocatedError
from calibrant.prompts.prompt import Prompt

SCORING_VERSION = 1  # raise it when the same queries would get other scores
_SECONDS_BETWEEN_SAVES = 1


class LocalBackend:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, max_length: int | None = None) -> None:
        self.checkpoint = checkpoint
        self.name = checkpoint.name
        self.device = pick_device(runtime.device)
        self.dtype = pick_dtype(runtime.dtype, self.device)
        self.fast = runtime.fast and is_served(checkpoint.config)
        self.encoder = Encoder(checkpoint, max_length)
        self.cache = Cache() if runtime.cache else None
        self.shortened = 0

    @property
    def revision(self) -> str:
        return self.checkpoint.revision

    @property
    def sees_ahead(self) -> bool:
        return self.encoder.sees_ahead

    @cached_property
    def engine(self) -> Engine:
        return (FastEngine if self.fast else PlainEngine)(self.checkpoint, self.dtype, self.device)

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
        return self.read(asked, "target", advance)

    def read(self, asked: Sequence[list[Query]], output: Output, advance: Callable[[float], None]) -> list[np.ndarray]:
        """For each list of queries, their values end to end."""
        cache = None if output == "vocabulary" else self.cache  # too large to be worth keeping
        keys = [self._key(queries, output) for queries in asked]
        known = cache.get(keys) if cache else {}
        missing = {key: queries for key, queries in zip(keys, asked, strict=True) if key not in known}
        advance(len(asked) - len(missing))
        unsaved: dict[bytes, bytes] = {}
        saved_at = time.monotonic()
        try:
            for finished in self._compute(missing, output):
                known |= finished
                unsaved |= finished
                advance(len(finished))
                if cache and time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    cache.put(unsaved)
                    unsaved, saved_at = {}, time.monotonic()
        finally:
            if cache and unsaved:
                cache.put(unsaved)
        return [np.frombuffer(known[key], np.float32) for key in keys]

    def _queries(self, index: int, prompt: Prompt, chat: bool) -> list[Query]:
        try:
            queries, was_cut = self.encoder.fitted(prompt, chat)
        except CalibrantError as error:
            raise PromptError(index, str(error)) from error
        for answer, query in zip(prompt.answers, queries, strict=True):
            if not len(query.targets):
                raise PromptError(index, f"the model sees nothing in the answer {answer!r}. Write it in words.")
        self.shortened += was_cut
        return queries

    def _key(self, queries: list[Query], output: Output) -> bytes:
        digest = hashlib.sha256(self._identity + output.encode())
        for query in queries:
            for part in query:
                digest.update(len(part).to_bytes(4) + part.tobytes())
        return digest.digest()[:16]

    @cached_property
    def _identity(self) -> bytes:
        """Everything besides the tokens that changes a score."""
        if not self.cache:
            return b""  # spares reading a local model's files for their digest
        parts = (
            SCORING_VERSION,
            transformers.__version__,
            self.revision,
            self.dtype,
            self.device.type,
            self.fast,
        )
        return repr(parts).encode()

    def _compute(self, prompts: dict[bytes, list[Query]], output: Output) -> Iterator[dict[bytes, bytes]]:
        """After each batch, the scores of the prompts that it finished."""
        if not prompts:
            return
        keys = list(prompts)
        queries = [query for asked in prompts.values() for query in asked]
        bounds = np.cumsum([0, *map(len, prompts.values())])
        prompt_of = np.repeat(np.arange(len(keys)), np.diff(bounds))
        reads = np.array([len(query.targets) for query in queries])
        unread = np.add.reduceat(reads, bounds[:-1])
        # Masks are filled independently, so a sum would only count them: their mean favours no length.
        weights = 1 / reads if self.checkpoint.kind == "masked" else np.ones(len(reads))
        totals = None
        for owners, values in self.engine.run(merge(queries), output):
            if np.isnan(values).any():
                raise LocatedError(
                    f"The model {self.name!r} gave scores that are not numbers. "
                    "Try --dtype float32, and check that its weights are not damaged."
                )
            totals = np.zeros((len(queries), values.shape[1])) if totals is None else totals
            np.add.at(totals, owners, values * weights[owners, None])
            np.subtract.at(unread, prompt_of[owners], 1)
            finished = [index for index in np.unique(prompt_of[owners]) if not unread[index]]
            yield {keys[i]: totals[bounds[i] : bounds[i + 1]].astype(np.float32).tobytes() for i in finished}
