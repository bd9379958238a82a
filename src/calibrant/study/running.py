"""Running a study's cells. Each finished cell is a file named after all that decides it, so a killed run resumes."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from calibrant.backends import Backend, Runtime, open_backend
from calibrant.backends.scoring import Scorer
from calibrant.cluster import Cluster
from calibrant.data.scores import NamedScores
from calibrant.data.writing import write_table
from calibrant.errors import located
from calibrant.files import refuse_overwrite
from calibrant.methods import Method
from calibrant.metrics import measure
from calibrant.progress import log
from calibrant.prompts.shots import draw_shots
from calibrant.study.design import Design, Splits, read_design, split
from calibrant.study.losses import Losses
from calibrant.study.reporting import study_report


@dataclass
class Cell:
    key: dict[str, Any]  # model, dataset, format, shots and seed
    scorer: Scorer
    splits: Splits
    methods: list[Method]
    folder: Path

    @cached_property
    def path(self) -> Path:
        backend = self.scorer.backend
        rows = (self.scorer.shots, self.splits.calibration, self.splits.test)
        content = (backend.revision, backend.precision, self.scorer.task, rows, self.methods)
        name = re.sub(r"[^\w.-]+", "-", "_".join(str(part)[-40:] for part in self.key.values()), flags=re.ASCII)
        return self.folder / f"{name.strip('-.')}_{hashlib.sha256(repr(content).encode()).hexdigest()[:10]}.npz"

    def run(self, advance: Callable[[float], None] | None = None) -> tuple[NamedScores, dict[str, np.ndarray]]:
        """The rows are scored once for all methods, but for those that ask the model in another way."""
        fitting, rows = self.splits.calibration, self.splits.calibration + self.splits.test
        plain, results = self.scorer.score(rows, advance), {}
        for method in self.methods:
            scorer = method.scorer(self.scorer)
            scores = plain if scorer is self.scorer else scorer.score(rows[len(fitting) :], lambda _: None)
            seen = scores.rows(slice(len(fitting) if scores is plain else 0))
            test = scores.rows(slice(-len(self.splits.test), None))
            calibrator = method.fit(scorer, fitting, seen)
            results[f"test_{method.name}"] = calibrator.predict_log_proba(test.logits, test.valid)
        named = NamedScores(plain, list(self.scorer.task.labels), not self.scorer.has_bias)
        return named, results | {"is_test": np.arange(len(rows)) >= len(fitting)}

    def seconds(self) -> float:
        prompts = [self.scorer.fillers[0].prompt(row) for row in self.splits.test[:20]]
        passes = 1 + sum(method.passes(self.scorer) for method in self.methods)
        rows = len(self.splits.calibration) + passes * len(self.splits.test)
        return rows * self.scorer.backend.seconds(prompts, self.scorer.task.chat)


@dataclass
class Batch:
    """The cells that wait for one model."""

    backend: Backend
    cells: list[Cell]

    def run(self, cluster: Cluster | None) -> None:
        scorer, splits = self.cells[0].scorer, self.cells[0].splits
        rows = len(splits.calibration) + len(splits.test)
        with scorer.reporting(len(self.cells) * rows, splits.test) as advance:
            if cluster:
                done = cluster.map(Batch.run_one, self, range(len(self.cells)))
            else:
                done = (cell.run(advance) for cell in self.cells)
            for cell, (scores, results) in zip(self.cells, done, strict=True):
                scores.save(cell.path, **results)
                advance(rows if cluster else 0)
        self.backend.unload()

    def run_one(self, index: int) -> tuple[NamedScores, dict[str, np.ndarray]]:
        return self.cells[index].run()


def run_study(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
    *,
    dtype: str = "auto",
    device: str = "auto",
    cache: bool = True,
    base_url: str | None = None,
    ray: str | None = None,
    workers: int | None = None,
) -> pl.DataFrame:
    """Run a study file, or its content. `out` gets scores/, results.csv and report.html. Gives the results."""
    design, folder = read_design(study)
    out = Path(out)
    inputs = [folder / name for one in design.datasets.values() for name in (one.train, one.test) if name]
    refuse_overwrite(out / "results.csv", *inputs)
    cells = _cells(design, folder, out / "scores", Runtime(dtype, device, cache, base_url=base_url))
    waiting = [cell for cell in cells if not cell.path.exists()]
    took = timedelta(seconds=round(sum(cell.seconds() for cell in waiting)))
    log.info("%d of %d cells are left to score, which is about %s on one machine.", len(waiting), len(cells), took)
    for model in design.models:
        if own := [cell for cell in waiting if cell.key["model"] == model]:
            Batch(own[0].scorer.backend, own).run(Cluster(ray, workers) if ray else None)

    records, losses = [], []
    versions = {name: version(name) for name in ("calibrant", "torch", "transformers")}
    for cell in cells:
        labels = np.array([row.label for row in cell.splits.test])
        backend = cell.scorer.backend
        run = {"revision": backend.revision, "dtype": backend.precision, "scores": cell.path.name}
        with np.load(cell.path) as stored:
            for method in cell.methods:
                log_probabilities, key = stored[f"test_{method.name}"], cell.key | {"method": method.name}
                losses.append(Losses.of(key, labels, log_probabilities))
                records.append(key | measure(labels, log_probabilities) | losses[-1].interval() | run | versions)
    results = pl.DataFrame(records, infer_schema_length=None)
    write_table(out / "results.csv", [results])
    study_report(out / "report.html", losses, results, next((m for m in design.calibration if m != "raw"), "raw"))
    return results


def _cells(design: Design, folder: Path, scores: Path, runtime: Runtime) -> list[Cell]:
    """Everything is checked here, before any model runs."""
    splits = {}
    for name, dataset in design.datasets.items():
        with located(f"the data set {name!r}"):
            splits[name] = split(dataset, design.rows, folder)
    cells = []
    for model in design.models:
        is_folder = not runtime.base_url and (folder / model).is_dir()
        backend = open_backend(str(folder / model) if is_folder else model, runtime)
        for name, shots, seed in product(splits, design.shots, design.seeds):
            if not shots and seed != design.seeds[0]:
                continue  # without shots, there is nothing for another seed to draw
            drawn = draw_shots(splits[name].pool, shots, seed)
            methods = [Method(method, seed) for method in dict.fromkeys(["raw", *design.calibration])]
            for form, task in splits[name].formats.items():
                key = {"model": model, "dataset": name, "format": form, "shots": shots, "seed": seed}
                cells.append(Cell(key, Scorer(backend, task, drawn), splits[name], methods, scores))
                for method in methods:
                    method.scorer(cells[-1].scorer)
    return cells
