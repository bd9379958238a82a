"""Fit SetFit on each draw that has no stored result: python benchmarks/setfit_baselines.py DATA --python PYTHON

PYTHON is that of an environment with setfit. Banking77 is capped at 200 of its 1,540 steps.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import common
import draws
import polars as pl

from calibrant.files import replacing

MODELS = ("paraphrase-mpnet-base-v2", "paraphrase-multilingual-mpnet-base-v2")


def texts(table):
    return table.select(pl.concat_str(pl.exclude("label"), separator="\n")).to_series().to_list()


def fit(python, name, rows, bfloat16, out, most_steps=-1):
    classes = sorted(set(rows.labelled["label"]))
    job = {
        "model": f"sentence-transformers/{MODELS[name in draws.NOT_ENGLISH]}",
        "train": {"text": texts(rows.labelled), "label": list(map(classes.index, rows.labelled["label"]))},
        "test": texts(rows.test),
        "further": texts(rows.further),
        "most_steps": 200 if name == "banking77" and most_steps < 0 else most_steps,
        "bfloat16": bfloat16,
    }
    with tempfile.TemporaryDirectory() as folder, replacing(out) as temporary:
        Path(folder, "job.json").write_text(json.dumps(job))
        subprocess.run([python, common.HERE / "peers" / "setfit_fit.py", "job.json", temporary], cwd=folder, check=True)


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--python", required=True)
    parser.add_argument("--sets", nargs="+", default=list(draws.DRAWS))
    parser.add_argument("--bfloat16", action="store_true", help="several times as fast, but not SetFit's default")
    given = parser.parse_args()
    for number in range(max(draws.DRAWS.values())):
        for name in given.sets:
            if number < draws.DRAWS[name] and not (out := draws.stored(name, number)).exists():
                fit(given.python, name, draws.draw(given.data, name, number), given.bfloat16, out)
