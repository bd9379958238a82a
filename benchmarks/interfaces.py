"""Every command and the Python interface, at their defaults and three sizes: python benchmarks/interfaces.py DATA

Nothing was tuned to the rows: the stories of SocialIQA's test split, labelled with the kind of their question.
"""

import os
import tempfile
from pathlib import Path

import common
import numpy as np
import polars as pl
import yaml

from calibrant import PromptClassifier, load
from calibrant.backends.engine import Engine
from calibrant.data.imported import read_scores
from calibrant.data.predictions import with_predictions
from calibrant.data.writing import write_table
from calibrant.recalibration import NamedCalibrator

SIZES = {"small": 1, "usual": 10, "large": 100}
# A command, and its rows at the small size.
COMMANDS = {
    "fit train.csv --out fitted": 4,
    "predict model rows.csv --out out.csv": 10,
    "evaluate model rows.csv": 10,
    "suggest model rows.csv": 10,
    "score rows.csv --out out.npz": 2,
    "select rows.csv --by nce": 2,
    "generate rows.csv --out task.yaml": 10,
    "study study.yaml --out study": 10,
    "calibrate scores.csv --out out.csv": 1000,
}


def scores(rows):
    chance = np.random.default_rng(0)
    labels = chance.integers(4, size=rows)
    logits = chance.normal(size=(rows, 4)) + 2 * np.eye(4)[labels]
    return pl.DataFrame(logits, [f"logit_{name}" for name in "abcd"]).with_columns(label=np.array([*"abcd"])[labels])


def commands(folder, table, wanted):
    yield {"what": "--help", "seconds": min(common.command(folder, "--help") for _ in range(5))}
    task = {"templates": ["{text} This is about {answer}"]}
    for line, fewest in COMMANDS.items():
        for size, factor in SIZES.items() if line.split()[0] in wanted else ():
            rows = max(fewest * factor, 8)
            write_table(folder / "train.csv", [table.head(rows)])
            write_table(folder / "rows.csv", [table.tail(rows)])
            write_table(folder / "scores.csv", [scores(rows)])
            study = {"models": common.SMOL, "datasets": {"rows": {"task": task, "test": "rows.csv"}}}
            sizes = {"pool": 0, "calibration": rows // 2, "test": rows // 2}
            (folder / "study.yaml").write_text(yaml.safe_dump(study | {"rows": sizes}))
            yield {
                "what": line.split()[0],
                "size": size,
                "rows": rows,
                "seconds": common.command(folder, *line.split()),
            }


def python(folder, table):
    """With the models loaded. The overhead on one row is whatever is not the engines' forward passes."""
    texts, classifier, passes, attempt = (
        table["text"].to_list(),
        load(folder / "model", cache=False),
        [],
        Engine.attempt,
    )
    classifier.predict_proba(texts[:50])
    for size, factor in SIZES.items():
        took, _ = common.timed(lambda rows=10 * factor: classifier.predict_proba(texts[-rows:]))
        yield {"what": "predict_proba", "size": size, "rows": 10 * factor, "seconds": took}

    def timed(*arguments):
        seconds, reads = common.timed(lambda: attempt(*arguments))
        passes.append(seconds)
        return reads

    Engine.attempt = timed
    for name, own in (("without the cache", classifier), ("with the cache", load(folder / "model"))):
        own.predict_proba(texts[:1])
        passes.clear()
        took, _ = common.timed(lambda own=own: [own.predict_proba([text]) for text in texts[100:200]])
        yield {"what": f"one row, {name}", "rows": 1, "seconds": took / 100, "overhead": took / sum(passes) - 1}


def tables(folder, rows=1_000_000):
    for kind in ("csv", "parquet"):
        path = folder / f"scores.{kind}"
        write_table(path, [scores(rows)])

        def job(path=path):
            given = read_scores(path)
            found = NamedCalibrator.fit(given, "bayesian").calibrator.predict_proba(given.scores.logits)
            write_table(path, [with_predictions(given.table, found, given.classes)])

        yield {"what": f"read, fit a calibrator and write {kind}", "rows": rows, "seconds": common.timed(job)[0]}


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--commands", nargs="*", default=[line.split()[0] for line in COMMANDS])
    given = parser.parse_args()
    kind = pl.col("question").str.extract("(feel|describe|want|need)")
    table = common.shuffled(given.data / "social_i_qa" / "test.jsonl")
    table = table.select(text=pl.format("{} {}", "context", "question"), label=kind).drop_nulls()
    table = table.filter(pl.col("text").str.to_lowercase().str.replace_all(r"\s", "").is_first_distinct())
    with tempfile.TemporaryDirectory() as name:
        folder, os.environ["CALIBRANT_CACHE"] = Path(name), name
        PromptClassifier(cache=False).fit(table.head(32)).save(folder / "model")
        records = [*commands(folder, table, given.commands), *python(folder, table), *tables(folder)]
    common.publish("interfaces", records)


if __name__ == "__main__":
    main()
