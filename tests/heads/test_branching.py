import numpy as np
import pytest
import torch
from models import FAST, PLAIN, TEXTS
from scoring import prompt, scores

from calibrant.backends import SHORTENED, Runtime, open_embedder
from calibrant.prompts.rows import Row

TEMPLATES = ["{text} It was {answer}.", "{text} Topic: {answer}", "{answer}: {text}"]
MASKED = ["bert", "roberta", "xlm-roberta", "distilbert", "electra", "modernbert", "mpnet"]


def states(model, templates, texts=TEXTS[:5]):
    return model.states([[prompt([text], templates=one) for one in templates] for text in texts], False, lambda _: None)


@pytest.mark.parametrize("name", MASKED)
def test_a_slot_is_not_changed_by_the_other_slots_or_rows(backend, name):
    together = states(backend(name), TEMPLATES)
    for own, template in zip(together, TEMPLATES, strict=True):
        np.testing.assert_allclose(states(backend(name), [template], TEXTS[2:3])[0], own[:, 2:3], atol=1e-4)
    assert abs(together[0] - together[1]).max() > 0.01


def test_a_branch_equals_the_model_with_that_mask(backend):
    model = backend("bert")
    text, branch = (model.encoder.tokens.ids(part).tolist() for part in (TEXTS[0], "It was <mask>."))
    tokens, size = [0, *text, 2, *branch], len(text) + 2
    positions = [*range(size - 1), size + 6, *range(size - 1, size - 1 + len(branch))]
    mask = torch.zeros(1, 1, len(tokens), len(tokens))
    mask[..., :size, size:] = -torch.inf
    inputs = {"input_ids": torch.tensor([tokens]), "position_ids": torch.tensor([positions]), "attention_mask": mask}
    with torch.no_grad():
        expected = model.checkpoint.load().base_model(**inputs).last_hidden_state[0, tokens.index(4)]
    np.testing.assert_allclose(states(model, TEMPLATES[:2], TEXTS[:1])[0, 0, 0], expected, atol=1e-4)


@pytest.mark.parametrize("name", ["roberta", "electra", "llama", "gpt2", "t5", "opt", "mamba, recurrent"])
def test_the_last_state_times_the_word_vectors_gives_the_scores(backend, name):
    assert name in FAST | PLAIN
    model = backend(name)
    template = "So {answer} {text}" if model.checkpoint.kind == "masked" else "{text} So {answer}"
    vectors = model.word_vectors([["a"], ["the"]], False)
    logits = states(model, [template])[0, 1, :, : vectors.shape[1]] @ vectors.T
    expected = scores(model, TEXTS[:5], labels=["a", "the"], templates=template)[0]
    assert np.ptp(np.diff(logits) - np.diff(expected)) < 1e-4  # but for the head's bias


def test_a_long_row_leaves_room_for_the_branches(backend):
    before = backend("roberta").remarks[SHORTENED]
    assert np.isfinite(states(backend("roberta"), TEMPLATES[:2], ["word " * 500])).all()
    assert backend("roberta").remarks[SHORTENED] == before + 1


@pytest.mark.parametrize("fast", [True, False])
def test_an_embedding_is_the_mean_of_the_last_states(tiny, fast):
    embedder = open_embedder(tiny("bert"), Runtime("float32", fast=fast))
    found = embedder.embed([Row({"text": text}).as_text() for text in TEXTS], lambda _: None)
    with torch.no_grad():
        inputs = embedder.encoder.tokenizer(TEXTS[3], return_tensors="pt")
        np.testing.assert_allclose(found[3], embedder.checkpoint.load()(**inputs)[0].mean(1)[0], atol=1e-4)
