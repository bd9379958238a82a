import shutil
import subprocess
import sys

import numpy as np
import pytest
from models import NEW_TEXTS, TEXTS
from safetensors.torch import load_file, save_file
from scoring import scores

from calibrant.backends import Runtime, open_backend
from calibrant.backends.cache import Cache


def run(folder, rows=TEXTS, runtime=Runtime("float32"), **task):  # noqa: B008
    """The scores, and whether the model had to be loaded for them."""
    model = open_backend(folder, runtime)
    return scores(model, rows, **task), "engine" in vars(model)


def test_a_repeated_run_loads_no_model(tiny):
    first, loaded = run(tiny("llama"))
    again, loaded_again = run(tiny("llama"), TEXTS[::-1])
    assert loaded and not loaded_again
    np.testing.assert_array_equal(first, again[:, ::-1])


def test_whatever_changes_a_score_misses(tiny, tmp_path):
    folder = shutil.copytree(tiny("llama"), tmp_path / "model")
    first, _ = run(folder)
    assert run(folder, runtime=Runtime("bfloat16"))[1]
    assert run(folder, labels=["bad", "very good"])[1]
    assert run(folder, chat=True)[1]
    assert run(folder, runtime=Runtime("float32", cache=False))[1]
    weights = load_file(folder / "model.safetensors")
    save_file({name: value * 1.1 for name, value in weights.items()}, folder / "model.safetensors")
    assert abs(run(folder)[0] - first).max() > 0.01


def test_an_interrupted_run_resumes(tiny, monkeypatch):
    def counting(stop_after):
        model, seen = open_backend(tiny("roberta"), Runtime("float32")), []
        model.engine.budget, forward = 64, model.engine.forward

        def watched(batch, *rest):
            if len(seen) >= stop_after:
                raise KeyboardInterrupt
            seen.extend(batch)
            return forward(batch, *rest)

        monkeypatch.setattr(model.engine, "forward", watched)
        return model, seen

    monkeypatch.setattr("calibrant.backends.fast.engine.most_workers", lambda _: 1)
    model, before = counting(10)
    with pytest.raises(KeyboardInterrupt):
        scores(model, NEW_TEXTS)
    model, after = counting(1000)
    found = scores(model, NEW_TEXTS)
    assert len(before) >= 10 and len(before) + len(after) == len(NEW_TEXTS)
    np.testing.assert_allclose(found, run(tiny("roberta"), NEW_TEXTS, Runtime("float32", cache=False))[0], atol=1e-4)


def test_two_processes_write_at_once():
    code = (
        "import sys; from calibrant.backends.cache import Cache\n"
        "for i in range(150): Cache().put({f'{sys.argv[1]}{i}'.encode(): b'x', b'both': b'y'})"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, name], stderr=subprocess.PIPE) for name in "ab"]
    assert [writer.communicate()[1] for writer in writers] == [b"", b""]
    assert len(Cache().get([f"{name}{i}".encode() for name in "ab" for i in range(150)])) == 300


def test_it_is_bounded_and_forgets_the_oldest():
    cache = Cache(max_bytes=200_000)
    for start in range(0, 2000, 20):
        cache.put({str(number).encode(): bytes(500) for number in range(start, start + 20)})
    assert cache.size() < 250_000
    assert list(cache.get([b"0", b"1999"])) == [b"1999"]
    cache.clear()
    assert cache.size() == 0


def test_a_damaged_cache_is_reported_and_passed_over(tiny, caplog):
    expected, _ = run(tiny("llama"))
    Cache().path.write_bytes(b"not a database" * 100)
    np.testing.assert_allclose(run(tiny("llama"))[0], expected, atol=1e-5)
    assert caplog.text.count("calibrant cache --clear") == 1


def test_it_holds_no_text(tiny):
    run(tiny("llama"), ["a secret ticket"])
    assert Cache().size() and b"secret" not in Cache().path.read_bytes()
