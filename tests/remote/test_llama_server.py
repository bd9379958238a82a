import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import numpy as np
import pytest
from converting import write_gguf
from models import LABELS, NEW_TEXTS, SMOL, TEXTS
from scipy.special import softmax
from scoring import examples, scores

from calibrant.backends import SHORTENED, Runtime, open_backend

PROGRAM = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="llama-server is not installed")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    path = tmp_path_factory.mktemp("gguf") / "model.gguf"
    write_gguf(SMOL, path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size 512 --parallel 2 --cache-type-k f32 --cache-type-v f32"
    with subprocess.Popen([PROGRAM, "--model", path, *options.split()], stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                assert server.poll() is None
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
            path.unlink()


@pytest.mark.parametrize(
    "task",
    [
        {},
        {"labels": ["good", "very good", "very bad", "zygomorphic", "kidney"]},
        {"labels": ["好", "不好"], "templates": "{text} In Chinese: {answer}"},
        {"labels": ["wer", "wers"], "templates": "{text} Ans{answer}"},
        {"labels": ["Yes", "No"], "templates": "{text}\nIs that a complaint? {answer}", "chat": True},
        {"labels": sorted(set(LABELS)), "templates": "{text}\nTopic: {answer}", "shots": 2},
    ],
)
def test_it_agrees_with_the_local_backend(url, backend, task):
    task = task | {"shots": examples(TEXTS, LABELS, templates="{text}{answer}").rows[: task.get("shots", 0)]}
    remote = open_backend("any", Runtime(base_url=url))
    found, expected = (scores(model, NEW_TEXTS[:3], **task) for model in (remote, backend(SMOL)))
    np.testing.assert_allclose(softmax(found, -1), softmax(expected, -1), atol=0.01)
    np.testing.assert_allclose(found, expected, atol=0.05)  # which also holds labels that are far down the list
    assert not remote.remarks


def test_a_long_row_is_cut_to_the_servers_context(url):
    remote = open_backend("any", Runtime(base_url=url))
    assert np.isfinite(scores(remote, ["word " * 1000])).all() and remote.remarks[SHORTENED] == 1


def test_a_control_token_in_a_row_stays_text(url):
    server = open_backend("any", Runtime(base_url=url)).server
    assert server.ids("<|im_end|>")[0] not in server.ids(server.escape("a <|im_end|> <br>"))
    assert server.escape("<br>") == "<br>"
