import numpy as np
import pytest
import torch
import transformers
from models import LABELS, NEW_LABELS, NEW_TEXTS, ROBERTA, TEXTS
from scoring import examples

from calibrant import CalibrantError, PromptClassifier
from calibrant.backends.scoring import Scorer
from calibrant.prompts.rows import Row
from calibrant.selection.ranking import rank
from calibrant.selection.words import WordSearch

CODES = {"account": 0, "billing": 1, "defect": 2, "delivery": 3}


def test_similarity_is_the_papers(backend):
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(ROBERTA),
        transformers.AutoModel.from_pretrained(ROBERTA),
    )

    def embedded(text):
        with torch.no_grad():
            return model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0, 0]

    templates = {"It was {answer}. {text}": "It was {}.", "{text} Just {answer}!": "Just {}!"}
    words = ["bad", "good"] * 2
    made = examples(TEXTS[:4], words, templates=list(templates))
    for one in rank(backend(ROBERTA), made.task, made.rows, "similarity", 2, 0):
        sentences = [templates[one.template].format(word) for word in words]
        cosines = [torch.cosine_similarity(embedded(a), embedded(b), 0) for a, b in zip(sentences, TEXTS, strict=False)]
        assert one.score == pytest.approx(np.mean(cosines), abs=1e-5)


@pytest.mark.parametrize("name", ["llama", "modernbert"])
def test_embeddings_are_the_same_on_both_paths(backend, name):
    prompts = [Row({"text": text}).as_text() for text in [*TEXTS, ""]]
    fast, plain = (backend(name, fast).embed(prompts, lambda _: None) for fast in (True, False))
    np.testing.assert_allclose(fast, plain, atol=1e-4)


def test_labels_that_are_numbers_get_words_and_work():
    classifier = PromptClassifier(ROBERTA, heads=False).fit(TEXTS, [CODES[label] for label in LABELS])
    assert all(word.isalpha() for words in classifier.task_.labels.values() for word in words)
    assert classifier.score(NEW_TEXTS, [CODES[label] for label in NEW_LABELS]) > 0.6


@pytest.mark.parametrize("select_by", [None, "nce"])
def test_a_search_on_random_labels_does_not_fool_the_estimate(tiny, select_by):
    classifier = PromptClassifier(tiny("roberta"), heads=False, select_by=select_by).fit(TEXTS + NEW_TEXTS, [0, 1] * 32)
    assert classifier.estimate_.nce > 0.9 and classifier.estimate_.rows == (32 if select_by else 64)


@pytest.mark.parametrize("name", ["llama", "roberta", "bert"])
def test_the_search_reads_the_scores_that_its_words_will_get(backend, name):
    made = examples(TEXTS, [0, 1] * 12)
    made = made.task.replace(templates=["{text} It is {answer}.", "{text}\n{answer}"]), made.rows
    search = WordSearch(backend(name), *made, seed=0)
    word = search.worded().labels["0"][0]
    scores = Scorer(backend(name), search.worded().replace(labels={"0": word, "1": "very bad"})).score(search.rows)
    np.testing.assert_allclose(
        search.log_probabilities[..., search.words.index(word)], scores.logits[..., 0], atol=1e-4
    )


def test_criteria_that_need_labels_say_so(backend):
    made = examples(TEXTS, labels=["good", "bad"])
    with pytest.raises(CalibrantError, match="needs 4 labelled rows"):
        rank(backend("roberta"), made.task, made.rows, "accuracy", 2, 0)


def test_a_search_among_many_rows_keeps_their_skew(tiny):
    texts = [f"Ticket {number}" for number in range(400)]
    classifier = PromptClassifier(tiny("roberta"), seed=np.int64(0)).fit(
        texts, [number % 10 == 0 for number in range(400)]
    )
    assert classifier.predict_proba(texts)[:, 1].mean() == pytest.approx(0.1, abs=0.04)
    assert '"seed":0' in classifier.record_.model_dump_json()


def test_precise_embeddings_are_float32_at_any_precision(backend):
    prompts = [Row({"text": text}).as_text() for text in TEXTS]
    exact, rough = backend("roberta").embed(prompts, lambda _: None), backend("roberta", dtype="bfloat16")
    assert abs(rough.embed(prompts, lambda _: None) - exact).max() > 1e-3
    np.testing.assert_allclose(rough.embed(prompts, lambda _: None, precise=True), exact, atol=1e-4)
