import json
import logging
import pickle

import numpy as np
import pytest
from models import NEW_TEXTS, TEXTS

from calibrant import CalibrantError, PromptClassifier, load
from calibrant.finetune.lessons import Lesson, MemberLesson

TEMPLATES = ["{text} It was {answer}.", "{text} {answer}", "So: {text} Just {answer}!"]
TRAINING = {"epochs": 16, "learning_rate": 3e-3, "student_epochs": 6, "student_learning_rate": 3e-3}


def rows(count, seed):
    """A task that a tiny model can learn: which of two words a text repeats."""
    random = np.random.default_rng(seed)
    labels = (["bad", "good"] * count)[:count]
    key = {"bad": "order", "good": "card"}
    return [f"{random.integers(1000)} {' '.join([key[label]] * random.integers(2, 5))}" for label in labels], labels


X, Y = rows(32, 0)
UNLABELLED, (NEW, TRUTH) = rows(100, 1)[0], rows(40, 2)


@pytest.fixture
def pet(tiny):
    def make(name="roberta", templates=TEMPLATES[:2], method="pet", training=None, **settings):
        task, training = {"templates": templates}, TRAINING | (training or {})
        return PromptClassifier(tiny(name), task, method=method, training=training, dtype="float32", **settings)

    return make


@pytest.fixture
def lessons(monkeypatch):
    """Every lesson that is really learned."""
    seen, learn = [], Lesson.learn
    monkeypatch.setattr(Lesson, "learn", lambda self, advance: (learn(self, advance), seen.append(self))[0])
    return seen


@pytest.mark.parametrize("name", ["roberta", "llama"])
@pytest.mark.parametrize(("unlabelled", "kind"), [(None, "ensemble"), (UNLABELLED, "student")])
def test_pet_learns_and_is_saved_and_used_like_any_other(pet, tmp_path, caplog, name, unlabelled, kind):
    with caplog.at_level(logging.INFO, "calibrant"):
        classifier = pet(name).fit(X, Y, unlabelled)
    assert "Fine-tuning will take about" in caplog.text
    assert classifier.record_.tuning.kind == kind and classifier.score(NEW, TRUTH) >= 0.9
    classifier.save(tmp_path)
    expected = classifier.predict_proba(NEW)
    pickled = pickle.dumps(classifier)
    del classifier
    np.testing.assert_allclose(pickle.loads(pickled).predict_proba(NEW), expected, atol=1e-5)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".safetensors"}
    np.testing.assert_allclose(load(tmp_path, dtype="float32", cache=False).predict_proba(NEW), expected, atol=1e-5)


def test_rows_that_were_trained_on_never_calibrate(pet, lessons):
    """With random labels, members learn their own rows by heart, and only held-out rows show that it means nothing."""
    texts = TEXTS + NEW_TEXTS
    classifier = pet(templates=TEMPLATES[:1]).fit(texts * 2, (["good", "bad"] * 32) * 2)
    assert len(lessons[0].examples) == 96 and classifier.estimate_.rows == 32
    assert classifier.estimate_.nce > 0.85


def test_ipet_with_three_prompts_ends_and_grows_fivefold(pet, lessons):
    classifier = pet(templates=TEMPLATES, method="ipet", training={"generations": 2}).fit(X[:24], Y[:24], UNLABELLED)
    assert [len(lesson.examples) for lesson in lessons] == [18] * 3 + [90] * 3 + [100]
    assert classifier.score(NEW, TRUTH) >= 0.9


def test_ipet_ends_where_one_class_is_never_predicted(pet, lessons):
    unlabelled = [text for text in UNLABELLED if "card" in text]
    pet(templates=TEMPLATES[:1], method="ipet", training={"epochs": 8}).fit(X[:8], Y[:8], unlabelled)
    assert [np.sum([one.target for one in lesson.examples], 0).tolist() for lesson in lessons] == [
        [3, 3],
        [15, 15],
        [28, 28],
    ]


