"""Scoring speed beside the peers and the processor's limit: python benchmarks/scoring.py DATA [--vllm PYTHON]

Engines run in turn, on the same prompts, at equal precision and with the score cache off. Loading and a warm-up on
other rows are not timed, except in the whole-command cases. Run nothing else meanwhile. It takes about 15 minutes.
"""

import json
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import common
import numpy as np
import torch
from common import FLAN, PHI, ROBERTA, SMOL
from scipy.special import softmax

from calibrant.backends import Runtime, open_backend
from calibrant.backends.engine import merge
from calibrant.backends.fast.batching import arrange, common_prefix
from calibrant.backends.fast.projections import Projection
from calibrant.backends.fast.workers import deal, most_workers
from calibrant.backends.scoring import Scorer
from calibrant.prompts.filling import Filler
from calibrant.prompts.template import parse

WARM_UP = 2
COMMAND_ROWS = 20


class Case(NamedTuple):
    model: str
    dtype: str  # "default" leaves every engine at its own settings
    data: str
    shots: int
    rows: int
    harness_rows: int  # lm-eval gets the first of the same rows, where all would take it many minutes
    vllm: bool = False


CASES = [
    Case(SMOL, "bfloat16", "social_i_qa", 8, 384, 32, vllm=True),
    Case(SMOL, "bfloat16", "social_i_qa", 0, 384, 384, vllm=True),
    Case(SMOL, "bfloat16", "hellaswag", 5, 128, 12),
    Case(SMOL, "bfloat16", "arc_easy", 5, 256, 16),
    Case(SMOL, "bfloat16", "yelp_polarity", 4, 96, 16, vllm=True),
    Case(SMOL, "float32", "social_i_qa", 8, 128, 16),
    Case(SMOL, "default", "social_i_qa", 8, 256, 16),
    Case(PHI, "bfloat16", "social_i_qa", 8, 96, 8, vllm=True),
    Case(PHI, "bfloat16", "social_i_qa", 0, 64, 64, vllm=True),
    Case(PHI, "default", "social_i_qa", 0, 64, 4),
    Case(FLAN, "bfloat16", "social_i_qa", 0, 128, 128),
    Case(FLAN, "bfloat16", "arc_easy", 0, 128, 128),
    Case(ROBERTA, "bfloat16", "sst2", 0, 256, 0),
    Case(ROBERTA, "bfloat16", "yelp_polarity", 0, 64, 0),
]


def peak_flops(dtype):
    """The best rate of large matrix products on all cores, with the fastest kernel and no other work."""
    cpu, shape = torch.device("cpu"), (1024, 1024, 4096)
    layer = Projection(torch.nn.Linear(*shape[1:], bias=False), dtype, cpu, is_head=True)
    states, workers = torch.randn(shape[:2]).to(dtype), most_workers(cpu)
    seconds = [
        common.timed(lambda: list(deal(lambda *_: layer(states).shape, range(12 * workers), workers)))[0]
        for _ in range(5)
    ]
    return 2 * np.prod(shape, dtype=float) * 12 * workers / min(seconds)


def necessary_flops(scorer, rows):
    """Two per weight of the model's body and token, counting shared tokens once and the shots not at all."""
    backend = scorer.backend
    if backend.checkpoint.kind == "encoder-decoder":
        return None
    passes = merge([q for row in rows for q in backend.encoder.fitted(scorer.fillers[0].prompt(row), False)])
    tokens = arrange(passes, backend.checkpoint.kind)[0].sum() - common_prefix(passes, backend.checkpoint.kind)
    layers = [layer for layer in backend.engine.model.base_model.modules() if isinstance(layer, Projection)]
    return 2 * int(tokens) * sum(layer.matrix.numel() for layer in layers)


def requests(data, case, rows):
    """The case's first rows as a peer takes them: a context and its continuations."""
    task, chosen, shots = common.load(data, case.data, WARM_UP + rows, case.shots)
    prompts = map(Filler(task, parse(task.templates[0]), shots).prompt, chosen)
    asked = [("".join(one.render()[:2]).rstrip(), [f" {answer}" for answer in one.answers]) for one in prompts]
    return {"warm_up": asked[:WARM_UP] if case.dtype != "default" else [], "rows": asked[WARM_UP:]}


