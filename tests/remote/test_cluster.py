"""On a real Ray cluster of two workers, on loopback."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from models import NEW_TEXTS, TEXTS
from polars.testing import assert_frame_equal

from calibrant.cluster import Cluster, shard_slices
from calibrant.data.reading import read_table
from calibrant.data.writing import write_table

ROWS = [f"{first} {second}" for first in TEXTS[:15] for second in NEW_TEXTS]


@pytest.fixture(scope="module", autouse=True)
def ray(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CALIBRANT_CACHE", str(tmp_path_factory.mktemp("cache")))
        with Cluster("local").connected() as connected:
            yield connected


def test_predict_equals_one_process_also_when_a_worker_is_killed(run, tiny, ray, monkeypatch):
    run(f"fit train.csv --out model --model {tiny('roberta')} --dtype float32")
    write_table("rows.csv", [pl.DataFrame({"text": [*ROWS * 2, "long " * 300]})])
    line = "predict model rows.csv --dtype float32 --no-cache --max-error 0.7 --priors estimate --out"
    run(f"{line} one.parquet")
    mapped, killed = Cluster.map, []

    def killing(*arguments):
        for result in mapped(*arguments):
            if not killed:
                killed.extend(actor["Pid"] for actor in ray._private.state.actors().values() if is_worker(actor))
                os.kill(killed[0], signal.SIGKILL)
            yield result

    def is_worker(actor):
        return "_Worker" in actor["ActorClassName"] and actor["State"] == "ALIVE"

    monkeypatch.setattr(Cluster, "map", killing)
    printed = run(f"{line} two.parquet --ray local --workers 2").err
    assert killed and "shard(s) go to 2 worker(s)" in printed and "1 of 1201 prompts were too long" in printed
    assert_frame_equal(read_table("two.parquet"), read_table("one.parquet"), abs_tol=1e-4)


def test_score_and_study_equal_one_process(run, tiny):
    rows = [
        {"q": text, "choices": NEW_TEXTS[: 2 + n // 200], "label": "AB"[n % 2]} for n, text in enumerate(ROWS[:300])
    ]
    write_table("rows.jsonl", [pl.DataFrame(rows)])
    Path("task.yaml").write_text('options: choices\ntemplates: ["{q} {answer}", "{q} So: {answer}"]')
    study = {"models": tiny("llama"), "datasets": {"t": {"task": "task.yaml", "test": "rows.jsonl"}}}
    Path("study.yaml").write_text(json.dumps(study | {"rows": {"pool": 2, "calibration": 30, "test": 10}}))
    for name, options in (("one", "--dtype float32"), ("two", "--dtype float32 --ray local --workers 2")):
        run(f"score rows.jsonl --task task.yaml --model {tiny('llama')} --out {name}.npz {options}")
        run(f"study study.yaml --out {name} {options}")
    with np.load("one.npz") as one, np.load("two.npz") as two:
        np.testing.assert_allclose(two["logits"], one["logits"], atol=1e-4)
        assert (two["valid"] == one["valid"]).all() and (two["labels"] == one["labels"]).all()
    assert_frame_equal(*(pl.read_csv(f"{name}/results.csv") for name in ("two", "one")), abs_tol=1e-3)


@pytest.mark.parametrize("rows", [0, 1, 16, 17, 5000])
def test_shards_hold_every_row_once_and_end_small(rows):
    shards = [range(rows)[own] for own in shard_slices(rows)]
    assert [row for shard in shards for row in shard] == list(range(rows))
    assert len(shards[-1]) <= 16 and len(shards[0]) == (128 if rows == 5000 else min(rows, 16))


@pytest.mark.parametrize(
    ("nodes", "workers", "plan"),
    [
        ([{"CPU": 2}], None, (2, {"num_cpus": 1})),
        ([{"CPU": 16}, {"CPU": 8}, {}], None, (6, {"num_cpus": 4})),
        ([{"CPU": 16}], 2, (2, {"num_cpus": 8})),
        ([{"CPU": 2}], 9, (2, {"num_cpus": 1})),
        ([{"CPU": 16, "GPU": 2}, {"CPU": 8}], None, (2, {"num_gpus": 1, "num_cpus": 1})),
    ],
)
def test_workers_fit_the_machines_and_take_a_gpu_where_there_is_one(nodes, workers, plan):
    assert Cluster("auto", workers).plan(nodes) == plan
