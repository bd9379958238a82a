import pytest
from hypothesis import given
from hypothesis import strategies as st
from scoring import examples, prompt

from calibrant import CalibrantError
from calibrant.prompts.pool import built_in_templates
from calibrant.prompts.rows import Row
from calibrant.prompts.shots import draw_shots, hide_shots
from calibrant.prompts.template import parse


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{text} It was", r"has no slots\. Write \{answer\} exactly once"),
        ("{text} {answer} or {answer}", r"has 2 slots\. Write \{answer\} exactly once"),
        ("{text} It was [MASK].", r"contains \[MASK\]\. Write \{answer\}"),
        ("{text} <mask> {answer}", r"contains <mask>\. Write \{answer\}"),
        ("{review} It was {answer}.", r"'review'.*'body'"),
        ("It was {answer}.", "shows nothing of the row"),
        ("{body} {options} {answer}", "names none"),
        ("{body} {label} {answer}", "gives the answer away"),
    ],
)
def test_a_faulty_template_is_refused_with_the_remedy(template, message):
    with pytest.raises(CalibrantError, match=message):
        examples({"body": ["x", "y"], "label": ["a", "b"]}, label="label", templates=[template])


LITERAL = st.text(st.sampled_from("ab {}\n:!%\\é"), max_size=8)
CELL = st.text().filter(lambda text: text == text.strip() and "\r" not in text) | st.just("{answer} {text} {{")


@given(LITERAL, LITERAL, LITERAL, CELL)
def test_literals_and_cells_come_out_as_written(first, second, third, cell):
    one, two, three = (text.replace("{", "{{").replace("}", "}}") for text in (first, second, third))
    filled = prompt([cell], templates=[f"{one}<{{text}}>{two}|{{answer}}|{three}"])
    assert filled.render() == ("", f"{first}<{cell}>{second}|", f"|{third}")


def test_shots_are_filled_templates_joined_by_a_blank_line():
    shots = [Row({"text": "Yum."}, label=1), Row({"text": "Yuck."}, label=0)]
    assert prompt(["Hm."], shots).render() == ("Yum. It was good.\n\nYuck. It was bad.\n\n", "Hm. It was ", ".")


@pytest.mark.parametrize("shape", [(1, False), (2, False), (3, False), (2, True)])
def test_a_causal_model_is_never_offered_a_slot_before_the_text(shape):
    templates = built_in_templates(*shape, sees_ahead=False)
    assert len(templates) >= 3 and not any(parse(text).looks_ahead for text in templates)


def test_text_columns_fill_fields_of_other_names():
    table = {"answer": ["One", "Two"], "more": ["1", "2"], "label": ["a", "b"]}
    assert examples(table, text="answer").rows[0].fields == {"text": "One"}
    assert examples(table, text=["answer", "more"], templates="{text} {answer}").rows[1].fields == {"text": "Two\n2"}
    pair = {"templates": "{premise}? {answer}, {hypothesis}"}
    assert examples([("p", "h")] * 2, ["a", "b"], **pair).rows[0].fields == {"premise": "p", "hypothesis": "h"}


def test_label_words_default_to_a_description_or_the_name():
    made = examples(["x"] * 3, ["card_lost", "7", "Other"], descriptions={"7": "a late parcel"})
    assert made.task.labels == {"7": ("a late parcel",), "Other": ("Other",), "card_lost": ("card lost",)}


@given(st.lists(st.integers(-1, 3), min_size=1, max_size=30), st.integers(0, 99), st.data())
def test_shots_are_distinct_labelled_rows_spread_over_the_labels(labels, seed, data):
    rows = [Row({"text": str(index)}, label=label) for index, label in enumerate(labels)]
    count = data.draw(st.integers(0, sum(label >= 0 for label in labels)))
    shots = draw_shots(rows, count, seed)
    assert shots == draw_shots(rows, count, seed) and len({shot.fingerprint for shot in shots}) == count
    assert len({shot.label for shot in shots}) == min(count, len(set(labels) - {-1}))
    assert sum(row.label >= 0 for row in hide_shots(rows, shots)) == sum(label >= 0 for label in labels) - count


def test_a_copy_of_a_shot_loses_its_label_too():
    assert hide_shots([Row({"text": "So  GOOD"}, label=1)], [Row({"text": "so good"}, label=1)])[0].label == -1
