"""Servers that give the log-probability of any token that is asked for: llama-server and vLLM."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

from calibrant.backends.remote.connection import Connection
from calibrant.backends.remote.server import PROBE, TOP, Score, Server, bound, checked
from calibrant.prompts.chat import MESSAGES, wrapper

Ids = tuple[int, ...]


class ExactServer(Server):
    def __init__(self, connection: Connection, model: str) -> None:
        super().__init__(connection, model)
        self.ids = lru_cache(maxsize=4096)(self._ids)

    @abstractmethod
    def tokenize(self, text: str, special: bool) -> Sequence[int]: ...

    @abstractmethod
    def conversation(self) -> str:
        """`MESSAGES` in the model's chat template."""

    @abstractmethod
    def next_tokens(self, prefix: Ids, tokens: Sequence[int]) -> dict[int, Score]: ...

    def score(self, text: str, answers: Sequence[str], chat: bool) -> list[Score]:
        wholes, start = self._wholes(text, answers, chat)
        wanted: dict[Ids, set[int]] = defaultdict(set)
        for whole in wholes:
            for place in range(start, len(whole)):
                wanted[whole[:place]].add(whole[place])
        with self.reading():
            found = {prefix: self.next_tokens(prefix, sorted(wanted[prefix])) for prefix in sorted(wanted)}
        steps = [[found[whole[:place]][whole[place]] for place in range(start, len(whole))] for whole in wholes]
        return [Score(sum(step.value for step in own), any(step.is_bound for step in own)) for own in steps]

    def length(self, text: str, answers: Sequence[str], chat: bool) -> int:
        return max(map(len, self._wholes(text, answers, chat)[0]))

    def probe(self) -> list[float]:
        return [score.value for score in self.score(PROBE, [" Paris"], False)]

    def is_control(self, text: str) -> bool:
        return len(self.ids(text)) == 1

    def _ask(self, route: str, **body: Any) -> Any:
        return self.connection.ask(f"{self.connection.root}/{route}", model=self.model, **body)

    def _ids(self, text: str, special: bool = False) -> Ids:
        with self.reading():
            return tuple(self.tokenize(text, special))

    def _wholes(self, text: str, answers: Sequence[str], chat: bool) -> tuple[list[Ids], int]:
        """The tokens of the text with each answer, and where scoring starts, by the rules of a local causal model."""
        if chat:
            text = self._wrapper[0] + text.rstrip() + self._wrapper[1]
        context = text.rstrip()
        ids = self.ids(context)
        wholes = [self._extended(context, text[len(context) :] + answer) for answer in answers]
        shared = takewhile(lambda column: len(set(column)) == 1, zip(ids, *wholes, strict=False))
        start = max(min(len(list(shared)), min(map(len, wholes)) - 1), 0)
        lead = () if ids[: len(self._lead)] == self._lead and ids else self._lead
        lead = lead if start or lead else self.ids("\n")  # a first token needs something to be predicted from
        return [lead + whole for whole in wholes], len(lead) + start

    def _extended(self, context: str, more: str) -> Ids:
        """Only the last two words are tokenized again. They are mostly the template's, so their tokens are known."""
        tail = context[len("".join(context.rsplit(" ", 2)[:1])) :]
        ids, alone, joined = self.ids(context), self.ids(tail), self.ids(tail + more)
        if len(alone) > 1 and alone[0] == joined[0] and ids[1 - len(alone) :] == alone[1:]:
            return ids[: 1 - len(alone)] + joined[1:]
        return self.ids(context + more)

    @cached_property
    def _lead(self) -> Ids:
        """The tokens that the model expects before any text."""
        wrapped = self.ids("a", True)
        return wrapped[: wrapped.index(self.ids("a")[0])]

    @cached_property
    def _wrapper(self) -> tuple[str, str]:
        with self.reading():
            return wrapper(self.conversation())


class LlamaServer(ExactServer):
    def __init__(self, connection: Connection, model: str, listed: dict[str, Any]) -> None:
        super().__init__(connection, model)
        self._text = lru_cache(maxsize=None)(self._detokenized)
        properties = connection.ask(f"{connection.root}/props")
        self.description = {name: (listed.get("meta") or {}).get(name) for name in ("n_vocab", "n_params", "size")}
        self.workers = properties.get("total_slots") or self.workers
        self.context = (properties.get("default_generation_settings", {}).get("n_ctx") or self.context) - 1

    def requests(self, answers: Sequence[str]) -> int:
        return sum(len(self.ids(f" {answer}")) for answer in answers)

    def tokenize(self, text: str, special: bool) -> Sequence[int]:
        return self._ask("tokenize", content=text, add_special=special)["tokens"]

    def conversation(self) -> str:
        return self._ask("apply-template", messages=MESSAGES, chat_template_kwargs={"enable_thinking": False})["prompt"]

    def next_tokens(self, prefix: Ids, tokens: Sequence[int]) -> dict[int, Score]:
        """A forced token comes with its log-probability before the bias, and the top list often settles the others."""
        found: dict[int, Score] = {}
        for token in tokens:
            if token not in found and "\ufffd" not in self._text(token):
                found |= self._forcing(prefix, token, 5 * TOP)
        if set(tokens) - found.keys():  # the server reports nothing on a part of a character, except in a top list
            found = self._forcing(prefix, self.ids("a")[0], 10**6) | found
        return {token: found[token] for token in tokens}

    def _forcing(self, prefix: Ids, token: int, top: int) -> dict[int, Score]:
        settings = {"n_predict": 1, "n_probs": top, "temperature": 0, "cache_prompt": True}
        (step,) = self._ask("completion", prompt=prefix, logit_bias=[[token, 1000]], **settings)[
            "completion_probabilities"
        ]
        return {entry["id"]: Score(checked(entry["logprob"])) for entry in (step, *step["top_logprobs"])}

    def _detokenized(self, token: int) -> str:
        return self._ask("detokenize", tokens=[token])["content"]


class VllmServer(ExactServer):
    workers = 32

    def __init__(self, connection: Connection, model: str, listed: dict[str, Any]) -> None:
        super().__init__(connection, model)
        self.description = listed.get("root")
        self.context = listed.get("max_model_len") or self.context
        self.ids("a")  # a gateway may hide the route

    def requests(self, answers: Sequence[str]) -> int:
        return -(-len(answers) // TOP) + sum(len(self.ids(f" {answer}")) - 1 for answer in answers)

    def tokenize(self, text: str, special: bool) -> Sequence[int]:
        return self._ask("tokenize", prompt=text, add_special_tokens=special)["tokens"]

    def conversation(self) -> str:
        tokens = self._ask("tokenize", messages=MESSAGES, chat_template_kwargs={"enable_thinking": False})["tokens"]
        return self._ask("detokenize", tokens=tokens)["prompt"]

    def next_tokens(self, prefix: Ids, tokens: Sequence[int]) -> dict[int, Score]:
        """An older build ignores `logprob_token_ids`, and gives its top list."""
        found: dict[int, Score] = {}
        for start in range(0, len(tokens), TOP):
            asked = tokens[start : start + TOP]
            settings = {"max_tokens": 1, "logprobs": TOP, "temperature": 0, "return_tokens_as_token_ids": True}
            reply = self._ask("v1/completions", prompt=prefix, logprob_token_ids=asked, **settings)
            listed = reply["choices"][0]["logprobs"]["top_logprobs"][0]
            values = {int(name.removeprefix("token_id:")): checked(value) for name, value in listed.items()}
            found |= {token: Score(values[token]) if token in values else bound(values.values()) for token in asked}
        return found
