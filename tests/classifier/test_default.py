"""The default recipe, on real models where the result matters."""

import json

import numpy as np
import polars as pl
import pytest
from models import LABELS, MINILM, NEW_LABELS, NEW_TEXTS, ROBERTA, SMOL, TEXTS

from calibrant import CalibrantError, PromptClassifier, defaults, load
from calibrant.classifier.models import default_models, relates_texts
from calibrant.data.reading import read_table
from calibrant.data.task import Task
from calibrant.prompts.examples import read_examples
from calibrant.prompts.pool import ORDERS
from calibrant.prompts.rows import Row

MIXED = [f"{first} {second}" for first in TEXTS[:3] for second in NEW_TEXTS]
FOREIGN = [
    "Simmer the lentils with cumin until they are soft.",
    "The striker scored twice in the second half.",
    "Mitochondria turn glucose into ATP.",
    "Napoleon was defeated at Waterloo in 1815.",
]


@pytest.fixture(scope="module")
def real():
    return PromptClassifier(ROBERTA, embedder=MINILM, cache=False).fit(TEXTS, LABELS)


def test_heads_beat_the_words_alone(real):
    plain = PromptClassifier(ROBERTA, heads=False).fit(TEXTS, LABELS).evaluate(NEW_TEXTS, NEW_LABELS)
    found = real.evaluate(NEW_TEXTS, NEW_LABELS)
    assert found["accuracy"] >= 0.9 and found["nce"] < 0.6 * plain["nce"]


def test_opaque_labels_are_learned():
    codes = {name: index for index, name in enumerate(sorted(set(LABELS)))}
    classifier = PromptClassifier(ROBERTA, embedder=MINILM).fit(TEXTS, list(map(codes.get, LABELS)))
    assert classifier.score(NEW_TEXTS, list(map(codes.get, NEW_LABELS))) >= 0.85


def test_rows_that_fit_no_label_come_out_doubtful(real):
    decided = real.decide([*NEW_TEXTS * 3, *FOREIGN, ""], max_error=0.2)
    assert decided["review"].tail(5).sum() >= 4 and decided["review"].head(40).sum() <= 2
    assert decided["confidence"].tail(5).max() < 0.6 and decided["confidence"][-1] == 0.25


@pytest.mark.parametrize(
    ("text", "is_english"),
    [
        ("My parcel has not arrived, and nobody answers the phone.", True),
        ("Mi paquete no ha llegado y nadie contesta el teléfono.", False),
        ("택배가 아직 도착하지 않았어요.", False),
    ],
)
def test_the_models_go_by_the_language(text, is_english):
    assert (default_models([Row({"text": text})]) != defaults.MULTILINGUAL) == is_english


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["Duplicate", "not duplicate"], True),
        (["supports", "refutes", "not enough info"], True),
        ([0, 1], True),
        (["bug", "feature", "duplicate"], False),
        (["urgent", "not urgent"], False),
        ([1, 2, 3, 4, 5], False),
    ],
)
def test_labels_that_relate_two_texts_are_told_from_subjects(labels, expected):
    table = pl.DataFrame({"a": TEXTS, "b": TEXTS[::-1], "label": (labels * 12)[:24]})
    assert relates_texts(Task(), read_examples(Task(text=["a", "b"]), table, True)) == expected
    assert not relates_texts(Task(), read_examples(Task(text=["a"]), table, True))


def claims(people, things):
    rows = []
    for person, (thing, other) in zip(people, things, strict=True):
        fact = f"Last week {person} finally bought a new {thing}."
        rows += [(f"{person} has a {thing}.", fact, "follows"), (f"{person} sold a {other}.", fact, "not so")]
    return pl.DataFrame(rows, ["claim", "fact", "label"], orient="row")


def test_a_relation_is_learned_by_the_model_of_pairs_in_either_order_of_the_columns(tmp_path):
    things = [("car", "boat"), ("piano", "desk"), ("lamp", "horse"), ("coat", "phone"), ("bed", "van"), ("hat", "rug")]
    train = claims(["the baker", "the nurse", "my aunt", "the mayor", "a student", "the pilot"], things)
    test = claims(["the judge", "our cook", "the farmer", "my son", "a dentist", "the coach"], map(reversed, things))
    PromptClassifier(task={"text": ["claim", "fact"]}).fit(train).save(tmp_path)
    loaded = load(tmp_path, cache=False)
    assert (loaded.record_.model, loaded.record_.embedder) == (defaults.PAIR_MODEL, None)
    assert loaded.evaluate(test)["accuracy"] == 1
    assert np.isfinite(loaded.predict_proba({"claim": ["", "word " * 600], "fact": ["</s> It is.", ""]})).all()
    with pytest.raises(CalibrantError, match="knows no label by its name"):
        PromptClassifier(defaults.PAIR_MODEL, {"text": ["claim", "fact"]}, labels=["a", "b"]).fit(train.drop("label"))


def test_unnamed_columns_keep_the_order_of_the_fit_when_the_model_reads_them_turned_round():
    people = ("baker", "nurse", "mayor", "pilot")
    rows = [(f"The {one} has a car.", f"The {one} bought a car.", "same") for one in people]
    rows += [(f"The {one} has no dog.", f"The {one} bought a dog.", "different") for one in people]
    table = pl.DataFrame(rows, ["claim", "fact", "label"], orient="row")
    fitted = PromptClassifier(task={"text": ["claim", "fact"]}).fit(table)
    assert fitted.task_.templates[0] == ORDERS[1]
    np.testing.assert_allclose(fitted.predict_proba([row[:2] for row in rows]), fitted.predict_proba(table))


