"""Measure the calibrators on stored scores: python benchmarks/calibration.py DATA_FOLDER

DATA_FOLDER holds calibration_oracle.json and logits/*.npz (`logits`, `labels`), the score files of
github.com/luferrer/expected_cost. It takes about 30 seconds on one core.
"""

import argparse
import csv
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from calibrant.calibration import AffineCalibrator, BayesianCalibrator, Calibrator, cross_validate, estimate
from calibrant.calibration.inputs import UNLABELLED, Floats, Ints
from calibrant.metrics import accuracy, normalized_cross_entropy

DRAWS = 40
SEED = 0
FEW = 16
THINNED_TO = 0.15
RESULTS = Path(__file__).parent / "results" / "calibration.csv"

Figures = Iterator[tuple[str, float]]


def splits(rows: int, size: int, draws: int = DRAWS) -> Iterator[list[Ints]]:
    """Random rows to fit on, and all the others to test on."""
    random = np.random.default_rng(SEED)
    return (np.split(random.permutation(rows), [size]) for _ in range(draws))


def nce(labels: Ints, log_probabilities: Floats) -> float:
    return normalized_cross_entropy(labels, log_probabilities, log=True)


def mean_nce(calibrator: Calibrator, logits: Floats, labels: Ints, size: int, hide: bool = False) -> float:
    results = []
    for train, test in splits(len(labels), size):
        calibrator.fit(logits[train], np.full(size, UNLABELLED) if hide else labels[train])
        results.append(nce(labels[test], calibrator.predict_log_proba(logits[test])))
    return float(np.mean(results))


def calibrator_figures(logits: Floats, labels: Ints) -> Figures:
    raw = AffineCalibrator(scale=False, bias=False).fit(logits, labels).predict_log_proba(logits)
    yield "raw", nce(labels, raw)
    yield "affine, 5 folds", nce(labels, cross_validate(AffineCalibrator(), logits, labels, seed=SEED))
    yield "bayesian, 100 unlabelled", mean_nce(BayesianCalibrator(), logits, labels, 100, hide=True)
    kept = (labels == 0) | (np.random.default_rng(SEED).random(len(labels)) < THINNED_TO)
    settings = {
        f"{FEW} labels": (logits, labels, FEW),
        f"{FEW} labels, logits x10": (10 * logits, labels, FEW),
        f"{FEW} labels, thinned": (logits[kept], labels[kept], FEW),
        "100 labels": (logits, labels, 100),
        "1000 labels": (logits, labels, 1000),
    }
    for name, (scores, truth, size) in settings.items():
        if size < len(truth):
            for calibrator in (AffineCalibrator(), BayesianCalibrator()):
                yield f"{calibrator.method}, {name}", mean_nce(calibrator, scores, truth, size)


def interval_figures(logits: Floats, labels: Ints) -> Figures:
    """How often the 90% intervals of `estimate` hold the result on the other rows."""
    held = []
    for train, test in splits(len(labels), FEW, draws=100):
        expected = estimate(BayesianCalibrator(), logits[train], labels[train])
        predicted = BayesianCalibrator().fit(logits[train], labels[train]).predict_log_proba(logits[test])
        assert expected is not None
        results = (accuracy(labels[test], predicted, log=True), nce(labels[test], predicted))
        intervals = (expected.accuracy_interval, expected.nce_interval or (np.nan, np.nan))
        held.append([low <= result <= high for result, (low, high) in zip(results, intervals, strict=True)])
    yield from zip(("accuracy coverage", "nce coverage"), np.mean(held, axis=0), strict=True)


def prompt_figures(lifts: list[float]) -> Figures:
    """Four classes. A prompt adds its lift to the true label, its own bias, and noise that is half shared."""
    random = np.random.default_rng(SEED)
    labels = random.integers(4, size=3000)
    noise = (random.normal(size=(3000, 4)) + random.normal(size=(len(lifts), 3000, 4))) / np.sqrt(2)
    logits = np.multiply.outer(lifts, np.eye(4)[labels]) + noise + random.normal(size=(len(lifts), 1, 4))
    for size in (FEW, 200):
        for name, scores in (("averaged", logits.mean(axis=0, keepdims=True)), ("weighted", logits)):
            results = []
            for train, test in splits(len(labels), size):
                fitted = BayesianCalibrator().fit(scores[:, train], labels[train])
                results.append(nce(labels[test], fitted.predict_log_proba(scores[:, test])))
            yield f"{name}, {size} labels", float(np.mean(results))


def oracle_figures(oracle: Path) -> Figures:
    gaps: dict[str, list[float]] = {"scipy": [], "reference": []}
    for case in json.loads(oracle.read_text())["cases"]:
        fitted = AffineCalibrator().fit(case["logits"], case["labels"])
        ours = [fitted.alpha_, *fitted.beta_, nce(case["labels"], fitted.predict_log_proba(case["logits"]))]
        for source, found in gaps.items():
            theirs = case["affine"][source]
            found.extend(np.subtract(ours, [theirs["alpha"], *theirs["beta"], theirs["nce"]]))
    for source, found in gaps.items():
        yield f"largest gap to {source}", float(np.abs(found).max())


def all_figures(folder: Path) -> Iterator[tuple[str, Figures]]:
    yield "oracle", oracle_figures(folder / "calibration_oracle.json")
    for path in sorted(folder.glob("logits/*.npz")):
        with np.load(path) as arrays:
            logits, labels = arrays["logits"].astype(float), arrays["labels"]
        yield path.stem, calibrator_figures(logits, labels)
        yield path.stem, interval_figures(logits, labels)
    yield "three equal prompts", prompt_figures([1.5, 1.5, 1.5])
    yield "two prompts and a useless one", prompt_figures([1.5, 1.5, 0.0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--out", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    rows = [("scores", "measure", "value")]
    for scores, figures in all_figures(arguments.data_folder):
        for measure, value in figures:
            rows.append((scores, measure, f"{value:.4g}"))
            print(*rows[-1], sep="\t")
    with arguments.out.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
