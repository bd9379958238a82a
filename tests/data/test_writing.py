import signal
from datetime import UTC, date, datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from calibrant.data import excel
from calibrant.data.columns import lists
from calibrant.data.reading import read_table
from calibrant.data.writing import write_table
from calibrant.errors import CalibrantError

EXTENSIONS = ["csv", "tsv", "jsonl", "csv.gz", "tsv.gz", "jsonl.gz", "parquet", "xlsx"]
TEXTS = ["=1+1", "{=1+1}", "<script>", "<r>x</r>", "https://example.org", "007", "NA", 'é,;\t"좋다"\nnext']


@pytest.fixture(params=EXTENSIONS)
def out(request, tmp_path):
    return tmp_path / f"out.{request.param}"


def test_text_comes_back_unchanged(out):
    table = pl.DataFrame({"text": TEXTS, "label": [None] * 7 + ["None"]})
    assert write_table(out, table.iter_slices(3)) == 8
    assert read_table(out).equals(table)
    assert list(out.parent.iterdir()) == [out]


def test_a_table_with_no_rows_can_be_written(out):
    assert write_table(out, []) == 0
    assert out.exists()


def test_nested_columns_survive(out):
    table = pl.DataFrame({"choices": [{"text": ["sí", "no"]}, None], "wait": [timedelta(1)] * 2, "raw": b"\xff"})
    write_table(out, [table])
    assert lists(read_table(out), "choices.text") == [["sí", "no"], []]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError("no such model"), CalibrantError("row 2")])
def test_an_exception_from_the_batches_passes_through(out, error):
    def batches():
        yield pl.DataFrame({"text": ["a"]})
        raise error

    out.write_text("earlier")
    with pytest.raises(type(error)) as caught:
        write_table(out, batches())
    assert caught.value is error
    assert out.read_text() == "earlier"
    assert list(out.parent.iterdir()) == [out]


def test_a_disk_that_fills_leaves_nothing(out):
    resource = pytest.importorskip("resource")
    noise = np.random.default_rng(0).random(5000).astype(str)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        with pytest.raises(CalibrantError, match="cannot be written"):
            write_table(out, pl.DataFrame({"text": noise}).iter_slices(500))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert not list(out.parent.iterdir())


def test_an_unknown_extension_is_refused_before_any_batch(tmp_path):
    batches = iter(["first"])
    with pytest.raises(CalibrantError, match=r"out\.pdf.*\.parquet"):
        write_table(tmp_path / "out.pdf", batches)
    assert next(batches) == "first"


@pytest.mark.parametrize("integer", [pl.Int64, pl.Int128])
def test_parquet_keeps_every_type(tmp_path, integer):
    table = pl.DataFrame(
        {
            "small": pl.Series([1, None], dtype=pl.UInt8),
            "kind": pl.Series(["a", "b"], dtype=pl.Enum(["b", "a"])),
            "group": pl.Series(["x", "y"], dtype=pl.Categorical),
            "when": [datetime(2024, 3, 1, tzinfo=UTC)] * 2,
            "nested": [{"text": ["a"]}, None],
            "vector": pl.Series([[1, 2], [3, 4]], dtype=pl.Array(pl.Float32, 2)),
            "id": pl.Series([2**62, 1], dtype=integer),
        }
    )
    write_table(tmp_path / "out[1].parquet", table.iter_slices(1))
    back = read_table(tmp_path / "out[1].parquet")
    assert (back.schema, back.rows()) == (table.schema, table.rows())


def test_csv_opens_in_excel_and_pandas(tmp_path):
    write_table(tmp_path / "out.csv", [pl.DataFrame({"text": ["é"]})] * 2)
    assert (tmp_path / "out.csv").read_bytes() == "text\né\né\n".encode("utf-8-sig")
    assert pd.read_csv(tmp_path / "out.csv").to_dict("list") == {"text": ["é", "é"]}


def test_a_workbook_holds_text_as_text_and_keeps_types(tmp_path):
    table = pl.DataFrame({"=A1": TEXTS}).with_columns(n=3, day=date(2024, 3, 1), id=2**60 + 1)
    write_table(tmp_path / "out.xlsx", [table])
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(c.value, c.data_type, c.hyperlink) for c in sheet["A"]] == [(t, "s", None) for t in ["=A1", *TEXTS]]
    assert [cell.value for cell in sheet[2][1:]] == [3, datetime(2024, 3, 1), str(2**60 + 1)]


def test_nothing_is_cut_at_the_limits_of_excel(tmp_path, monkeypatch):
    with pytest.raises(CalibrantError, match=r"out\.xlsx: row 2 of column 'text'.*32,767"):
        write_table(tmp_path / "out.xlsx", pl.DataFrame({"text": ["a", "a" * 32_768]}).iter_slices(1))
    monkeypatch.setattr(excel, "MAX_ROWS", 2)
    with pytest.raises(CalibrantError, match="at most 2 rows"):
        write_table(tmp_path / "out.xlsx", [pl.DataFrame({"text": ["a"]})] * 3)
