from collections import Counter
from typing import get_args

import numpy as np
import pytest
from models import NEW_TEXTS, TEXTS
from scipy.special import softmax
from scoring import examples, scores

from calibrant import CalibrantError, PromptClassifier, defaults, load
from calibrant.backends.scoring import Scorer
from calibrant.methods import Method

TASK = {"options": "choices", "templates": "{text}\n{options}\nAnswer: {answer}"}
ROWS = [{"text": TEXTS[n][:20], "choices": [text[:9] for text in NEW_TEXTS[n : n + 2 + n % 2]]} for n in range(8)]
LABELS = ["A", "C", "B", "B"] * 2


@pytest.fixture(autouse=True)
def short_thoughts(monkeypatch):
    monkeypatch.setattr("calibrant.methods.reasoning.MOST_TOKENS", 4)


@pytest.mark.parametrize("name", get_args(defaults.Calibration))
def test_every_method_works_from_fit_and_is_saved(tiny, tmp_path, name):
    classifier = PromptClassifier(tiny("llama"), TASK, calibration=name, dtype="float32").fit(ROWS, LABELS)
    probabilities = classifier.predict_proba(ROWS)
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert (probabilities[::2, 2] == 0).all() and classifier.estimate_.rows == 8
    classifier.save(tmp_path)
    np.testing.assert_allclose(load(tmp_path, dtype="float32").predict_proba(ROWS), probabilities, atol=1e-5)
    raw = PromptClassifier(tiny("llama"), TASK, calibration="raw", dtype="float32").fit(ROWS, LABELS)
    assert (abs(raw.predict_proba(ROWS) - probabilities).max() > 1e-4) == (name != "raw")


def test_contextual_calibration_divides_by_the_content_free_probabilities(backend, tiny):
    task = {"labels": ["bad", "good"], "templates": "{text} It was {answer}"}
    prior = softmax(scores(backend("llama"), ["N/A", "", "[MASK]"], **task)[0], 1).mean(0)
    expected = softmax(scores(backend("llama"), TEXTS, **task)[0] - np.log(prior), 1)
    classifier = PromptClassifier(tiny("llama"), task, calibration="contextual", dtype="float32").fit(TEXTS)
    np.testing.assert_allclose(classifier.predict_proba(TEXTS), expected, atol=1e-5)


class Biased:
    """Knows that the option "right" is right, but likes the letter A much more."""

    name, remarks, sees_ahead = "biased", Counter(), False

    def check_words(self, *_):
        pass

    def score(self, prompts, *_):
        lines = [[line for line in prompt.render()[1].splitlines() if ") " in line] for prompt in prompts]
        return [np.array([1.0 * line.endswith("right") + 3.0 * line.startswith("A") for line in own]) for own in lines]


@pytest.mark.parametrize(("name", "accuracy"), [("raw", 1 / 3), ("pride", 1), ("cyclic", 1), ("domain-context", 1)])
def test_a_taste_for_one_letter_is_removed(name, accuracy):
    rows = [{"text": "Which?", "choices": np.roll(["right", "x y z", "u v w"], n).tolist()} for n in range(3)]
    made, method = examples(rows, ["A", "B", "C"], **TASK), Method(name)
    scorer = method.scorer(Scorer(Biased(), made.task))
    found = scorer.score(made.rows)
    assert (method.fit(scorer, made.rows, found).predict(found.logits) == found.labels).mean() == accuracy


def test_a_chain_of_thought_stands_before_the_last_line(backend, monkeypatch):
    model, seen = backend("llama"), []
    monkeypatch.setattr(model, "generate", lambda prompts, *_: [" Since <s> it is.\nAnswer: B" for _ in prompts])
    monkeypatch.setattr(model, "score", lambda prompts, *_: seen.extend(prompts) or [np.zeros(2)])
    made = examples(ROWS[:1], **TASK)
    Method("reasoning").scorer(Scorer(model, made.task)).score(made.rows)
    assert seen[0].render()[1].endswith("\nLet's think step by step. Since <s> it is.\nAnswer: ")
    with pytest.raises(CalibrantError, match="no place for a chain of thought"):
        Method("reasoning").scorer(Scorer(model, made.task.replace(templates="{text} {answer}")))


def test_length_and_pmi_normalisation(backend):
    task = {"labels": {}, "options": "choices", "templates": "Q: {text}\nA: {answer}"}
    row = {"text": TEXTS[0], "choices": ["short", "a longer one"]}
    plain, alone = (scores(backend("llama"), [one], **task) for one in (row, row | {"text": ""}))
    np.testing.assert_allclose(scores(backend("llama"), [row], normalize="length", **task), plain / [5, 12], atol=1e-5)
    np.testing.assert_allclose(scores(backend("llama"), [row], normalize="pmi", **task), plain - alone, atol=1e-4)