def test_a_member_that_collapses_is_left_out(pet, monkeypatch):
    learn = MemberLesson.learn

    def collapse_the_first(self, advance):
        changes = learn(self, advance)
        return {name: tensor * (self.seed[-1] > 0) for name, tensor in changes.items()}

    monkeypatch.setattr(MemberLesson, "learn", collapse_the_first)
    classifier = pet().fit(X, Y)
    assert classifier.task_.templates == (TEMPLATES[1],) and "collapsed" in classifier.record_.notes[0]
    assert classifier.score(NEW, TRUTH) >= 0.9


def test_a_killed_run_keeps_its_finished_members_and_other_data_never_gets_them(pet, lessons, monkeypatch, own_cache):
    def killed(labels):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("calibrant.finetune.pet.Pet.scores", interrupt)
            pet().fit(X, labels)

    def interrupt(*_):
        raise KeyboardInterrupt

    killed(Y)
    killed(Y[::-1])
    assert len(lessons) == 2
    resumed = pet().fit(X, Y).predict_proba(NEW)
    assert len(lessons) == 3 and len(list((own_cache / "training").iterdir())) == 1
    np.testing.assert_allclose(resumed, pet(cache=False).fit(X, Y).predict_proba(NEW), atol=1e-5)


def test_a_second_run_into_the_folder_leaves_nothing_stale_and_deletes_nothing_of_the_users(pet, tmp_path):
    pet().fit(X, Y).save(tmp_path)
    mine = {"notes.txt", "weights-0123456789abcdef.safetensors"}
    for name in mine:
        (tmp_path / name).write_text("mine")
    second = pet(templates=TEMPLATES[:1]).fit(X, Y[::-1])
    second.save(tmp_path)
    load(tmp_path).save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*mine, "classifier.json", *second.record_.files}
    assert load(tmp_path).score(NEW, TRUTH) <= 0.1


def test_weights_must_be_whole_and_inside_the_folder(pet, tmp_path):
    pet(templates=TEMPLATES[:1], training={"epochs": 1}).fit(X, Y).save(tmp_path)
    content = json.loads((tmp_path / "classifier.json").read_text())
    weights = tmp_path / content["tuning"]["files"][0]
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(CalibrantError, match="safetensors is missing or damaged"):
        load(tmp_path)
    content["tuning"]["files"] = ["../elsewhere.safetensors"]
    (tmp_path / "classifier.json").write_text(json.dumps(content))
    with pytest.raises(CalibrantError, match=r"damaged \(tuning.files"):
        load(tmp_path)


def test_multiple_choice_is_trained_and_distilled(pet):
    def questions(count):
        return [
            {"text": f"Row {n}", "choices": np.roll(["card", "order", "order"][: 2 + n % 2], n // 2 % 2).tolist()}
            for n in range(count)
        ]

    classifier = pet("llama", ["{text} {answer}"])
    classifier.task["options"] = "choices"
    classifier.fit(questions(16), [n // 2 % 2 for n in range(16)], questions(116)[16:])
    probabilities = classifier.predict_proba(questions(8))
    assert probabilities.argmax(1).tolist() == [0, 0, 1, 1] * 2 and (probabilities[::2, 2] == 0).all()


@pytest.mark.parametrize(
    ("settings", "count", "message"),
    [
        ({"method": "ipet"}, 32, "ipet learns from unlabelled rows"),
        ({}, 2, "two labelled rows or more"),
        ({"name": "t5"}, 32, "masked and causal"),
        ({"training": {"epoch": 3}}, 32, "epoch: Extra inputs.*The settings are epochs"),
        ({"method": "frozen"}, 32, "the method is frozen"),
    ],
)
def test_what_cannot_work_is_refused_before_training(pet, lessons, settings, count, message):
    with pytest.raises(CalibrantError, match=message):
        pet(**settings).fit(X[:count], Y[:count])
    assert not lessons