def test_multiple_choice_scores_the_options_own_text(monkeypatch):
    monkeypatch.setattr(defaults, "CHOICE_MODEL", SMOL)
    facts = {"Cows eat": "grass", "Bees make": "honey", "Fish live in": "water", "Birds build": "nests"}
    facts |= {"Hens lay": "eggs", "Spiders spin": "webs", "Dogs wag their": "tails", "Kings wear": "golden crowns"}
    options = [["trains", "it", "a"] for _ in facts]
    for index, answer in enumerate(facts.values()):
        options[index][index % 3] = answer
    table = pl.DataFrame({"question": list(facts), "choices": options, "label": list("ABCABCAB")})
    fitted = PromptClassifier().fit(table.head(3))
    assert fitted.record_.model == SMOL and fitted.evaluate(table)["accuracy"] == 1


def test_pairs_are_still_fitted_where_their_model_cannot_be_had(tiny, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(defaults, "MODEL", tiny("roberta"))
    monkeypatch.setattr(defaults, "PAIR_MODEL", str(tmp_path))
    fitted = PromptClassifier().fit(list(zip(TEXTS, TEXTS[::-1], strict=True)), [0, 1] * 12)
    assert fitted.record_.model == tiny("roberta") and "less good at this kind of task" in caplog.text


@pytest.mark.parametrize("name", ["roberta", "llama", "t5"])
@pytest.mark.parametrize("task", [None, {"templates": ["{text} So: {answer}", "{text} {answer}"]}])
def test_it_is_saved_whole(tiny, tmp_path, name, task):
    classifier = PromptClassifier(tiny(name), task, dtype="float32").fit(TEXTS, LABELS, unlabeled=MIXED[:40])
    classifier.save(tmp_path)
    found = load(tmp_path, dtype="float32", cache=False).predict_proba(NEW_TEXTS)
    np.testing.assert_allclose(found, classifier.predict_proba(NEW_TEXTS), atol=1e-4)
    assert not task or classifier.task_.templates == tuple(task["templates"])


def test_a_changed_byte_in_the_heads_is_noticed(tiny, tmp_path):
    PromptClassifier(tiny("roberta")).fit(TEXTS, LABELS).save(tmp_path)
    (path,) = tmp_path.glob("weights-*")
    path.write_bytes(path.read_bytes()[:-1] + b"\x55")
    with pytest.raises(CalibrantError, match="missing or damaged"):
        load(tmp_path)


@pytest.mark.parametrize(
    "labels",
    [
        ["a thing"] * 23 + ["other"],
        [f"kind {n}" for n in range(24)],
        ["good", "bad", *[None] * 22],
        ["good", *[None] * 23],
        [None] * 24,
    ],
)
@pytest.mark.parametrize("embedder", ["auto", None])
def test_odd_samples_give_probabilities(tiny, labels, embedder):
    listed = ["good", "bad", "unseen"] if None in labels else None
    classifier = PromptClassifier(tiny("roberta"), labels=listed, embedder=embedder)
    found = classifier.fit(TEXTS, labels, unlabeled=NEW_TEXTS).predict_proba(MIXED[:9])
    assert found.min() > 1e-6 and np.allclose(found.sum(1), 1)


def test_rows_without_text_and_copies_that_disagree_are_named(tiny, caplog):
    classifier = PromptClassifier(tiny("roberta")).fit([*TEXTS, " ", TEXTS[0]], [*LABELS, LABELS[0], "other"])
    assert "25 have a label but no text" in caplog.text and "1, 26 share their text" in caplog.text
    assert classifier.estimate_.rows == 25


def test_a_student_follows_its_teacher_and_needs_no_language_model(real, tmp_path):
    more = [f"{text} {end}" for text in NEW_TEXTS for end in ("", "Thanks.", "Please help.")]
    student = PromptClassifier(ROBERTA, embedder=MINILM, distill=True, training={"student_epochs": 3})
    student.fit(TEXTS, LABELS, unlabeled=more).save(tmp_path)
    content = json.loads((tmp_path / "classifier.json").read_text())
    (tmp_path / "classifier.json").write_text(json.dumps(content | {"model": "./absent"}))
    assert (load(tmp_path).predict(NEW_TEXTS) == real.predict(NEW_TEXTS)).mean() >= 0.85
    with pytest.raises(CalibrantError, match="distilling needs 100 distinct unlabelled rows, and there are 40"):
        student.fit(TEXTS, LABELS, unlabeled=NEW_TEXTS * 3)


def test_suggest_lists_distinct_rows_that_the_fit_has_not_seen(run, tiny):
    run(f"fit train.csv --out model --model {tiny('roberta')}")
    assert len(run("suggest model test.csv -n 7").out.splitlines()) == 8
    run("suggest model test.csv -n 7 --out next.csv")
    assert all(NEW_TEXTS[int(row) - 1] == text for row, text in read_table("next.csv").select("row", "text").rows())
    assert sorted(load("model").suggest(TEXTS + NEW_TEXTS[:3] * 2, 9)["row"]) == [25, 26, 27]
    assert "no row to suggest" in run("suggest model train.csv", 2).err
