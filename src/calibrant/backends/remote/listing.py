"""Servers that show only the likeliest tokens, as text: OpenAI, Ollama, and any other that is compatible."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from calibrant.backends.remote.connection import Connection, Refused
from calibrant.backends.remote.server import PLACEHOLDER, PROBE, TOP, Score, Server, bound, checked

Top = list[tuple[str, float]]
_CHARACTERS_PER_TOKEN = 4
_MOST_TOKENS = 16
_REDRAWS = 6


class Step(NamedTuple):
    token: str  # that the model wrote
    top: Top


class ListingServer(Server):
    @abstractmethod
    def write(self, text: str, chat: bool, tokens: int) -> list[Step]:
        """The likeliest continuation, or under `chat` reply."""

    def continues(self, chat: bool) -> bool:
        """Whether the start of an answer can be given to the model, to read what would follow it."""
        return not chat

    def score(self, text: str, answers: Sequence[str], chat: bool) -> list[Score]:
        context, continues = text.rstrip(), self.continues(chat)
        # A reply cannot be started for the model, but its own likeliest one shows the lists along one way.
        steps = self._written(context, chat, 1 if continues else min(max(map(len, answers)) // 2 + 1, _MOST_TOKENS))
        along = {"".join(step.token for step in steps[:index]): step.top for index, step in enumerate(steps)}

        @cache
        def after(said: str) -> Top | None:
            return along.get(said) or (self._written(context + said, chat, 1)[0].top if continues else None)

        # A chat model writes `Positive` for `positive`. But `a` is a word, and not the option A.
        folds = len({answer.casefold() for answer in answers}) == len(answers)
        return [_follow(after, "", answer, str.casefold if folds and len(answer) > 1 else str) for answer in answers]

    def length(self, text: str, answers: Sequence[str], chat: bool) -> int:
        return (len(text) + max(map(len, answers))) // _CHARACTERS_PER_TOKEN

    def requests(self, answers: Sequence[str]) -> int:
        return 1 + sum(len(answer) // (2 * _CHARACTERS_PER_TOKEN) for answer in answers)

    def _written(self, text: str, chat: bool, tokens: int) -> list[Step]:
        with self.reading():
            steps = self.write(text or "\n", chat, tokens)
            bound([value for _, value in steps[0].top])  # which fails on an empty list
            return steps


def _follow(after: Callable[[str], Top | None], said: str, rest: str, fold: Callable[[str], str]) -> Score:
    """The log-probability of writing `rest` after `said`, by the longest listed token that starts it."""
    top = after(said)
    if top is None:
        return Score(0.0, True)
    pieces = [(fold(token if said else token.lstrip()), value, token) for token, value in top if value > PLACEHOLDER]
    starts = [one for one in pieces if one[0] and fold(rest).startswith(one[0])]
    unlisted = bound([value for _, value in top])
    if not starts:
        return unlisted
    piece, _, token = max(starts, key=lambda one: (len(one[0]), one[1]))
    value = float(np.logaddexp.reduce([value for other, value, _ in starts if other == piece]))
    if piece == fold(rest):
        return Score(value)
    further = _follow(after, said + token, fold(rest)[len(piece) :], fold)
    # If that way led nowhere, the answer may as well be one token that is not listed.
    return Score(max(value + further.value, unlisted.value if further.is_bound else -np.inf), further.is_bound)


def _steps(entries: list[dict[str, Any]]) -> list[Step]:
    return [
        Step(entry["token"], [(one["token"], checked(one["logprob"])) for one in entry["top_logprobs"]])
        for entry in entries
    ]


class OllamaServer(ListingServer):
    """Its own route, since the compatible one drops log-probabilities, and cuts long prompts without a word."""

    workers = 4

    def __init__(self, connection: Connection, model: str) -> None:
        super().__init__(connection, model)
        with self.reading():
            digests = {one["name"]: one["digest"] for one in connection.ask(f"{connection.root}/api/tags")["models"]}
        self.description = digests.get(model, digests.get(f"{model}:latest"))

    def write(self, text: str, chat: bool, tokens: int) -> list[Step]:
        """Ollama reports nothing on an end token or a part of a character, so then it is made to draw another.

        The list that comes with a token is the same at every temperature.
        """
        settings = {"stream": False, "logprobs": True, "top_logprobs": TOP, "truncate": False, "think": False}
        ask = partial(self.connection.ask, f"{self.connection.root}/api/generate", model=self.model, prompt=text)
        drawing = {"num_predict": 1, "temperature": 100, "top_k": 200, "top_p": 1}
        attempts = [{"num_predict": tokens, "temperature": 0}, *(drawing | {"seed": seed} for seed in range(_REDRAWS))]
        replies = (ask(raw=not chat, options=options, **settings) for options in attempts)
        return _steps(next((reply["logprobs"] for reply in replies if reply.get("logprobs")), []))


class OpenAIServer(ListingServer):
    """Models and gateways differ in the requests that they take, so a probe finds the best one before any row."""

    def __init__(self, connection: Connection, model: str) -> None:
        super().__init__(connection, model)
        self._routes: dict[bool, partial[list[Step]]] = {}
        self._probing = threading.Lock()

    def write(self, text: str, chat: bool, tokens: int) -> list[Step]:
        return self._route(chat)(text, tokens)

    def continues(self, chat: bool) -> bool:
        return self._route(chat).func == self._complete

    def _route(self, chat: bool) -> partial[list[Step]]:
        with self._probing:
            if chat not in self._routes:
                self._routes[chat] = self._probed(chat)
            return self._routes[chat]

    def _probed(self, chat: bool) -> partial[list[Step]]:
        routes = [partial(self._complete, top) for top in (TOP, 5) if not chat]
        routes += [
            partial(self._reply, top, limit) for limit in ("max_tokens", "max_completion_tokens") for top in (TOP, 5)
        ]
        refusals = []
        for route in routes:
            try:
                with self.reading():
                    bound([value for _, value in route(PROBE, 1)[0].top])
                return route
            except Refused as error:
                refusals.append(error)
        raise next((error for error in refusals if "log-probabilities" in str(error)), refusals[-1])

    def _complete(self, top: int, text: str, tokens: int) -> list[Step]:
        found = self._ask("completions", prompt=text, max_tokens=tokens, logprobs=top)
        if "content" in found:  # some answer in the chat shape
            return _steps(found["content"])
        return [Step("", [(token, checked(value)) for token, value in found["top_logprobs"][0].items()])]

    def _reply(self, top: int, limit: str, text: str, tokens: int) -> list[Step]:
        settings = {"logprobs": True, "top_logprobs": top, limit: tokens}
        return _steps(
            self._ask("chat/completions", messages=[{"role": "user", "content": text}], **settings)["content"]
        )

    def _ask(self, route: str, **body: Any) -> Any:
        reply = self.connection.ask(f"{self.connection.api}/{route}", model=self.model, temperature=0, **body)
        return reply["choices"][0]["logprobs"]
