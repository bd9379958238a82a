import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from models import LABELS, MINILM, NEW_LABELS, NEW_TEXTS, ROBERTA, TEXTS
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from calibrant import CalibrantError, PromptClassifier
from calibrant.metrics import normalized_cross_entropy

CLASSES = sorted(set(LABELS))


@pytest.fixture
def small(tiny):
    return lambda name="roberta", **settings: PromptClassifier(tiny(name), dtype="float32", **settings)


def test_a_real_model_learns_the_example():
    classifier = PromptClassifier(ROBERTA).fit(TEXTS, LABELS)
    probabilities = classifier.predict_proba(NEW_TEXTS)
    assert classifier.score(NEW_TEXTS, NEW_LABELS) > 0.65
    assert normalized_cross_entropy([CLASSES.index(label) for label in NEW_LABELS], probabilities) < 0.65
    low, high = classifier.estimate_.accuracy_interval
    assert classifier.estimate_.rows == 24 and 0.4 < low < high <= 1


def test_label_names_alone_work_and_the_assumption_is_said(caplog):
    classifier = PromptClassifier(ROBERTA, labels=CLASSES, embedder=MINILM).fit(TEXTS)
    assert "equally common" in caplog.text and classifier.estimate_ is None
    assert classifier.score(NEW_TEXTS, NEW_LABELS) > 0.6


def test_useless_prompts_are_called_useless(small, caplog):
    small().fit([f"Ticket number {number}" for number in range(200)], np.random.default_rng(0).choice(["a", "b"], 200))
    assert "useless" in caplog.text


def test_clone_pipeline_and_cross_validation(small):
    classifier = small(task={"templates": ["{text} {answer}"]}, labels=CLASSES[::-1])
    assert clone(classifier).get_params() == classifier.get_params()
    pipeline = make_pipeline(FunctionTransformer(lambda texts: [text.lower() for text in texts]), classifier)
    for scoring in ("accuracy", "neg_log_loss"):
        results = cross_val_score(pipeline, TEXTS, LABELS, cv=2, scoring=scoring, error_score="raise")
        assert np.isfinite(results).all()
    with pytest.raises(NotFittedError):
        classifier.predict(TEXTS)


def test_labels_listed_out_of_order_keep_their_words_and_columns():
    texts, labels = ["My dog barks.", "My cat purrs."] * 2, ["dog", "cat"] * 2
    task = {"labels": {"dog": "dog", "cat": "cat"}, "templates": ["{text} I love my {answer}."]}
    classifier = PromptClassifier(ROBERTA, task).fit(texts, labels)
    probabilities = classifier.predict_proba(texts)
    assert classifier.predict(texts).tolist() == classifier.classes_[probabilities.argmax(1)].tolist() == labels
    assert log_loss(labels, probabilities) < 0.4


@pytest.mark.parametrize("names", [("b", "a"), (7, -1), (True, False), (0.5, 2.0), ("007", "NA")])
@pytest.mark.parametrize("listed", [False, True])
def test_labels_come_back_as_they_were_given(small, tmp_path, names, listed):
    from calibrant import load

    classifier = small(labels=dict(zip(names, ["good", "bad"], strict=True)) if listed else None)
    classifier.fit(TEXTS, np.array(names * 12)).save(tmp_path)
    for fitted in (classifier, load(tmp_path)):
        assert [(type(name), name) for name in fitted.classes_.tolist()] == [(type(n), n) for n in sorted(names)]
        assert {type(name) for name in fitted.predict(TEXTS).tolist()} == {type(names[0])}


def test_lists_arrays_and_frames_agree(small):
    expected = small().fit(TEXTS, LABELS).predict_proba(NEW_TEXTS)
    frame = pd.DataFrame({"id": range(24), "message": TEXTS, "category": LABELS}, index=range(50, 74))
    for X, y in [(np.array(TEXTS), np.array(LABELS)), (frame["message"], frame[["category"]]), (frame, None)]:
        np.testing.assert_allclose(small().fit(X, y).predict_proba(NEW_TEXTS), expected, atol=1e-5)


def test_empty_labels_are_unlabelled_and_spellings_are_one_label(small):
    classifier = small().fit(
        TEXTS[:12], ["Good", "good ", "good", "bad", None, "", np.nan, *["bad", "good"] * 2, "bad"]
    )
    assert classifier.classes_.tolist() == ["bad", "good"] and classifier.estimate_.rows == 9


