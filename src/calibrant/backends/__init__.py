"""Prompts in, scores out. Importing this package does not load torch; opening a local model does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from calibrant.prompts.prompt import Prompt


@dataclass(frozen=True)
class Runtime:
    """How a model is run. None of it is saved with a classifier."""

    dtype: str = "auto"
    device: str = "auto"
    cache: bool = True
    fast: bool = True  # False takes the plain path, which is the reference


class Backend(Protocol):
    name: str
    shortened: int  # how many prompts have been cut to fit the context

    @property
    def revision(self) -> str: ...

    @property
    def sees_ahead(self) -> bool:
        """Whether the slot can see text that follows it."""

    def check_words(self, prompt: Prompt, chat: bool) -> None:
        """Refuse label words that the model cannot read or cannot tell apart."""

    def score(self, prompts: Sequence[Prompt], chat: bool, advance: Callable[[float], None]) -> list[np.ndarray]:
        """Each prompt's score for each of its answers. `advance` is told how many prompts were finished."""


class PromptError(ValueError):
    """A prompt that cannot be scored, by its position, for the caller to name the row."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


def open_backend(model: str, runtime: Runtime, revision: str | None = None, max_length: int | None = None) -> Backend:
    from calibrant.backends.checkpoint import Checkpoint
    from calibrant.backends.local import LocalBackend

    return LocalBackend(Checkpoint(model, revision), runtime, max_length)