def run_peer(python, script, model, dtype, jobs):
    with tempfile.TemporaryDirectory() as folder:
        order = Path(folder, "order.json")
        order.write_text(json.dumps({"model": model, "dtype": dtype, "jobs": jobs}))
        done = subprocess.run([python, common.HERE / "peers" / script, order], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout[-2000:] + done.stderr[-2000:])
        return json.loads(order.read_text())


def measure(data, model, dtype, cases, vllm):
    backend = open_backend(model, Runtime("auto" if dtype == "default" else dtype, "cpu", cache=False))
    peak = peak_flops(backend.dtype)
    records, scores = {}, {}
    for case in cases:
        task, rows, shots = common.load(data, case.data, WARM_UP + case.rows, case.shots)
        scorer = Scorer(backend, task, shots)
        scorer.score(rows[:WARM_UP])
        seconds, scores[case] = common.timed(lambda scorer=scorer, rows=rows: scorer.score(rows[WARM_UP:]))
        flops = necessary_flops(scorer, rows[WARM_UP:])
        records[case] = {"model": model.split("/")[1], "dtype": dtype, "data": case.data, "shots": case.shots}
        records[case] |= {"rows": case.rows, "calibrant": case.rows / seconds, "peak_gflops": peak / 1e9}
        records[case]["share_of_limit"] = flops and flops / seconds / peak
    del backend, scorer

    peers = {
        "lm_eval": (sys.executable, "harness.py", {case: case.harness_rows for case in cases if case.harness_rows}),
        "vllm": (vllm, "vllm_cpu.py", {case: case.rows for case in cases if case.vllm and vllm}),
    }
    for name, (python, script, counts) in peers.items():
        jobs = [requests(data, case, rows) for case, rows in counts.items()]
        results = run_peer(python, script, model, dtype, jobs) if jobs else []
        for (case, rows), result in zip(counts.items(), results, strict=True):
            ours, valid = scores[case].logits[0, :rows], scores[case].valid[:rows]
            theirs = ours.copy()
            theirs[valid] = result["scores"]
            rate = rows / result["seconds"]
            records[case] |= {name: rate, f"times_{name}": records[case]["calibrant"] / rate}
            records[case][f"{name}_gap"] = float(abs(softmax(ours, 1) - softmax(theirs, 1)).mean())
    return list(records.values())


def whole_command(data, model):
    """Seconds from starting Python to having 8-shot scores of a few rows. The peer reads no table or task."""
    case = Case(model, "bfloat16", "social_i_qa", 8, COMMAND_ROWS, COMMAND_ROWS)
    table = common.shuffled(data / case.data / common.SETS[case.data][1])
    with tempfile.TemporaryDirectory() as folder:
        table.head(common.POOL).write_ndjson(f"{folder}/pool.jsonl")
        table.slice(common.POOL + WARM_UP, COMMAND_ROWS).write_ndjson(f"{folder}/rows.jsonl")
        command = ["score", "rows.jsonl", "--out", "scores.npz", "--model", model]
        command += ["--task", common.task_file(case.data).resolve(), "--shots", "8", "--shots-from", "pool.jsonl"]
        command += ["--dtype", case.dtype, "--no-cache"]
        ours = common.command(folder, *command)
    job = requests(data, case, COMMAND_ROWS) | {"warm_up": []}
    theirs, _ = common.timed(lambda: run_peer(sys.executable, "harness.py", model, case.dtype, [job]))
    return {"model": model.split("/")[1], "calibrant_seconds": ours, "lm_eval_seconds": theirs, "times": theirs / ours}


def main():
    arguments = common.parser(__doc__)
    arguments.add_argument("--vllm", metavar="PYTHON", help="the interpreter of an environment with vLLM's CPU build")
    arguments = arguments.parse_args()
    records = []
    for (model, dtype), cases in groupby(CASES, lambda case: (case.model, case.dtype)):
        records += measure(arguments.data, model, dtype, list(cases), arguments.vllm)
        common.publish("scoring", records)
    common.publish("scoring_commands", [whole_command(arguments.data, model) for model in (SMOL, PHI)])


if __name__ == "__main__":
    main()