def test_a_second_fit_forgets_the_first(small):
    classifier = small().fit(TEXTS, LABELS)
    expected = small().fit(TEXTS[:4], [0, 1, 0, 1]).predict_proba(TEXTS)
    np.testing.assert_allclose(classifier.fit(TEXTS[:4], [0, 1, 0, 1]).predict_proba(TEXTS), expected)
    with pytest.raises(CalibrantError, match="24 rows, but y has 3"):
        classifier.fit(TEXTS, LABELS[:3])
    with pytest.raises(NotFittedError):
        classifier.predict(TEXTS)


@pytest.mark.parametrize("name", ["llama", "roberta", "t5"])
def test_shots_and_their_copies_never_enter_the_estimate(small, name):
    classifier = small(name, shots=2).fit(TEXTS * 2, LABELS * 2)
    assert classifier.estimate_.rows == 44
    assert pickle.loads(pickle.dumps(classifier)).predict(NEW_TEXTS).tolist() == classifier.predict(NEW_TEXTS).tolist()


def test_training_rows_never_enter_an_evaluation(small):
    classifier = small().fit(TEXTS, LABELS)
    summary = classifier.evaluate([*NEW_TEXTS, TEXTS[0].upper(), "x"], [*NEW_LABELS, LABELS[0], None])
    assert summary["rows"] == 40 and summary["accuracy"] == classifier.score(NEW_TEXTS, NEW_LABELS)
    assert "1 row(s) that the classifier was fitted on" in " ".join(summary["notes"])
    with pytest.raises(CalibrantError, match="fitted on every labelled row"):
        classifier.evaluate(TEXTS, LABELS)
    with pytest.raises(CalibrantError, match="only new rows have the unknown label 'spam'"):
        classifier.evaluate([*TEXTS, "Win a prize."], [*LABELS, "spam"])


@pytest.mark.parametrize("name", ["llama", "roberta", "t5"])
def test_pairs(small, name):
    pairs = list(zip(TEXTS, NEW_TEXTS, strict=False))
    classifier = small(name).fit(pairs, LABELS)
    assert abs(classifier.predict_proba(pairs) - classifier.predict_proba([pair[::-1] for pair in pairs])).max() > 1e-4


@pytest.mark.parametrize("name", ["llama", "roberta", "t5"])
def test_multiple_choice_with_any_number_of_options(small, name):
    def rows(widths):
        return [{"question": TEXTS[n], "choices": NEW_TEXTS[n : n + width]} for n, width in enumerate(widths)]

    classifier = small(name).fit(rows([3, 2, 3, 3]), [3, 1, 2, 1])
    assert classifier.classes_.tolist() == [1, 2, 3]
    probabilities = classifier.predict_proba(rows([2, 3, 4]))
    assert (probabilities > 0).sum(axis=1).tolist() == [2, 3, 4]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(classifier.predict_proba(rows([2, 3])), probabilities[:2, :3], atol=1e-5)
    assert classifier.evaluate(rows([2, 3, 4]), [1, 3, 4])["rows"] == 3


def test_no_rows_give_no_predictions(small):
    assert small().fit(TEXTS, LABELS).predict_proba([]).shape == (0, 4)


def test_memory_grows_no_faster_than_the_rows(small):
    def peak(rows):
        tracemalloc.start()
        classifier.fit([f"row {number}" for number in range(rows)], ["good", "bad"] * (rows // 2))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    classifier = small(task={"templates": "{text} {answer}"}, cache=False).fit(TEXTS, LABELS)
    assert peak(4000) < 4.5 * peak(1000)


def test_training_rows_are_known_again_after_selection_has_reordered_the_fields(small):
    table = {"a": TEXTS, "b": TEXTS[::-1], "label": LABELS}
    task = {"templates": ["{a} {b} {answer}", "{b} {a} {answer}", "{b} {answer}"]}
    kept = set()
    for seed in range(6):
        classifier = small(task=task, select_by="random", top=1, seed=seed).fit(table)
        kept.add(classifier.task_.templates[0])
        with pytest.raises(CalibrantError, match="fitted on every labelled row"):
            classifier.evaluate(table)
    assert len(kept) > 1


def test_an_error_names_the_row_by_its_place_in_the_table(small):
    rows = [{"question": "Which?", "choices": ["a", "b" if number != 3 else "long " * 300]} for number in range(1, 6)]
    with pytest.raises(CalibrantError, match=r"^row 3: "):
        small().fit(rows, [None, None, "A", "B", "A"])
