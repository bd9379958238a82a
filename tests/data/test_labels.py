import numpy as np
import pandas as pd
import polars as pl
import pytest

from calibrant.data.labels import MAX_CLASSES, encode_labels, find_classes, label_key
from calibrant.errors import CalibrantError


def test_spellings_of_one_label_share_a_key_and_no_other_does():
    groups = [
        ["Positive", "positive ", "positive", "positive.", "ｐｏｓｉｔｉｖｅ"],
        [1, 1.0, "1", "1.0", "1,0", np.int8(1), np.float32(1)],
        [True, "TRUE", np.True_],
        ["café", "cafe\u0301"],
        [None, float("nan"), np.float32("nan"), pd.NA, "", " "],
        *([label] for label in ["NA", "None", "null", "nan", "007", "7", "1.5", "1.000", "10", -1]),
    ]
    keys = [{label_key(value) for value in group} for group in groups]
    assert [len(key) for key in keys] == [1] * len(groups)
    assert len(set.union(*keys)) == len(groups)
    assert label_key("") is None


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("values", [["b", "Z", "10", "9", "b"], [10, 9, -1], [True, False], [2.5, 1.0]])
def test_classes_come_back_as_given_in_numpy_order(container, values):
    classes = find_classes(container(values))
    assert classes == np.unique(values).tolist()
    assert {type(label) for label in classes} == {type(values[0])}
    assert [classes[code] for code in encode_labels(container(values), classes)] == values


def test_the_commonest_spelling_names_the_class():
    values = ["Positive", "positive ", None, "positive", "NA", ""]
    assert find_classes(values) == ["NA", "positive"]
    assert encode_labels(values, ["positive", "NA"]).tolist() == [0, 0, -1, 0, 1, -1]


def test_an_unknown_label_names_its_row():
    with pytest.raises(CalibrantError, match="row 12 has the label 'meh', which is not one of 'bad', 'good'"):
        encode_labels(["good", "meh"], np.array(["bad", "good"]), first_row=11)


def test_what_cannot_be_labels_is_refused():
    assert len(find_classes(range(MAX_CLASSES))) == MAX_CLASSES
    with pytest.raises(CalibrantError, match="more than 1,000 different labels"):
        find_classes(range(MAX_CLASSES + 1))
    with pytest.raises(CalibrantError, match="row 1 has several values"):
        find_classes(pl.Series([["a", "b"]]))
