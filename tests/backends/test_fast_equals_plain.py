"""One suite holds the fast path to the plain one, on every family and every shape of task."""

import numpy as np
import pytest
import torch
from models import FAST, NEW_TEXTS, PLAIN, ROBERTA, SMOL, TEXTS
from scipy.special import softmax
from scoring import scores

from calibrant import CalibrantError
from calibrant.backends import Runtime, open_backend
from calibrant.backends.fast import families
from calibrant.prompts.rows import Row

ROWS = [*TEXTS[:12], TEXTS[0], "", TEXTS[1][:20], " ".join(NEW_TEXTS[:5])]
WORDS = {"labels": {"a": ["good", "very good"], "b": "bad", "c": "very bad indeed"}}
SHOTS = [Row({"text": text}, label=index % 3) for index, text in enumerate(NEW_TEXTS[5:8])]
CHOICES = [{"text": text, "endings": NEW_TEXTS[index : index + 2 + index % 3]} for index, text in enumerate(TEXTS[:7])]
JOBS = {
    "templates": (
        ROWS,
        WORDS | {"templates": ["{text} It was {answer}.", "{text} {answer}", "Ticket: {text}{answer}"]},
    ),
    "shots": (ROWS, WORDS | {"shots": SHOTS}),
    "one row": (ROWS[:1], {}),
    "options": (
        CHOICES,
        {"labels": {}, "options": "endings", "templates": ["{text} {answer}", "{text}\n{options}\n{answer}"]},
    ),
}


def test_every_served_family_is_tested():
    assert {kind for kind, _ in FAST.values()} == {*families.CAUSAL, *families.MASKED, *families.ENCODER_DECODER}


@pytest.mark.parametrize("name", FAST)
def test_fast_equals_plain(backend, name):
    fast, plain = backend(name), backend(name, fast=False)
    assert fast.fast and not plain.fast
    for job, (rows, task) in JOBS.items():
        expected = scores(plain, rows, **task)
        for budget in (4096, 40):  # one batch, then many on several workers
            fast.engine.budget = budget
            found = scores(fast, rows, **task)
            np.testing.assert_allclose(softmax(found, -1), softmax(expected, -1), atol=1e-4, err_msg=job)
            np.testing.assert_allclose(found, expected, atol=1e-3, err_msg=job)


@pytest.mark.parametrize("name", PLAIN)
def test_other_architectures_take_the_plain_path(backend, name):
    assert not backend(name).fast


@pytest.mark.parametrize("name", [*PLAIN, "llama", "roberta", "t5"])
def test_a_row_scores_the_same_alone_and_among_longer_rows_in_any_order(backend, name):
    together = scores(backend(name), ROWS, **WORDS)[0]
    assert np.ptp(together[:, 0]) > 0.01
    np.testing.assert_allclose(scores(backend(name), ROWS[::-1], **WORDS)[0, ::-1], together, atol=1e-4)
    np.testing.assert_allclose(scores(backend(name), ROWS[2:3], **WORDS)[0, 0], together[2], atol=1e-4)


@pytest.mark.parametrize("name", ["llama", "gpt2", "bert", "t5"])
def test_without_onednn(backend, tiny, monkeypatch, name):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    other = open_backend(tiny(name), Runtime(device="cpu", cache=False))
    assert other.dtype == torch.float32
    np.testing.assert_allclose(scores(other, ROWS), scores(backend(name, fast=False), ROWS), atol=1e-4)


@pytest.mark.parametrize("name", FAST)
def test_bfloat16_runs_on_every_family(backend, name):
    rows, task = JOBS["shots"]
    found, expected = (scores(backend(name, dtype=dtype), rows, **task) for dtype in ("bfloat16", "float32"))
    assert 0 < abs(softmax(found, -1) - softmax(expected, -1)).mean() < 0.02


@pytest.mark.parametrize("name", [SMOL, ROBERTA])
@pytest.mark.parametrize("fast", [True, False])
def test_bfloat16_has_a_float32_head_and_so_no_false_ties(backend, name, fast):
    found = scores(backend(name, fast, "bfloat16"), TEXTS)[0]
    margins = found[:, 0] - found[:, 1]
    assert len(np.unique(margins.round(5))) == len(TEXTS)
    assert abs(margins * 32 - (margins * 32).round()).max() > 0.2  # bfloat16 logits would lie on a coarse grid
    assert abs(softmax(found, -1) - softmax(scores(backend(name), TEXTS)[0], -1)).mean() < 0.02


def test_shots_are_computed_once(backend, monkeypatch):
    model, seen = backend("llama"), []
    model.engine.budget = 64
    monkeypatch.setattr("calibrant.backends.fast.engine.most_workers", lambda _: 1)
    monkeypatch.setattr("calibrant.backends.fast.trie._MULTIPLE", 1)  # so that only real tokens are counted
    hook = model.engine.model.get_input_embeddings().register_forward_pre_hook(lambda _, x: seen.append(x[0].numel()))
    scores(model, TEXTS, shots=SHOTS[:2])
    with_shots, seen[:] = sum(seen), []
    scores(model, TEXTS)
    hook.remove()
    shot_tokens = len(model.encoder.tokens.ids("".join(f"{row.fields['text']} It was good.\n\n" for row in SHOTS[:2])))
    assert abs(with_shots - sum(seen) - shot_tokens) < 10


@pytest.mark.parametrize("fast", [True, False])
def test_running_out_of_memory_shrinks_the_batch(backend, tiny, fast):
    model = open_backend(tiny("llama"), Runtime("float32", "cpu", cache=False, fast=fast))
    room, budget = 70, model.engine.budget
    rows = [f"{number} {TEXTS[0]}" for number in range(10, 30)]

    def fill_memory(_, inputs):
        if inputs[0].shape[:2].numel() > room:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.engine.model.base_model.layers[1].register_forward_pre_hook(fill_memory)
    np.testing.assert_allclose(scores(model, rows), scores(backend("llama"), rows), atol=1e-4)
    assert model.engine.budget < budget
    room = 3
    with pytest.raises(CalibrantError, match=r"does not fit in the memory.*--max-length"):
        scores(model, rows)


def test_workers_leave_the_thread_count_alone(backend):
    before = torch.get_num_threads()
    scores(backend("llama"), TEXTS + NEW_TEXTS)
    assert torch.get_num_threads() == before
