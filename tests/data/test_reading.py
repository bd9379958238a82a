import gzip
import subprocess
import sys
from datetime import date

import numpy as np
import openpyxl
import polars as pl
import pytest

from calibrant.data.reading import iter_table, read_table
from calibrant.errors import CalibrantError

CLEAN = 'text,label\n"Café, it’s great",good\n"Two\nlines",bad\nNo label; yet,\n'
SEMICOLONS = 'text;label\nCafé, it’s great;good\n"Two\nlines";bad\n"No label; yet";\n'
TABS = 'text\tlabel\nCafé, it’s great\tgood\n"Two\nlines"\tbad\nNo label; yet\t\n'
ROWS = [("Café, it’s great", "good"), ("Two\nlines", "bad"), ("No label; yet", None)]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": TABS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": SEMICOLONS.encode("cp1252"),
    "UTF-16": TABS.encode("utf-16"),
    "CRLF": CLEAN.replace("label\n", "label\r\n").replace("good\n", "good\r\n"),
    "title": "Survey of March\n" + CLEAN,
    "padded title": "Feedback,\n,\n" + CLEAN,
    "notes": "Exported,Monday\nRows,3\n\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("good\n", "good\n,\n\n  \n") + "\n\n",
    "spaces in the header": CLEAN.replace("text,label", " text ,label "),
    "spaces after commas": CLEAN.replace(",label", ", label").replace('",', '", '),
    "trailing commas": CLEAN.replace("label\n", "label,\n").replace("good", "good,"),
    "short last row": CLEAN.removesuffix(",\n"),
    "Markdown fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_csv_as_people_save_it(saved, form):
    table = read_table(saved(FORMS[form]))
    assert (table.columns, table.rows()) == (["text", "label"], ROWS)


def test_a_guessed_encoding_is_said_once(saved, caplog):
    path = saved(CLEAN.encode("cp1252"))
    assert read_table(path).equals(read_table(path))
    assert caplog.text.count("read as Windows-1252") == 1


@pytest.mark.parametrize("text", ["so\u200b very\u200b odd\u200b", "charset=windows-1252 é", "とても良い", "#$% ™"])
def test_utf8_is_never_taken_for_another_encoding(saved, text):
    assert read_table(saved(f"text,label\n{text},a\n"))["text"].to_list() == [text]


@pytest.mark.parametrize("shift", range(3))
def test_a_long_file_is_not_sampled_in_the_middle_of_a_character(saved, shift):
    assert len(read_table(saved("text" + " " * shift + "\n" + ("좋다" * 100 + "\n") * 1800))) == 1800


def test_cells_stay_as_typed(saved):
    rows = [("007", "NA", "None"), ("1.50", "null", "NaN"), ("1e3", " spaced ", "TRUE")]
    assert read_table(saved("id,text,label\n" + "\n".join(map(",".join, rows)))).rows() == rows


@pytest.mark.parametrize(
    ("content", "columns", "height"),
    [
        ('text\nplain\nwith, a comma\nand; more\n""\n', ["text"], 4),
        ("Antwort\nja\nnein, danke\ngut\nschlecht\n", ["Antwort"], 4),
        (",Antwort\n0,ja\n1,nein\n", ["column_1", "Antwort"], 2),
        ("Umfrage\n\nBetreff;Art\nja, gern;a\nnein;b\n", ["Betreff", "Art"], 2),
        ("Betreff,Art\nWarum?,a\n\nWie?,question\n", ["Betreff", "Art"], 2),
        ("Antwort,\n" + "ja,\n" * 6 + "nein,prüfen\n", ["Antwort", "column_2"], 7),
        ("text,label\n", ["text", "label"], 0),
    ],
)
def test_no_row_is_lost_to_the_header(saved, content, columns, height):
    table = read_table(saved(content))
    assert (table.columns, table.height) == (columns, height)


