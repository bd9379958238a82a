import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from models import LABELS, NEW_TEXTS, ROBERTA, TEXTS

from calibrant import load
from calibrant.data.reading import read_table
from calibrant.data.writing import write_table

ADDED = ["prediction", "confidence", "p_account", "p_billing", "p_defect", "p_delivery"]


@pytest.fixture
def fitted(run, tiny):
    return run(f"fit train.csv --out model --model {tiny('roberta')} --dtype float32").out


def test_the_demo_runs_the_main_job(run):
    printed = run(f"demo --out here --model {ROBERTA}").out
    assert "written by a language model" in printed and "On 40 rows" in printed
    predicted = read_table("here/tickets-predictions.csv")
    assert (predicted["prediction"] == predicted["label"]).mean() > 0.65


def test_fit_ends_with_what_to_expect_and_the_next_command(fitted):
    assert "out of sample on 24 labelled rows" in fitted and "Accuracy" in fitted and "NCE" in fitted
    assert fitted.splitlines()[-1].strip().startswith("calibrant predict model ")


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl", "jsonl.gz", "parquet", "xlsx"])
def test_every_format_in_and_out(run, fitted, monkeypatch, extension):
    monkeypatch.setattr("calibrant.cli.predict._ROWS_AT_ONCE", 3)
    table = pl.DataFrame({"id": ["007", "NA", "=1+1", "4"], "text": [*NEW_TEXTS[:3], None]})
    write_table(f"in.{extension}", [table])
    run(f"predict model in.{extension} --out out.{extension} --dtype float32")
    written = read_table(f"out.{extension}")
    assert written.columns == ["id", "text", *ADDED] and written.select("id", "text").equals(table)
    expected = load("model", dtype="float32").predict_proba(table)
    np.testing.assert_allclose(written[ADDED[2:]].cast(pl.Float64), expected, atol=1e-6)
    np.testing.assert_allclose(written["confidence"].cast(pl.Float64), expected.max(axis=1), atol=1e-6)
    assert written["prediction"].to_list() == [ADDED[2 + index][2:] for index in expected.argmax(axis=1)]


def test_an_input_column_called_prediction_is_kept(run, fitted):
    write_table("in.csv", [pl.DataFrame({"body": ["x"], "Prediction": ["mine"]})])
    assert "kept as 'input_Prediction'" in run("predict model in.csv --out out.csv --text body").err
    assert read_table("out.csv").row(0)[:2] == ("x", "mine")


def test_a_table_without_rows_gives_one_without_rows(run, fitted):
    Path("in.csv").write_text("text\n")
    run("predict model in.csv --out out.csv")
    assert read_table("out.csv").columns == ["text", *ADDED]


def test_evaluate_prints_one_json_document(run, fitted):
    summary = json.loads(run("evaluate model test.csv --json").out)
    assert summary["rows"] == 40 and {"accuracy", "nce", "ece", "brier", "macro_f1"} <= summary["intervals"].keys()


def test_one_class_in_the_test_rows_leaves_nce_undefined(run, fitted):
    write_table("one.csv", [read_table("test.csv").filter(label="defect")])
    printed = run("evaluate model one.csv").out
    assert "NCE              undefined" in printed and "one" in printed.splitlines()[-1]


def test_a_label_that_the_fit_has_not_had_counts_as_wrong(run, fitted):
    extra = pl.DataFrame({"text": [f"May I order {n} more?" for n in range(10)], "label": "sales"})
    write_table("more.csv", [read_table("test.csv").select("text", "label"), extra])
    known, every = (
        json.loads(run(f"evaluate model {name}.csv --json --report r.html").out) for name in ("test", "more")
    )
    assert every["rows"] == 50 and every["accuracy"] == pytest.approx(0.8 * known["accuracy"])
    assert every["nce"] == pytest.approx(known["nce"]) and every["intervals"].keys() == known["intervals"].keys()
    assert "10 row(s) have a label that the fit has not had: 'sales'" in every["notes"][-1]
    assert "They count as wrong" in Path("r.html").read_text()


def test_label_names_and_no_labelled_row(run, tiny):
    write_table("bare.csv", [read_table("train.csv").select("text")])
    printed = run(f"fit bare.csv --out model --labels good,bad --model {tiny('llama')}")
    assert "It was assumed" in printed.err and "Too few rows" in printed.out


