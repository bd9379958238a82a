import json
from pathlib import Path

import polars as pl
import pytest
from markupsafe import escape
from models import MINILM, ROBERTA

from calibrant import load
from calibrant.data.reading import read_table


@pytest.fixture
def predict(run, tiny, monkeypatch):
    monkeypatch.setattr("calibrant.cli.predict._ROWS_AT_ONCE", 7)
    run(f"fit train.csv --out model --model {tiny('roberta')}")

    def command(options, status=0):
        printed = run(f"predict model test.csv --out out.parquet {options}", status).err
        return printed if status else (read_table("out.parquet"), printed)

    return command


def test_review_flags_the_least_confident_rows(predict, run):
    run(f"fit train.csv --out model --model {ROBERTA} --embedder {MINILM}")
    rate = 1 - predict("")[0]["confidence"].top_k(20).mean()
    table, printed = predict(f"--max-error {rate + 1e-9}")
    assert table["review"].sum() == 20 and table.sort("confidence")["review"].head(20).all()
    assert "is an estimate" in printed


def test_review_flags_guesses_although_the_rate_has_room_for_them(predict):
    table, _ = predict("--max-error 0.9")
    guesses = table.filter(table["confidence"] < 0.4)
    assert guesses.height > 20 and guesses["review"].all()


def test_review_is_called_an_estimate_until_enough_rows_are_checked(predict):
    assert "at least 45 random labelled rows" in predict("--max-error 0.05 --checked test.csv")[1]
    table, printed = predict("--max-error 0.1 --checked test.csv")
    assert table["review"].all() and "guaranteed at 90% confidence by 40 checked rows" in printed


def test_label_sets_cover_the_checked_rows_and_never_use_training_rows(predict):
    table, _ = predict("--coverage 0.8 --checked test.csv")
    assert sum(label in json.loads(own) for label, own in table.select("label", "label_set").rows()) == 33
    assert "fitted on every labelled row" in predict("--coverage 0.8 --checked train.csv", 2)
    assert "need 99 checked rows" in predict("--coverage 0.99 --checked test.csv", 2)
    assert "--checked" in predict("--coverage 0.8", 2)


def test_priors_and_costs(predict):
    table, _ = predict("--priors account=1,billing=1,Defect=97,delivery=1")
    assert (table["prediction"] == "defect").all()
    assert "estimated as 'account'" in predict("--priors estimate")[1]
    assert "name each of the labels" in predict("--priors account=1", 2)
    Path("costs.csv").write_text("truth,close,escalate\ndelivery,0,1\nbilling,0,1\naccount,0,1\ndefect,4,1\n")
    table, _ = predict("--costs costs.csv")
    assert table["decision"].equals(
        table.select(pl.when(pl.col("p_defect") > 0.25).then(pl.lit("escalate")).otherwise(pl.lit("close"))).to_series()
    )
    assert "Give a fraction" in predict("--max-error 5", 2)


def test_python_decides_alike(predict):
    table, _ = predict("--max-error 0.7 --priors estimate")
    decided = load("model").decide(read_table("test.csv"), max_error=0.7, priors="estimate")
    assert decided.columns == table.columns and decided["review"].equals(table["review"])


def test_fit_and_evaluate_write_reports_where_rows_stay_text(run, tiny):
    Path("few.csv").write_text('text,label\n<script>alert(1)</script>,defect\n"a, b",billing\n')
    run(f"fit train.csv --out model --model {tiny('roberta')} --report fit.html")
    assert all(
        escape(part) in Path("fit.html").read_text()
        for part in ("of 24 rows are right", *load("model").task_.templates)
    )
    run("evaluate model few.csv --report few.html")
    assert "&lt;script&gt;alert" in Path("few.html").read_text() and "<script" not in Path("few.html").read_text()
