import numpy as np
import pandas as pd
import polars as pl
import pytest

from calibrant.data.cells import MAX_CELL
from calibrant.data.columns import (
    as_table,
    column,
    find_label,
    find_options,
    find_texts,
    has_column,
    lists,
    texts,
)
from calibrant.errors import CalibrantError

PROSE = [f"This is what person {n} had to say" for n in range(6)]
LABELS = ["good", "bad", "good", "bad", None, None]
ONE = {"text": ["a", None]}
PAIR = {"text_1": ["a", "c"], "text_2": ["b", "d"]}
NAMED = {"q": ["a", None], "options": [["x", "y"], ["z"]]}


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (["a", None], ONE),
        (("a", float("nan")), ONE),
        (np.array([["a"], [None]]), ONE),
        (pd.Series(["a", pd.NA], name="other", index=[5, 3]), ONE),
        (pl.Series("other", ["a", None]), ONE),
        (["a", 7], {"text": ["a", "7"]}),
        ([], {"text": []}),
        ([("a", "b"), ("c", "d")], PAIR),
        (np.array([["a", "b"], ["c", "d"]]), PAIR),
        (pd.DataFrame([["a", "b"], ["c", "d"]]), PAIR),
        ([{"q": "a", "options": ["x", "y"]}, {"options": np.array(["z"])}], NAMED),
        (NAMED, NAMED),
        (pd.DataFrame(NAMED), NAMED),
        (pl.DataFrame(NAMED), NAMED),
    ],
)
def test_python_input_becomes_a_table(X, expected):
    assert as_table(X).to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("one text", r"such as \[text\]"),
        (None, "NoneType"),
        ({"a", "b"}, "set"),
        ([("a", "b"), ("c",)], "row 2 of X"),
        ({"text": "one text"}, "single value"),
        ({"a": ["x"], "b": ["y", "z"]}, "differ in length"),
        (pd.DataFrame([["a", "b"]], columns=["t", "t"]), "repeats a name"),
    ],
)
def test_unusable_python_input_is_refused(X, message):
    with pytest.raises(CalibrantError, match=message):
        as_table(X)


def test_a_column_is_found_by_its_name():
    table = pl.DataFrame({"Text": ["upper"], "text": ["lower"], " My Label": ["a"]})
    assert (column(table, "text")[0], column(table, "my label ")[0]) == ("lower", "a")
    assert not has_column(table, "text.length")
    with pytest.raises(CalibrantError, match=r"no column 'body'.*'Text', 'text'"):
        column(table, "body")
    with pytest.raises(CalibrantError, match="Spell one exactly"):
        column(table, "TEXT")


def test_texts():
    table = pl.DataFrame({"text": ["a\r\nb\xa0c", None, "NA"], "number": [1.5, float("nan"), None]})
    assert texts(table, "text") == ["a\nb c", "", "NA"]
    assert texts(table, "number") == ["1.5", "", ""]
    with pytest.raises(CalibrantError, match="row 12 of column 'text' has 1,000,001 characters"):
        texts(pl.DataFrame({"text": ["é" * MAX_CELL, "a" * (MAX_CELL + 1)]}), "text", first_row=11)


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        (["a", "b"], "choices"),
        ('["a", "b"]', "choices"),
        ({"text": ["a", "b"], "label": ["A", "B"]}, "choices.text"),
        ('{"text": ["a", "b"]}', "choices.text"),
        ([{"text": "a"}, {"text": "b"}], "choices.text"),
    ],
)
def test_options_in_one_column(cell, name):
    table = pl.DataFrame({"choices": [cell, None]})
    assert lists(table, name) == [["a", "b"], []]
    assert find_options(table) == name


def test_options_are_cleaned_as_texts_are():
    assert lists(pl.DataFrame({"choices": [["a\r\nb\xa0c", None], []]}), "choices") == [["a\nb c", ""], []]


def test_a_cell_that_is_no_list_names_its_row():
    with pytest.raises(CalibrantError, match="row 2 of column 'choices' is 'a or b'"):
        lists(pl.DataFrame({"choices": ['["a"]', "a or b"]}), "choices")


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["answerB", "answerA", "answerC"], ["answerA", "answerB", "answerC"]),
        (["Option 1", "Option 2"], ["Option 1", "Option 2"]),
        (["A", "B", "C", "D"], ["A", "B", "C", "D"]),
    ],
)
def test_options_in_several_columns_are_neither_text_nor_label(names, options):
    table = pl.DataFrame({"stem": PROSE, "right": LABELS} | dict.fromkeys(names, PROSE))
    assert (find_options(table), find_label(table), find_texts(table, "right")) == (
        options,
        "right",
        ["stem"],
    )


CLUTTER = {
    "Ticket": [f"T-{n}" for n in range(6)],
    "userId": [1, 1, 1, 2, 2, 2],
    "Eingang": ["1 March 2024 10:00", "2 March 2024 11:00", "3 March 2024 12:00"] * 2,
    "Tag der Antwort": ["2024-03-01", "2024-03-02"] * 3,
    "Betrag": [1.5, 2.5] * 3,
}


@pytest.mark.parametrize(
    ("columns", "label", "text"),
    [
        ({"Text": PROSE, "LABEL": LABELS, "category": LABELS, "note": PROSE}, "LABEL", ["Text"]),
        ({"Meinung": PROSE, "Urteil": LABELS} | CLUTTER, "Urteil", ["Meinung"]),
        ({"Meinung": PROSE} | CLUTTER, None, ["Meinung"]),
        ({"Meinung": PROSE, "Urteil": [None] * 6}, "Urteil", ["Meinung"]),
        ({"text": PROSE, "label": [None] * 6, "team": LABELS}, "label", ["text"]),
        ({"评论": [f"这家餐厅的菜非常好吃，第{n}次" for n in range(6)], "类别": LABELS}, "类别", ["评论"]),
        ({"hypothesis": PROSE, "premise": PROSE, "label": LABELS}, "label", ["premise", "hypothesis"]),
        ({"sentence1": PROSE, "sentence2": PROSE, "y": LABELS}, "y", ["sentence1", "sentence2"]),
        ({"Subject": PROSE, "Body": PROSE, "queue": LABELS}, "queue", ["Subject", "Body"]),
        ({"question": PROSE, "answer": PROSE, "verdict": LABELS}, "verdict", ["question", "answer"]),
        ({"text_1": PROSE, "text_2": LABELS, "text_3": PROSE}, None, ["text_1", "text_2", "text_3"]),
        ({"word": ["a", "b"] * 3}, None, ["word"]),
    ],
)
def test_the_label_and_text_columns_are_found(columns, label, text):
    table = pl.DataFrame(columns)
    assert (find_label(table), find_texts(table, label), find_options(table)) == (label, text, None)


def test_ambiguous_columns_name_the_candidates_and_the_option():
    table = pl.DataFrame({"likes": PROSE, "dislikes": PROSE, "team": LABELS, "mood": LABELS})
    with pytest.raises(CalibrantError, match=r"'team', 'mood'.*--label"):
        find_label(table)
    assert find_label(table, text=["likes", "Team"]) == "mood"
    with pytest.raises(CalibrantError, match=r"'likes', 'dislikes'.*--text"):
        find_texts(table, "mood")
    with pytest.raises(CalibrantError, match=r"no column holds text.*--text"):
        find_texts(pl.DataFrame(CLUTTER), None)


def test_a_missing_header_is_noticed():
    with pytest.raises(CalibrantError, match="Add a header row"):
        find_label(pl.DataFrame({"What a fine film it was": PROSE, "good": LABELS}))
