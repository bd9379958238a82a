"""The backend for a served model: which kind of server it is, the order of requests, long prompts, and the cache."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from calibrant.backends import BOUNDED, SHORTENED, Runtime, about_prompt, open_backend
from calibrant.backends.cache import Cache, digest_of, through
from calibrant.backends.remote.connection import Connection, Refused, TooLong, setting
from calibrant.backends.remote.exact import LlamaServer, VllmServer
from calibrant.backends.remote.listing import OllamaServer, OpenAIServer
from calibrant.backends.remote.server import Server
from calibrant.errors import LocatedError
from calibrant.prompts.prompt import Prompt
from calibrant.prompts.truncation import shorten

SCORING_VERSION = 1  # raise it when the same prompts would get other scores
_SAME_WEIGHTS = 0.1  # nats by which a probe may move, as it does with the server's load


class RemoteBackend:
    sees_ahead = False
    precision = "served"

    def __init__(self, model: str, runtime: Runtime, revision: str | None, max_length: int | None) -> None:
        self.name, self.runtime, self.max_length = model, runtime, max_length
        self.connection = Connection(str(runtime.base_url))
        self.cache = Cache() if runtime.cache else None
        self.remarks: Counter[str] = Counter()
        if revision and revision != self.revision:
            raise LocatedError(
                f"The server {self.connection.api} has other weights for {model!r} than the classifier was fitted "
                "with. Serve those, or fit again."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process connects by itself, with the key of its own environment."""
        return open_backend, (self.name, self.runtime, None, self.max_length)

    @cached_property
    def server(self) -> Server:
        connection, models = self.connection, []
        with suppress(Refused, LookupError, TypeError):
            models = [dict(one) for one in connection.ask(f"{connection.api}/models")["data"]]
        # llama-server has one model, and takes any name for it.
        listed = next((one for one in models if one.get("id") == self.name), models[0] if models else {})
        with suppress(Refused):
            if listed.get("owned_by") == "llamacpp":
                return LlamaServer(connection, self.name, listed)
            if listed.get("owned_by") == "vllm":
                return VllmServer(connection, self.name, listed)
            if not connection.api.startswith("https://api.openai.com/"):
                return OllamaServer(connection, self.name)
        return OpenAIServer(connection, self.name)

    @property
    def revision(self) -> str:
        return hashlib.sha256(json.dumps(self.server.description).encode()).hexdigest()[:16]

    def unload(self) -> None:
        pass

    def check_words(self, prompt: Prompt, chat: bool) -> None:
        for word in prompt.answers:
            if not word.strip() or prompt.answers.count(word) > 1:
                raise LocatedError(
                    f"The label word {word!r} is empty or is given twice. "
                    "Give each label words of its own under `labels:` in a task file."
                )

    def requests(self, prompts: Sequence[Prompt]) -> float:
        return float(np.mean([self.server.requests(prompt.answers) for prompt in prompts]))

    def seconds(self, prompts: Sequence[Prompt], chat: bool) -> float:
        """The time of one prompt is measured once. Its scores are in the cache afterwards."""
        if "_seconds" not in vars(self):
            started = time.monotonic()
            self.score(prompts[:1], chat, lambda _: None)
            self._seconds = time.monotonic() - started
        return self._seconds

    def score(self, prompts: Sequence[Prompt], chat: bool, advance: Callable[[float], None]) -> list[np.ndarray]:
        keys = [digest_of(self._identity + repr((chat, prompt)).encode(), ()) for prompt in prompts]
        places = dict(zip(keys, range(len(prompts)), strict=True))

        def compute(missing: list[bytes]) -> Iterator[dict[bytes, bytes]]:
            # Neighbours in this order share the longest prefixes, which the server then has in its cache.
            missing.sort(key=lambda key: prompts[places[key]].render())
            return self._concurrently(lambda key: self._score(places[key], prompts[places[key]], chat), missing)

        found = [np.frombuffer(value, np.float32) for value in through(self.cache, keys, compute, advance)]
        self.remarks += Counter({SHORTENED: sum(int(own[0]) for own in found)})
        self.remarks += Counter({BOUNDED: sum(int(own[1]) for own in found)})
        return [own[2:] for own in found]

    def _concurrently(self, work: Callable[[bytes], bytes], keys: list[bytes]) -> Iterator[dict[bytes, bytes]]:
        """The first goes alone, so that shots are computed once. After a failure, those under way are still kept."""
        yield {keys[0]: work(keys[0])}
        pool = ThreadPoolExecutor(max(round(setting("CALIBRANT_CONCURRENCY", self.server.workers)), 1))
        futures = {pool.submit(work, key): key for key in keys[1:]}
        try:
            for future in as_completed(futures):
                if future.exception():
                    pool.shutdown(cancel_futures=True)
                    yield {
                        key: one.result() for one, key in futures.items() if not (one.cancelled() or one.exception())
                    }
                yield {futures[future]: future.result()}
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _score(self, index: int, prompt: Prompt, chat: bool) -> bytes:
        """Whether the prompt was cut, whether any score is a bound, and then the scores."""
        server = self.server
        answers = [server.escape(answer) for answer in prompt.answers]

        def text(of: Prompt) -> str:
            return "".join(of.render(server.escape)[:2])

        def fits(shorter: Prompt) -> bool:
            return server.length(text(shorter), answers, chat) <= limit

        limit = min(server.context, self.max_length or server.context)
        while True:
            with about_prompt(index):
                cut = prompt if fits(prompt) else shorten(prompt, fits)
            try:
                scores = server.score(text(cut), answers, chat)
            except TooLong:  # the server did not say its limit beforehand
                limit = 0.75 * server.length(text(cut), answers, chat) - 1
            else:
                remarks = [cut is not prompt, any(score.is_bound for score in scores)]
                return np.array(remarks + [score.value for score in scores], np.float32).tobytes()

    @cached_property
    def _identity(self) -> bytes:
        """Everything besides the prompt that changes a score, new weights under an old name included."""
        named = repr((SCORING_VERSION, self.connection.api, self.name, self.revision)).encode()
        key, probe = digest_of(named, ()), np.array(self.server.probe(), np.float32)
        if self.cache:
            earlier = self.cache.get([key]).get(key)
            if earlier is not None and np.allclose(np.frombuffer(earlier, np.float32), probe, atol=_SAME_WEIGHTS):
                probe = np.frombuffer(earlier, np.float32)
            self.cache.put({key: probe.tobytes()})
        return named + repr((self.max_length, self.server.context)).encode() + probe.tobytes()
