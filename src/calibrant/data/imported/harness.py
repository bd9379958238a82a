"""Reading the `samples_*.jsonl` that lm-evaluation-harness writes for a multiple-choice task with --log_samples."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.data.scores import NamedScores, Scores
from calibrant.errors import CalibrantError


def is_harness_log(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".jsonl" and b'"filtered_resps"' in file.readline()


def read_harness_log(path: Path) -> NamedScores:
    samples = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            samples += [_sample(json.loads(line))] if line.strip() else []
        except (ValueError, KeyError, TypeError, IndexError) as error:
            raise CalibrantError(
                f"line {number} holds no log-likelihoods of choices. Give the whole log of a multiple_choice task."
            ) from error
    scores, choices, targets, right = zip(*samples, strict=True)
    valid = np.arange(max(map(len, scores))) < np.array([len(own) for own in scores])[:, None]
    logits = np.full(valid.shape, -np.inf)
    logits[valid] = np.concatenate(scores)
    longest = max(choices, key=len)
    own_text = any(own != longest[: len(own)] for own in choices) or len(set(longest)) < len(longest)
    classes = [str(index) for index in range(len(longest))] if own_text else longest
    return NamedScores(Scores(logits[None], valid, _labels(logits, choices, targets, right)), classes, own_text)


def _sample(sample: dict[str, Any]) -> tuple[list[float], list[str], str, float]:
    requests = [sample["arguments"][f"gen_args_{index}"] for index in range(len(sample["filtered_resps"]))]
    if "acc_mutual_info" in sample:  # the choices are then scored again, without the question
        requests = requests[: len(requests) // 2]
    scores = [float(score) for score, _ in sample["filtered_resps"][: len(requests)]]
    choices = [request["arg_1"].strip() for request in requests]
    return scores, choices, str(sample["target"]).strip(), float(sample.get("acc", np.nan))


def _labels(logits: np.ndarray, choices: Any, targets: Any, right: Any) -> np.ndarray:
    """A target is a choice's index or its text. Where it could be either, the logged accuracy says which."""
    pairs = list(zip(choices, targets, strict=True))
    as_index = [int(target) if target.isdecimal() and int(target) < len(own) else -1 for own, target in pairs]
    as_text = [own.index(target) if target in own else -1 for own, target in pairs]
    for labels in np.array([as_index, as_text]):
        if (labels >= 0).all() and (np.isnan(right) | ((logits.argmax(1) == labels) == np.array(right))).all():
            return labels
    raise CalibrantError(
        "its targets are neither the indices nor the texts of the right choices. "
        "Write the scores and labels into a table instead."
    )