def test_tsv_whose_quotation_marks_are_text(saved):
    table = read_table(saved('text\tlabel\n"Great" film\tgood\n"unclosed\tbad\n', "table.tsv"))
    assert table["text"].to_list() == ['"Great" film', '"unclosed']


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "text,label\nfine,a\nhello, world,b\n", "line 3 has more cells.*double quotes"),
        ("t.csv", 'text,label\nfine,a\n"open,b\nnext,a\n', "line 3 has a quotation mark"),
        ("t.csv", "text,text\na,b\n", "2 columns named 'text'"),
        ("t.csv", "Feedback\nBetreff,Art\nja,a\nnein,b\n", "If it is a title, delete it"),
        ("t.csv", "text,label\n정말 재미있는 영화였다,좋음\n".encode("cp949"), "Save it as UTF-8"),
        ("t.csv", b"text\n" + (b"a b " * 250 + b"\n") * 1100 + b"caf\xe9\n", "Save it as UTF-8"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cannot be read"),
        ("t.jsonl", '{"a": 1}\n\n{"a": \n', "line 3 is not valid JSON"),
        ("t.jsonl", '[{"a": 1}]', "line 1 is not a JSON object"),
        ("t.jsonl", '{"a": 1, "b": [1]}\n{"a": 2, "b": "x"}', "values of 'b' do not fit"),
        ("t.jsonl", "", "is empty"),
        ("t.parquet", CLEAN, "cannot be read"),
        ("t.xlsx", CLEAN, "cannot be read"),
        ("t.docx", CLEAN, r"Use \.csv"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_names_the_file_and_its_cause(saved, name, content, message):
    with pytest.raises(CalibrantError, match=f"{name}: .*{message}"):
        read_table(saved(content, name))


def test_a_missing_file(tmp_path):
    with pytest.raises(CalibrantError, match=r"absent\.csv: does not exist"):
        read_table(tmp_path / "absent.csv")


def test_json_lines_have_one_schema_whatever_comes_late(saved):
    lines = '{"id": 1, "label": null}\n' * 2500 + '{"id": "007", "label": "NA", "late": [1]}\n{"label": NaN}'
    batches = list(iter_table(saved(gzip.compress(lines.encode()), "T.JSONL.GZ"), 1000))
    assert [batch.height for batch in batches] == [1000, 1000, 502]
    assert batches[0].schema == batches[-1].schema
    assert batches[-1].tail(3).rows() == [("1", None, None), ("007", "NA", [1]), (None, None, None)]


def test_a_sheet_keeps_its_types_below_a_title(workbook, caplog):
    header = [None, " id", "text", "stars", "day", "share", "done", "label"]
    first = [None, "007", "NA", 1, date(2024, 3, 1), 0.5, True, None]
    second = [None, "008", "null", "NA", date(2024, 3, 2), 2, False, None]
    table = read_table(workbook(data=[[], [None, "Survey"], [], header, first, [], second]))
    assert table.columns == ["id", "text", "stars", "day", "share", "done", "label"]
    assert table.rows() == [
        ("007", "NA", "1", date(2024, 3, 1), 0.5, True, None),
        ("008", "null", "NA", date(2024, 3, 2), 2.0, False, None),
    ]
    assert not caplog.text


def test_the_table_is_found_among_sheets(workbook):
    rows = [["text", "label"], ["fine", 1]]
    table = read_table(workbook(about=[["Made in March"]], hidden=rows, data=rows))
    assert (table.rows(), table["label"].dtype) == ([("fine", 1)], pl.Int64)
    assert read_table(workbook(data=rows[:1])).shape == (0, 2)
    with pytest.raises(CalibrantError, match=r"several sheets.*'train', 'test'.*book\.xlsx#train"):
        read_table(workbook(train=rows, test=rows))


def test_a_sheet_is_named_after_the_path(workbook, saved):
    path = workbook(train=[["text"], ["one"]], hidden=[["text"], ["two"]], **{"New #2": [["text"], ["three"]]})
    assert [read_table(f"{path}#{name}").item() for name in ("train", "hidden", "new #2")] == ["one", "two", "three"]
    with pytest.raises(CalibrantError, match=r"xlsx#test: there is no such sheet.*'train'"):
        read_table(f"{path}#test")
    assert read_table(saved("text\nfour\n", "book.xlsx#copy.csv")).item() == "four"


COPY = r"""
import re, sys
from calibrant.data.reading import iter_table
from calibrant.data.writing import write_table
for name in ("small", "large"):
    write_table(f"out.{sys.argv[1]}", iter_table(f"{name}.{sys.argv[1]}", 200))
    print(re.search(r"VmHWM:\s+(\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
@pytest.mark.parametrize("extension", ["csv", "ndjson", "parquet"])
def test_memory_does_not_grow_with_the_file(tmp_path, extension):
    letters = np.random.default_rng(0).integers(97, 123, (60_000, 1000), dtype=np.uint8)
    table = pl.DataFrame({"text": letters.view("S1000").ravel().tolist()}).cast(pl.String)
    for name, rows in (("small", 10_000), ("large", 60_000)):
        getattr(table.head(rows), f"write_{extension}")(tmp_path / f"{name}.{extension}")
    peaks = subprocess.check_output([sys.executable, "-c", COPY, extension], cwd=tmp_path).split()
    assert int(peaks[1]) - int(peaks[0]) < 25_000  # KB; the file grows by 50,000
