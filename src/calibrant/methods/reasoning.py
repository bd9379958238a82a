"""Scoring after a chain of thought. With several, it is multiple-evidence calibration (Wang et al. 2023)."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_softmax, logsumexp

from calibrant.backends import Generates, needing
from calibrant.backends.scoring import Scorer
from calibrant.errors import LocatedError
from calibrant.prompts.prompt import Origin, Piece, Prompt

CUE = "\nLet's think step by step."
MOST_TOKENS = 96


class Reasoned(Scorer):
    """The model writes an explanation just before the template's last line, and the answers are scored after it.

    One explanation is its likeliest. Several are sampled, and their probabilities are averaged.
    """

    def __init__(self, plain: Scorer, explanations: int, seed: int) -> None:
        super().__init__(plain.backend, plain.task, plain.shots)
        self.writer = needing(Generates, plain.backend, "Scoring after a chain of thought")
        self.seeds = [None] if explanations == 1 else [seed * explanations + number for number in range(explanations)]
        for template in (filler.template for filler in self.fillers):
            if not template.before or template.before[-1].is_field or "\n" not in template.before[-1].text:
                raise LocatedError(
                    f"The template {template.text!r} has no place for a chain of thought. "
                    'End it with a line of its own, such as "\\nAnswer: {answer}".'
                )

    def answer_scores(self, prompts: Sequence[Prompt], advance: Callable[[float], None]) -> list[np.ndarray]:
        endings = [prompt.before[-1].text.rpartition("\n") for prompt in prompts]
        cued = [
            replace(prompt, before=(*prompt.before[:-1], Piece(rest + CUE, Origin.TEMPLATE)))
            for prompt, (rest, _, _) in zip(prompts, endings, strict=True)
        ]
        rounds = []
        for seed in self.seeds:
            thoughts = self.writer.generate(
                cued, self.task.chat, MOST_TOKENS, seed, lambda n: advance(n / len(self.seeds))
            )
            reasoned = [
                replace(
                    prompt, before=(*prompt.before, Piece(thought, Origin.FIELD), Piece(f"\n{last}", Origin.TEMPLATE))
                )
                for prompt, thought, (_, _, last) in zip(
                    cued, map(_without_answer, thoughts, endings), endings, strict=True
                )
            ]
            rounds.append([log_softmax(own) for own in super().answer_scores(reasoned, lambda _: None)])
        return [logsumexp(own, axis=0) - np.log(len(own)) for own in zip(*rounds, strict=True)]


def _without_answer(thought: str, ending: tuple[str, str, str]) -> str:
    """The first paragraph, up to where the model starts on the template's last line by itself."""
    paragraph = thought.strip().split("\n\n")[0]
    return " " + (paragraph.split(ending[2].strip())[0] if ending[2].strip() else paragraph).strip()
