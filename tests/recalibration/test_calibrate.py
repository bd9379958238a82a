"""`calibrant calibrate`, which loads no model."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from calibrant.cli import main
from calibrant.data.reading import read_table

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(3, size=300)
LOGITS = 4 * (RANDOM.normal(size=(300, 3)) + 2 * np.eye(3)[LABELS] + [1.5, 0, 0])
NAMES = np.array(["spam", "ham", "<b>$x^$"])


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("scores.npz", logits=LOGITS, labels=LABELS, classes=NAMES)

    def command(line, status=0):
        with pytest.raises(SystemExit) as exited:
            main(["calibrate", *line.split(), "--json"])
        printed = capsys.readouterr()
        assert exited.value.code == status, printed.err
        return printed.err if status else json.loads(printed.out)

    return command


def table(values, prefix, labels=NAMES[LABELS]):
    return pl.DataFrame(
        {"id": range(300), "label": labels} | {prefix + n: c for n, c in zip(NAMES, values.T, strict=True)}
    )


def test_it_judges_before_and_after(run):
    result = run("scores.npz")
    assert result["raw"]["accuracy"] == (LOGITS.argmax(1) == LABELS).mean() < result["calibrated"]["accuracy"]
    assert result["calibrated"]["nce"] < 0.5 < result["raw"]["nce"]
    in_sample = run("scores.npz --method affine --test scores.npz")["calibrated"]["nce"]
    assert in_sample < run("scores.npz --method affine")["calibrated"]["nce"]


def test_tables_of_logits_or_probabilities_give_the_same_result(run):
    table(LOGITS, "logit_").write_parquet("a.parquet")
    table(softmax(LOGITS, 1), "p_").with_columns(confidence=0.5).write_ndjson("b.jsonl")
    table(LOGITS, "", LABELS).write_csv("c.csv", separator=";", decimal_comma=True)
    expected = run("scores.npz")
    for name in ("a.parquet", "b.jsonl", "c.csv"):
        for side in ("raw", "calibrated"):
            assert run(name)[side] == pytest.approx(expected[side], abs=1e-6)


@pytest.mark.parametrize(("name", "flip"), [("p_spam", False), ("p_ham", True)])
def test_one_column_scores_the_label_that_it_names(run, name, flip):
    chance = softmax(LOGITS[:, :2], 1)[:, int(flip)]
    pl.DataFrame({"label": NAMES[LABELS], name: chance}).filter(LABELS < 2).write_csv("one.csv")
    assert run("one.csv --save c.json")["raw"]["accuracy"] == (LOGITS[:, :2].argmax(1) == LABELS)[LABELS < 2].mean()
    pl.DataFrame({name: [0.999999]}).write_csv("new.csv")
    run("new.csv --apply c.json --out out.csv")
    assert read_table("out.csv")["prediction"][0] == name[2:]


def test_a_saved_calibrator_applies_to_columns_in_any_order(run):
    expected = run("scores.npz --test scores.npz --save c.json --out expected.csv")
    table(LOGITS, "logit_").select(pl.nth(4, 0, 2, 1, 3)).write_csv("new.csv")
    assert run("new.csv --apply c.json --out out.csv")["calibrated"] == pytest.approx(expected["calibrated"])
    assert read_table("out.csv")["prediction"].equals(read_table("expected.csv")["prediction"])
    np.savez("bare.npz", logits=LOGITS)
    assert run("bare.npz --apply c.json --out bare.csv")["rows"] == 0
    assert read_table("bare.csv").equals(read_table("expected.csv"))


def test_the_report_is_one_page_where_labels_stay_text(run):
    run("scores.npz --report r.html")
    page = Path("r.html").read_text()
    assert "Before calibration" in page and "&lt;b&gt;$x^$" in page and "<b>" not in page and 'src="http' not in page
    assert {path.suffix for path in Path("r-figures").iterdir()} == {".png", ".pdf"}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"scores": LOGITS}, "none named logits"),
        ({"logits": LOGITS}, "no row has a label"),
        ({"logits": LOGITS, "labels": LABELS[1:]}, "labels has shape (299,)"),
        ({"logits": LOGITS, "labels": LABELS + 1}, "has the label 3"),
        ({"logits": LOGITS * np.nan, "labels": LABELS}, "row 1 has a score that is not a number"),
        ({"logits": softmax(LOGITS, 1) / 2, "labels": LABELS}, "--kind"),
        ({"logits": np.array([{}], object)}, "cannot be read"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(run, arrays, message):
    np.savez("bad.npz", **arrays)
    printed = run("bad.npz", status=2)
    assert printed.startswith("Error: bad.npz: ") and message in printed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a,NaN,0.1", "row 2 has a score that is not"),
        ("a,,0.1", "row 2 lacks a probability"),
        ("a,9,1", "row 2 has a prob"),
    ],
)
def test_a_damaged_probability_is_not_taken_for_a_missing_option(run, line, message):
    Path("bad.csv").write_text(f"label,p_a,p_b\nb,0.3,0.7\n{line}\n")
    assert message in run("bad.csv", status=2)
