"""The training loop on tiny models."""

import numpy as np
import pytest
import torch
from models import NEW_TEXTS, TEXTS
from safetensors.torch import save_file
from scoring import examples

from calibrant.backends.scoring import Scorer
from calibrant.finetune.kernels import CpuKernels
from calibrant.finetune.lessons import MemberLesson
from calibrant.finetune.network import Network
from calibrant.finetune.settings import Training

WORDS = {"labels": {"a": ["good", "very good"], "b": "bad"}, "templates": "{text} It was {answer}."}
QUICK = Training(epochs=12, learning_rate=3e-3)


def lesson(model, training=QUICK, seed=0, unlabelled=(), **task):
    made = examples([*TEXTS[:16], *unlabelled], ["a", "b"] * 8 + [None] * len(unlabelled), **WORDS | task)
    return MemberLesson(model, made.task, made.rows, training, (seed,)), made


def learned(one):
    return one.learn(lambda _: None)


@pytest.mark.parametrize("name", ["roberta", "modernbert", "llama", "gpt2", "bloom, with ALiBi"])
@pytest.mark.parametrize("rank", [0, 4])
def test_a_member_learns_its_rows_and_scores_so_afterwards(backend, tmp_path, name, rank):
    dtype = "bfloat16" if rank else "float32"
    one, made = lesson(
        backend(name, dtype=dtype), Training(epochs=40, learning_rate=2e-2 if rank else 5e-3, lora_rank=rank)
    )
    changes = learned(one)
    save_file(changes, tmp_path / "weights")
    scores = Scorer(backend(name).tuned(tmp_path / "weights"), made.task).score(made.rows)
    assert (scores.logits[0].argmax(1) == scores.labels).mean() >= 0.85
    assert all(key.endswith((":left", ":right")) for key in changes) == bool(rank)


@pytest.mark.parametrize("name", ["roberta", "modernbert", "llama", "gpt2", "bloom, with ALiBi"])
@pytest.mark.parametrize("rank", [0, 4])
def test_saved_changes_score_exactly_as_the_network_in_training_did(backend, tmp_path, name, rank):
    one, _ = lesson(backend(name))
    network, queries = Network(backend(name), rank), [query for example in one.examples for query in example.queries]
    network.model.eval()
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    save_file({name: tensor.contiguous() for name, tensor in network.changes().items()}, tmp_path / "weights")
    found = network.log_probabilities(queries).detach().numpy() * one.encoder.weights(queries)
    expected = backend(name).tuned(tmp_path / "weights")._read([queries], "target", lambda _: None)[0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_label_with_several_words_takes_their_mean_logit(backend):
    one, _ = lesson(backend("llama"), labels={"a": ["good", "very"], "b": "bad"})
    network = Network(backend("llama"), 0)
    good, very, bad = network.log_probabilities(one.examples[0].queries).tolist()
    assert one._label_loss(network, one.examples[:1]).item() == pytest.approx(np.log1p(np.exp(bad - (good + very) / 2)))


def test_seeds_reproduce_and_leave_the_global_one_alone(backend):
    state = torch.get_rng_state()
    first, again, other = (learned(lesson(backend("roberta"), seed=seed)[0]) for seed in (1, 1, 2))
    assert all(torch.equal(first[name], again[name]) for name in first)
    assert not all(torch.equal(first[name], other[name]) for name in first)
    assert torch.equal(state, torch.get_rng_state())


def test_a_batch_in_parts_gives_the_same_model(backend, monkeypatch):
    whole = learned(lesson(backend("llama"), Training(epochs=1))[0])
    monkeypatch.setattr("calibrant.finetune.loop._within", lambda _, batch: [batch[:3], batch[3:]])
    for name, tensor in learned(lesson(backend("llama"), Training(epochs=1))[0]).items():
        torch.testing.assert_close(tensor, whole[name], atol=5e-6, rtol=0)


@pytest.mark.parametrize("name", ["roberta", "llama"])
def test_the_auxiliary_loss_teaches_the_unlabelled_text(backend, tmp_path, name):
    def language_loss(weight):
        one, _ = lesson(backend(name), QUICK.model_copy(update={"mlm_weight": weight}), unlabelled=NEW_TEXTS[:8])
        save_file(learned(one), tmp_path / f"{weight}")
        network = Network(backend(name).tuned(tmp_path / f"{weight}"), 0)
        network.model.eval()
        return one._language_loss(network, np.random.default_rng(0), one.unlabelled * 8).item()

    assert language_loss(0.9) < 0.95 * language_loss(1e-9)


def test_the_quick_kernels_compute_what_the_usual_ones_do():
    torch.manual_seed(0)
    layer, states = torch.nn.Linear(8, 6), torch.randn(3, 5, 8, requires_grad=True)
    wanted = (states, layer.weight, layer.bias)
    expected = torch.autograd.grad(layer(states).square().sum(), wanted)
    with CpuKernels(torch.float32):
        output, dropped = layer(states), torch.nn.Dropout(0.2)(torch.ones(100_001))
    torch.testing.assert_close(torch.autograd.grad(output.square().sum(), wanted), expected)
    assert dropped.unique().tolist() == [0, 1.25] and dropped.mean() == pytest.approx(1, abs=0.01)
