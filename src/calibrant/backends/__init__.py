"""Prompts in, scores out. Importing this package does not load torch; opening a local model does."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np

from calibrant.errors import CalibrantError, LocatedError
from calibrant.prompts.prompt import Prompt

SHORTENED = "were too long for the model, and lost shots or the end of their longest field"
BOUNDED = "had a label that was not in the server's top list, and which got the highest score that it could have had"


@dataclass(frozen=True)
class Runtime:
    """How a model is run. None of it is saved with a classifier."""

    dtype: str = "auto"
    device: str = "auto"
    cache: bool = True
    fast: bool = True  # False takes the plain path, which is the reference
    int8: bool = False  # products in integers, which is for features and never for scores
    base_url: str | None = None  # of the server that has the model


class Backend(Protocol):
    name: str
    remarks: Counter[str]  # how many prompts each of the remarks above has applied to

    @property
    def revision(self) -> str: ...

    @property
    def sees_ahead(self) -> bool:
        """Whether the slot can see text that follows it."""

    @property
    def precision(self) -> str: ...

    def seconds(self, prompts: Sequence[Prompt], chat: bool) -> float:
        """About how long scoring one more prompt like these takes."""

    def unload(self) -> None:
        """Free the memory of the model, until it is needed again."""

    def check_words(self, prompt: Prompt, chat: bool) -> None:
        """Refuse label words that the model cannot read or cannot tell apart."""

    def score(self, prompts: Sequence[Prompt], chat: bool, advance: Callable[[float], None]) -> list[np.ndarray]:
        """Each prompt's score for each of its answers. `advance` is told how many prompts were finished."""


@runtime_checkable
class Embeds(Protocol):
    def embed(self, prompts: Sequence[Prompt], advance: Callable[[float], None], precise: bool = False) -> np.ndarray:
        """Prompts x size: the last hidden state at a masked model's first token, or at a causal model's last.

        An embedder gives the mean over the tokens.
        `precise` asks for float32, which a masked model is small enough to give at any working precision.
        """


@runtime_checkable
class ReadsStates(Protocol):
    @property
    def has_words(self) -> bool:
        """False for a model that was fine-tuned as a classifier, such as one of pairs of texts."""

    def states(self, prompts: Sequence[Sequence[Prompt]], chat: bool, advance: Callable[[float], None]) -> np.ndarray:
        """Slots x 2 x rows x size, for each row's prompts: the state of a late layer, and what the head is given."""

    def word_vectors(self, words: Sequence[Sequence[str]], chat: bool) -> np.ndarray:
        """For each list of words, the head's mean weights for their first tokens."""

    def for_features(self) -> Any:
        """The model for a use that reads no scores, and so can do with a quicker and coarser precision."""


@runtime_checkable
class ReadsVocabulary(Protocol):
    def words_at_slot(
        self, prompts: Sequence[Prompt], chat: bool, advance: Callable[[float], None]
    ) -> tuple[list[str], np.ndarray]:
        """Every word that is one token, and its log-probability at each prompt's slot (prompts x words)."""


@runtime_checkable
class Generates(Protocol):
    def generate(
        self,
        prompts: Sequence[Prompt],
        chat: bool,
        most_tokens: int,
        seed: int | None,
        advance: Callable[[float], None],
    ) -> list[str]:
        """What the model writes at each prompt's slot: sampled, or with no seed the likeliest."""


@runtime_checkable
class Calls(Protocol):
    def requests(self, prompts: Sequence[Prompt]) -> float:
        """About how many scoring requests a prompt like these takes, at most."""


Ability = TypeVar("Ability")


def needing(ability: Callable[..., Ability], backend: Backend, purpose: str) -> Ability:
    """The backend as one with a further ability, such as `Embeds`."""
    if not isinstance(backend, ability):  # type: ignore[arg-type]
        raise LocatedError(
            f"{purpose} needs the model's weights, and {backend.name!r} is on a server. Leave out --base-url, or "
            "choose another method."
        )
    return backend  # type: ignore[return-value]


class PromptError(ValueError):
    """A prompt that cannot be scored, by its position, for the caller to name the row."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


@contextmanager
def about_prompt(index: int) -> Iterator[None]:
    try:
        yield
    except LocatedError:
        raise
    except CalibrantError as error:
        raise PromptError(index, str(error)) from error


def open_backend(model: str, runtime: Runtime, revision: str | None = None, max_length: int | None = None) -> Backend:
    if runtime.base_url:
        from calibrant.backends.remote.backend import RemoteBackend

        return RemoteBackend(model, runtime, revision, max_length)
    from calibrant.backends.checkpoint import Checkpoint
    from calibrant.backends.local import LocalBackend

    return LocalBackend(Checkpoint(model, revision), runtime, max_length)


def open_embedder(model: str, runtime: Runtime, revision: str | None = None, max_length: int | None = None) -> Any:
    """A sentence embedding model, which always runs on this machine."""
    from calibrant.backends.checkpoint import Checkpoint
    from calibrant.backends.local import LocalBackend

    return LocalBackend(Checkpoint(model, revision, is_embedder=True), runtime, max_length).for_features()
