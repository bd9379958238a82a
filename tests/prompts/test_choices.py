import pytest
from scoring import examples, prompt

from calibrant import CalibrantError

OPTIONS = [["red", "blue", "green"], ["up", "down"], ["cat", "dog", "hen"]]


def table(labels):
    return {"question": ["Which one?", "Which way?", "Who barks?"], "choices": OPTIONS, "label": labels}


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([2, 0, 1], [0, 1, 2]),
        ([3, 1, 2], [1, 2, 3]),
        (["3", "1", "2.0"], ["1", "2", "3"]),
        (["C", "a ", "B"], ["A", "B", "C"]),
        (["c", "a", "b"], ["a", "b", "c"]),
        (["green", "Up", "dog"], ["A", "B", "C"]),
    ],
)
def test_labels_name_options_by_number_letter_or_text(labels, classes):
    made = examples(table(labels))
    assert made.classes == classes and [row.label for row in made.rows] == [2, 0, 1]


def test_labels_may_name_option_columns():
    made = examples(
        {"q": ["Which is it, then?"] * 2, "optionA": ["x", "y"], "optionB": ["z", "w"], "label": ["optionB", None]}
    )
    assert [row.label for row in made.rows] == [1, -1]


def test_options_that_are_numbers_are_not_mistaken_for_positions():
    sums = {"question": ["1+1?", "2+2?"], "choices": [["2", "1", "7"], ["9", "1", "4"]], "label": ["2", "4"]}
    assert [row.label for row in examples(sums).rows] == [0, 2]


def test_numbers_that_could_count_from_0_or_1_are_refused():
    with pytest.raises(CalibrantError, match=r"from 0 or from 1.*labels: \[1, 2, 3\]"):
        examples(table([1, 1, 2]))
    assert [row.label for row in examples(table([1, 1, 2]), labels=[1, 2, 3]).rows] == [0, 0, 1]


def test_a_label_must_point_at_an_option():
    with pytest.raises(CalibrantError, match="row 2 has the label 'C', but no such option"):
        examples(table(["A", "C", "B"]))


def test_lettered_options_and_their_own_text():
    row = [{"q": "Which?", "a": "red", "b": "", "c": "{green}"}]
    task = {
        "options": ["a", "b", "c"],
        "labels": {"1": "X", "2": "Y", "3": "Z"},
        "option_format": "({letter}) {option}",
    }
    lettered = prompt(row, templates="{q}\n{options}\nAnswer: {answer}", **task)
    assert lettered.render()[1] == "Which?\n(X) red\n(Z) {green}\nAnswer: " and lettered.answers == ("X", "Z")
    assert prompt(row, templates="{q} {answer}", **task).answers == ("red", "{green}")


def test_any_number_of_options():
    made = examples([{"question": "Which?", "options": [f"o{n}" for n in range(28)], "label": "AB"}])
    assert made.rows[0].label == 27 and made.task.labels["AB"] == ("AB",)