def test_score_writes_the_scores_file(run, tiny):
    Path("task.yaml").write_text('labels: [delivery, defect, billing, account]\ntemplates: ["{text} {answer}"]')
    run(f"score train.csv --task task.yaml --model {tiny('llama')} --out s.npz --shots 2 --shots-from train.csv")
    with np.load("s.npz") as scores:
        assert scores["logits"].shape == (24, 4) and "valid" not in scores
        assert scores["classes"].tolist() == ["delivery", "defect", "billing", "account"]
        kept = scores["labels"] >= 0
        assert kept.sum() == 22 and (scores["classes"][scores["labels"]] == LABELS)[kept].all()


def test_score_marks_the_options_that_a_row_lacks(run, tiny):
    rows = [{"q": TEXTS[n], "choices": {"text": NEW_TEXTS[: 2 + n]}} for n in range(2)]
    write_table("rows.jsonl", [pl.DataFrame(rows)])
    Path("task.yaml").write_text('label: key\noptions: choices.text\ntemplates: ["{q} {answer}", "{options} {answer}"]')
    run(f"score rows.jsonl --task task.yaml --model {tiny('t5')} --out s.npz")
    with np.load("s.npz") as scores:
        assert scores["logits"].shape == (2, 2, 3) and scores["labels"].tolist() == [-1, -1]
        assert scores["valid"].tolist() == np.isfinite(scores["logits"][1]).tolist() == [[1, 1, 0], [1, 1, 1]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv --out m", "absent.csv: does not exist"),
        ("fit train.csv --out train.csv", "train.csv"),
        ("fit train.csv --out m --label lable --model MODEL", "train.csv: .*'lable'"),
        ("fit two.csv --out m --model MODEL", "two.csv: the text column could be any of 'one', 'other'.*--text"),
        ("fit train.csv --out m --labels a,b --model MODEL", "train.csv: row 1 has the label"),
        ("fit train.csv --out m --model ./absent", "^Error: The model './absent' cannot be loaded"),
        ("fit train.csv --out m --model MODEL --shots 99", "99 shots"),
        ("fit train.csv --out m --model MODEL --unlabeled two.csv", "^Error: two.csv: .*'text'"),
        ("fit train.csv --out MODEL --model MODEL", "would overwrite the input"),
        ("predict model test.csv --out test.csv", "would overwrite the input"),
        ("predict model test.csv --out out.docx", "^Error: out.docx"),
        ("predict model two.csv --out out.csv", "two.csv: .*'text'"),
        ("predict absent test.csv --out out.csv", "absent: holds no readable classifier.json"),
        ("evaluate model two.csv --text one", "two.csv: row 1 has the label 'a'"),
        ("score train.csv --out s.npz --shots 2", "--shots-from"),
    ],
)
def test_a_mistake_gives_status_2_and_one_message(run, fitted, tiny, line, message):
    write_table("two.csv", [pl.DataFrame({"one": TEXTS, "other": TEXTS[::-1], "label": ["a", "b"] * 12})])
    before = sorted(Path().iterdir())
    printed = run(line.replace("MODEL", tiny("roberta")), status=2)
    assert re.search(message, printed.err) and printed.err.count("\n") == 1 and not printed.out
    assert sorted(Path().iterdir()) == before


def test_labels_are_printed_where_the_output_lacks_their_letters(run, tiny, monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252"))
    write_table("korean.csv", [pl.DataFrame({"text": TEXTS, "label": ["좋다", "bad"] * 12})])
    run(f"fit korean.csv --out model --model {tiny('roberta')}")
    assert "좋다".encode("ascii", "backslashreplace") in printed.getvalue()


def test_the_cache_is_easy_to_clear(run, fitted, own_cache):
    assert any(own_cache.iterdir()) and str(own_cache) in run("cache").out
    run("cache --clear")
    assert not any(own_cache.iterdir())


@pytest.mark.parametrize("arguments", [["-m", "calibrant", "--help"], ["-c", "import calibrant.calibration"]])
def test_help_and_calibration_do_not_load_torch(arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    assert "calibrant.errors" in done.stderr and "torch" not in done.stderr
