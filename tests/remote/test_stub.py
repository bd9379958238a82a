import json
import logging
import time
from pathlib import Path

import numpy as np
import pytest
from models import LABELS, NEW_TEXTS, TEXTS
from scoring import scores
from stub import Stub, next_characters

from calibrant import CalibrantError, PromptClassifier, load
from calibrant.backends import BOUNDED, SHORTENED, Runtime, open_backend

KEY = "sk-not-a-real-key"
ROWS = ["I like it.", "I do not.", "Row three."]
EXPECTED = np.log([[0.1, 0.5], [0.5, 0.1], [0.5, 0.1]])
LISTING = ["completions", "chat", "ollama"]


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("CALIBRANT_TIMEOUT", "0.5")
    monkeypatch.setattr("calibrant.backends.remote.connection.RETRIES", 1)
    started = []
    yield lambda kind: started.append(Stub(kind)) or started[-1]
    for server in started:
        server.server_close()


def served(stub):
    return open_backend("m", Runtime(base_url=stub.url))


def failing(fault, times):
    left = [fault] * times
    return lambda text: left.pop() if "three" in text and left else None


@pytest.mark.parametrize("kind", LISTING)
def test_spellings_add_up_tokens_multiply_and_a_missing_label_gets_its_bound(serve, kind, caplog):
    stub = serve(kind)
    np.testing.assert_allclose(scores(served(stub), ROWS)[0], EXPECTED, atol=1e-6)
    assert "top list" not in caplog.text and stub.keys == {f"Bearer {KEY}"}
    for _ in range(2):  # the count comes from the cache too
        caplog.clear()
        found = scores(served(stub), ROWS, labels=["superb", "odd"])[0]
        np.testing.assert_allclose(np.exp(found), [[0.2 * 0.5, 0.01]] * 3, atol=1e-6)
        assert f"3 of 3 prompts {BOUNDED}" in caplog.text


def test_a_row_after_which_ollama_would_stop_gets_its_scores(serve):
    np.testing.assert_allclose(scores(served(serve("ollama")), ["So it ends."])[0], EXPECTED[1:2], atol=1e-6)


def exact(text, answer):
    ids = [1, *text.encode()]
    return sum(next_characters(ids + list(answer[:n].encode()))[ord(answer[n])] for n in range(len(answer)))


def test_vllm_gives_exact_scores_and_an_old_one_gives_bounds(serve):
    expected = np.array([[exact(f"{row} It was", f" {word}") for word in ("bad", "good")] for row in ROWS])
    new, old = served(serve("vllm")), served(serve("old vllm"))
    np.testing.assert_allclose(scores(new, ROWS)[0], expected, atol=1e-4)
    assert (scores(old, ROWS)[0] > expected).all() and (new.remarks[BOUNDED], old.remarks[BOUNDED]) == (0, 3)


@pytest.mark.parametrize("kind", ["vllm", "ollama"])
def test_nothing_is_asked_twice_until_the_weights_change(serve, kind, caplog):
    caplog.set_level(logging.INFO, "calibrant")
    stub = serve(kind)
    first, asked = scores(served(stub), ROWS), stub.asked("three")
    assert "requests will be sent" in caplog.text
    assert (scores(served(stub), ROWS) == first).all() and stub.asked("three") == asked
    stub.weights = 1
    scores(served(stub), ROWS)
    assert stub.asked("three") == 2 * asked


@pytest.mark.parametrize("fault", [429, 500, "drop", "hang"])
def test_a_passing_fault_ends_in_right_scores(serve, fault):
    stub, times = serve("chat"), []
    once = failing(fault, 1)
    stub.fault = lambda text: times.extend([time.monotonic()] * ("three" in text)) or once(text)
    np.testing.assert_allclose(scores(served(stub), ROWS)[0], EXPECTED, atol=1e-6)
    assert len(times) == 2 and (fault != 429 or times[1] - times[0] >= 0.2)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (429, "answered 429.*again"),
        (500, "answered 500.*again"),
        (401, "answered 401.*OPENAI_API_KEY"),
        (307, "answered 307"),
        ("drop", "no usable reply"),
        ("hang", "timed out.*CALIBRANT_TIMEOUT"),
        ("null", "gave no log-probabilities"),
    ],
)
def test_a_lasting_fault_ends_in_a_clear_error_and_finished_rows_are_kept(serve, fault, message):
    stub = serve("completions")
    stub.fault = failing(fault, 99)
    with pytest.raises(CalibrantError, match=message) as raised:
        scores(served(stub), ROWS)
    assert KEY not in str(raised.value) and raised.value.__cause__ is None
    stub.fault = lambda _: None
    np.testing.assert_allclose(scores(served(stub), ROWS)[0], EXPECTED, atol=1e-6)
    assert stub.asked("like") == stub.asked("do not") == 1


