"""What is read of the rows, and the fitted map from that to views: opinions on the labels, to be weighed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrant.heads.linear import Linear, unit
from calibrant.heads.strangeness import Usual


class Reading(NamedTuple):
    """Lists of arrays with one line for each row. Any list may be empty."""

    states: list[np.ndarray]  # the hidden state at each slot
    words: list[np.ndarray]  # the labels' words' logits at each slot
    embedded: list[np.ndarray]  # the sentence embedding; for a pair, the two's sum and their difference
    names: list[np.ndarray]  # its cosine with each label's name
    scores: list[np.ndarray]  # each template's log-probabilities

    @property
    def vectors(self) -> list[np.ndarray]:
        return self.states + self.embedded

    def at(self, slots: list[int]) -> "Reading":
        return self._replace(states=[self.states[i] for i in slots], words=[self.words[i] for i in slots if self.words])

    @classmethod
    def joined(cls, readings: list["Reading"]) -> "Reading":
        return cls(
            *([np.concatenate(own) for own in zip(*field, strict=True)] for field in zip(*readings, strict=True))
        )


def features(reading: Reading, shares: np.ndarray, locations: list[np.ndarray]) -> list[np.ndarray]:
    """What heads are fitted on, in rows of unit length: all the slots together, and each embedding."""
    parts = [unit((part - mean) / spread) for part, (mean, spread) in zip(reading.vectors, locations, strict=True)]
    slots = [part * share**0.5 for part, share in zip(parts, shares.tolist(), strict=False)]
    return ([np.hstack(slots)] if slots else []) + parts[len(slots) :]


def guesses(reading: Reading, shares: np.ndarray) -> list[np.ndarray]:
    """The opinions that need no labelled row."""
    words = [np.tensordot(shares, reading.words, 1)] if reading.words else []
    return [(own - own.mean(1, keepdims=True)).astype(np.float32) for own in words + reading.names + reading.scores]


@dataclass(frozen=True)
class Views:
    shares: np.ndarray  # of the slots
    locations: list[np.ndarray]  # of the reading's vectors
    inputs: np.ndarray  # for each view, which of the features and then the guesses it is made of
    maps: list[Linear]
    usual: Usual | None

    def __call__(self, reading: Reading) -> np.ndarray:
        """Views x rows x labels."""
        given = features(reading, self.shares, self.locations) + guesses(reading, self.shares)
        return np.array([linear(given[index]) for index, linear in zip(self.inputs, self.maps, strict=True)])

    def doubt(self, reading: Reading) -> np.ndarray | None:
        return self.usual.doubt(reading.states, reading.embedded[0]) if self.usual else None

    def to_arrays(self) -> dict[str, np.ndarray]:
        lists = {
            "location": self.locations,
            "weights": [linear.weights for linear in self.maps],
            "bias": [linear.bias for linear in self.maps],
            "usual": [*self.usual.places, self.usual.line] if self.usual else [],
        }
        numbered = {f"{name}.{index:04}": array for name, own in lists.items() for index, array in enumerate(own)}
        return numbered | {"shares": self.shares, "inputs": self.inputs}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Views":
        location, weights, bias, usual = (
            [arrays[key] for key in sorted(arrays) if key.startswith(f"{name}.")]
            for name in ("location", "weights", "bias", "usual")
        )
        maps = list(map(Linear, weights, bias))
        return cls(arrays["shares"], location, arrays["inputs"], maps, Usual(usual[:-1], usual[-1]) if usual else None)
