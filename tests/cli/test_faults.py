"""Each long command when it is killed, out of space, or run twice at once."""

import json
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from models import NEW_TEXTS, TEXTS
from processes import finish, start

from calibrant.data.writing import write_table

TASK = 'labels: [account, billing, defect, delivery]\ntemplates: ["{text} So {answer}", "{text} It was {answer}"]'
EARLIER = b'{"format": "calibrant.classifier", "an earlier": "result"}'
COMMANDS = {
    "fit": "fit train.csv --unlabeled rows.csv --model MODEL --embedder MODEL --out out",
    "pet": "fit train.csv --task task.yaml --method pet --training epochs=1 --model MODEL --out out",
    "predict": "predict model rows.csv --out out/rows.csv",
    "score": "score rows.csv --task task.yaml --model MODEL --out out/scores.npz",
    "select": "select rows.csv --task task.yaml --model MODEL --by agreement --out out/best.yaml",
    "study": "study study.yaml --out out",
}


@pytest.fixture(params=COMMANDS)
def line(request, run, tiny):
    """A command that writes into `out`, where a run with other input has left its results."""
    Path("task.yaml").write_text(TASK)
    study = {"models": tiny("roberta"), "datasets": {"t": {"task": "task.yaml", "test": "test.csv"}}, "shots": [0, 1]}
    Path("study.yaml").write_text(json.dumps(study | {"rows": {"pool": 2, "calibration": 20, "test": 10}}))
    write_table("rows.csv", [pl.DataFrame({"text": [f"{one} {other}" for one in TEXTS[:8] for other in NEW_TEXTS]})])
    run(f"fit train.csv --out model --model {tiny('roberta')} --dtype float32")
    return COMMANDS[request.param].replace("MODEL", tiny("roberta")) + " --dtype float32"


def outputs():
    """Every visible file, as the numbers and the text in it."""
    return {path: content(path) for path in Path("out").rglob("*") if path.is_file() and "/." not in path.as_posix()}


def content(path):
    if path.read_bytes() == EARLIER:
        return EARLIER
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return arrays["logits"].shape
    if path.suffix == ".csv":
        return pl.read_csv(path).select(pl.exclude(pl.Float64)).rows()
    if path.suffix == ".json":
        return json.loads(path.read_bytes())["task"]
    ends = {".html": b"</html>", ".pdf": b"%%EOF", ".png": b"IEND"}
    return ends[path.suffix] in path.read_bytes()[-16:] if path.suffix in ends else path.stat().st_size


def named(files):
    """Weights are named after their content, whose last digits depend on which rows came from the cache."""
    return {path: held for path, held in files.items() if path.suffix != ".safetensors"}


def test_a_command_survives_kills_a_full_disk_and_its_twin(line, own_cache):
    first = start(line)
    started = time.monotonic()
    status, printed = finish(*first)
    assert status == 0, printed
    seconds, whole, chance = time.monotonic() - started, outputs(), random.Random(0)
    final = [path for path in named(whole) if path.parent == Path("out")]

    def start_again():
        shutil.rmtree("out")
        shutil.rmtree(own_cache, ignore_errors=True)
        Path("out").mkdir()
        for path in final:
            path.write_bytes(EARLIER)

    def check():
        found = outputs()
        assert all(held in (EARLIER, whole[path]) for path, held in named(found).items()) and found.keys() >= {*final}
        assert all(held in whole.values() for path, held in found.items() if path not in named(found))

    start_again()
    for stop in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        process, messages = start(line)
        process.join(chance.uniform(0.3, 0.9) * seconds)
        process.terminate() if stop == signal.SIGTERM else process.kill()
        finish(process, messages)
        check()
        assert stop == signal.SIGKILL or not list(Path("out").rglob(".*"))
    assert finish(*start(line))[0] == 0 and named(outputs()) == named(whole)

    start_again()
    status, printed = finish(*start(line, most_bytes=100))
    assert status == 2 and "cannot be written" in printed and "Traceback" not in printed, printed
    assert outputs() == dict.fromkeys(final, EARLIER)

    start_again()
    for status, printed in [finish(*twin) for twin in (start(line), start(line))]:
        assert status == 0 and "cannot be used" not in printed, printed
    assert named(outputs()) == named(whole)


def test_without_a_network_a_cached_model_works_and_another_is_named(run, monkeypatch):
    stored = Path(__file__).parents[1] / "stored" / "heads-1"
    run(f"predict {stored} test.csv --out online.csv")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        lines = [
            f"predict {stored} test.csv --out offline.csv --no-cache",
            "score test.csv --model no/model --out s.npz",
        ]
        cached, missing = (
            subprocess.run([sys.executable, "-m", "calibrant", *line.split()], capture_output=True, text=True)
            for line in lines
        )
    assert cached.stderr == "Wrote 40 rows to offline.csv.\n"
    assert Path("offline.csv").read_bytes() == Path("online.csv").read_bytes()
    assert missing.returncode == 2 and missing.stderr.endswith("A first use needs the network.\n")