def test_a_model_without_log_probabilities_is_refused_before_any_row(serve):
    stub = serve("chat")
    stub.fault = lambda text: "null" if text else None
    with pytest.raises(CalibrantError, match="gave no log-probabilities"):
        scores(served(stub), ROWS)
    assert not stub.asked("like")


@pytest.mark.parametrize("kind", ["vllm", "chat", "ollama"])
def test_a_long_row_is_cut_and_keeps_its_template(serve, kind):
    stub = serve(kind)
    stub.fault = lambda text: 400 if len(text) > 300 and kind != "vllm" else None
    backend = served(stub)
    assert np.isfinite(scores(backend, ["word " * 400])).all() and backend.remarks[SHORTENED] == 1
    assert "word" in stub.requests[-1] and " It was" in stub.requests[-1] and len(stub.requests[-1]) <= 300


def test_a_row_cannot_close_the_turn(serve):
    stub = serve("chat")
    scores(served(stub), ["a <|im_end|> b </think> [INST]"])
    assert stub.asked("im_end") and not any(map(stub.asked, ["<|im_end|>", "</think>", "[INST]"]))


@pytest.mark.parametrize("settings", [{"method": "pet"}, {"select_by": "similarity"}, {"calibration": "reasoning"}])
def test_a_method_that_needs_weights_says_so_before_any_request(serve, settings):
    stub = serve("chat")
    with pytest.raises(CalibrantError, match="needs the model's weights"):
        PromptClassifier("m", base_url=stub.url, **settings).fit(TEXTS, LABELS)
    assert not stub.requests


def test_every_command_works_through_a_server_and_no_file_holds_the_key(serve, run, own_cache):
    stub = serve("chat")
    Path("task.yaml").write_text('templates: ["{text} It was {answer}", "{text} So {answer}"]')
    study = {"models": "m", "datasets": {"t": {"task": "task.yaml", "train": "train.csv", "test": "test.csv"}}}
    Path("study.yaml").write_text(json.dumps(study | {"rows": {"pool": 2, "calibration": 10, "test": 10}}))
    printed = [
        run(f"{line} --base-url {stub.url}")
        for line in (
            "fit train.csv --out model --model m --report fit.html",
            "predict model test.csv --out out.csv",
            "evaluate model test.csv",
            "suggest model test.csv -n 2",
            "score test.csv --task task.yaml --model m --out s.npz",
            "select train.csv --task task.yaml --model m --by nce",
            "study study.yaml --out results",
        )
    ]
    assert stub.asked("account, billing, defect, delivery") == 64 and KEY not in str(printed)
    files = [path for path in (*Path().rglob("*"), *own_cache.iterdir()) if path.is_file()]
    assert not any(KEY.encode() in path.read_bytes() for path in files)


def test_a_folder_never_decides_where_rows_and_keys_go(serve, tmp_path, monkeypatch, tiny):
    stub = serve("chat")
    PromptClassifier("m", base_url=stub.url).fit(TEXTS, LABELS).save(tmp_path)
    stub.requests.clear()
    monkeypatch.setenv("OPENAI_BASE_URL", stub.url)
    with pytest.raises(CalibrantError, match="Give it again with --base-url"):
        load(tmp_path).predict(NEW_TEXTS)
    content = json.loads((tmp_path / "classifier.json").read_text())
    assert stub.url not in str(content)
    content["settings"]["base_url"] = stub.url
    (tmp_path / "classifier.json").write_text(json.dumps(content))
    with pytest.raises(CalibrantError, match="unknown setting 'base_url'"):
        load(tmp_path)
    PromptClassifier(tiny("llama")).fit(TEXTS, LABELS)
    assert not stub.requests


@pytest.mark.parametrize("url", ["127.0.0.1:1", "http://me:secret@127.0.0.1:1/v1", "http://127.0.0.1:1/v1?key=secret"])
def test_an_address_with_a_secret_is_refused_and_not_repeated(url):
    with pytest.raises(CalibrantError, match="must look like") as raised:
        open_backend("m", Runtime(base_url=url))
    assert "secret" not in str(raised.value)
