import json
import logging
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from models import LABELS, NEW_LABELS, NEW_TEXTS, TEXTS

from calibrant import CalibrantError, run_study
from calibrant.calibration import AffineCalibrator
from calibrant.metrics import normalized_cross_entropy
from calibrant.study.design import read_design, split
from calibrant.study.findings import changes, findings
from calibrant.study.losses import Panel
from calibrant.study.running import Cell

TASK = {"templates": ["{text}\nTopic: {answer}", "<script>{text} {answer}"]}


@pytest.fixture
def study(tiny, tmp_path):
    pl.DataFrame({"text": NEW_TEXTS + TEXTS, "label": NEW_LABELS + LABELS}).write_csv(tmp_path / "train.csv")
    pl.DataFrame({"text": TEXTS, "label": LABELS}).write_csv(tmp_path / "test.csv")
    (tmp_path / "task.yaml").write_text(json.dumps(TASK))

    def write(**changes):
        content = {
            "models": [tiny("llama")],
            "datasets": {"<i>tickets": {"task": "task.yaml", "train": "train.csv", "test": "test.csv"}},
            "shots": [0, 2],
            "seeds": [0, 1],
            "rows": {"pool": 6, "calibration": 34, "test": 24},
            "calibration": ["affine", "contextual"],
        }
        (tmp_path / "study.yaml").write_text(json.dumps(content | changes))
        return tmp_path / "study.yaml"

    return write


def test_a_study_resumes_and_keeps_scores_results_and_a_report(study, tmp_path, monkeypatch, caplog):
    ran, run = [], Cell.run

    def killed_once(cell, advance):
        ran.append(cell.key)
        if len(ran) == 3:
            raise KeyboardInterrupt
        return run(cell, advance)

    monkeypatch.setattr(Cell, "run", killed_once)
    with pytest.raises(KeyboardInterrupt):
        run_study(study(), tmp_path / "out", cache=False)
    with caplog.at_level(logging.INFO, "calibrant"):
        results = run_study(study(), tmp_path / "out", cache=False)
    assert "4 of 6 cells are left to score, which is about" in caplog.text and len(ran) == 7
    assert results.height == 6 * 3 and {"seed", "revision", "transformers", "nce_low"} <= set(results.columns)

    row = results.filter(method="affine", shots=2, seed=1, format="B").row(0, named=True)
    with np.load(tmp_path / "out" / "scores" / row["scores"]) as stored:
        logits, labels, test = stored["logits"], stored["labels"], stored["is_test"]
    probabilities = AffineCalibrator().fit(logits[~test], labels[~test]).predict_proba(logits[test])
    assert row["nce_low"] < row["nce"] == pytest.approx(normalized_cross_entropy(labels[test], probabilities))
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;i&gt;tickets" in page and "<i>" not in page
    assert (tmp_path / "out" / "report-figures" / "nce-by-shots-and-format.pdf").exists()


def test_the_splits_share_no_row_although_the_files_do(study):
    design, folder = read_design(study())
    splits = split(design.datasets["<i>tickets"], design.rows, folder)
    assert len({row.fingerprint for row in splits.pool + splits.calibration + splits.test}) == 64


def test_each_format_changes_only_what_it_names(study):
    words = {name: name.upper() for name in sorted(set(LABELS))}
    formats = {"A": {}, "B": {"labels": words}, "C": {"templates": "{text} So: {answer}"}}
    dataset = {"task": {"templates": "{text} {answer}"}, "formats": formats, "train": "train.csv", "test": "test.csv"}
    design, folder = read_design(study(datasets={"d": dataset}))
    found = split(design.datasets["d"], design.rows, folder).formats.values()
    assert [(task.templates, task.labels["defect"]) for task in found] == [
        (("{text} {answer}",), ("defect",)),
        (("{text} {answer}",), ("DEFECT",)),
        (("{text} So: {answer}",), ("defect",)),
    ]


def test_data_may_come_through_the_datasets_library(study, tmp_path, own_cache, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", own_cache)
    design, folder = read_design(
        study(datasets={"d": {"task": TASK, "hub": str(tmp_path), "train": "train", "test": "test"}})
    )
    assert {row.fields["text"] for row in split(design.datasets["d"], design.rows, folder).test} == set(TEXTS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"calibration": ["afine"]}, "study.yaml: calibration.0: Input should be 'bayesian'"),
        ({"shots": [8]}, "8 shots need a pool"),
        ({"rows": {"pool": 6, "calibration": 35, "test": 24}}, "35 calibration rows are asked for, and 34 are left"),
        ({"calibration": ["vote"]}, "needs a template with {options}"),
        ({"seeds": list(range(6000))}, "more than 10,000 cells"),
    ],
)
def test_a_faulty_study_is_refused_before_any_scoring(study, tmp_path, change, message):
    with pytest.raises(CalibrantError, match=message):
        run_study(study(**change), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_papers_design_is_whole():
    design, _ = read_design(Path(__file__).parents[2] / "studies" / "paper.yaml")
    assert "microsoft/phi-2" in design.models and design.shots == [0, 2, 4, 6, 8] and len(design.seeds) == 3
    assert [list(dataset.formats) for dataset in design.datasets.values()] == [["A", "B", "C"]] * 2


def test_findings_follow_the_numbers():
    noise = np.random.default_rng(0).normal(0, 0.002, (2, 2, 2, 2, 1001))
    raw = np.array([[0.9, 0.9], [1.3, 1.3]])[..., None, None] + noise[0]
    calibrated = np.array([[0.701, 0.801], [0.7, 0.8]])[..., None, None] + noise[1] * (np.arange(1001) > 0)
    panel = Panel("m on d", ["A", "B"], [0, 4], raw, calibrated)
    text = " ".join(findings(panel))
    assert "The best is format B with 0 shot(s)" in text and "Shots alone do not calibrate" in text
    assert "shrinks the spread between formats" in text and "does not clearly change the spread between seeds" in text
    assert "More shots are not steadily better" in text and "best calibrated at 2 of 2" in text
    assert [row[-1] for row in changes(panel)] == ["calibration only", "calibration only", "both", "both"]
