import pytest
from models import SMOL
from scoring import examples

from calibrant import Task
from calibrant.backends import Runtime
from calibrant.backends.paraphrasing import ModelParaphraser
from calibrant.data.columns import as_table
from calibrant.prompts.candidates import candidates
from calibrant.prompts.rows import read_rows, with_templates
from calibrant.prompts.template import parse

BASE = Task(labels={"negative": "bad", "positive": "good"}, templates="{review} All in all, it was {answer}.")
TABLES = [
    {"text": ["x", "y"]},
    {"premise": ["x", "y"], "hypothesis": ["x", "y"]},
    {"question": ["x", "y"], "choices": [["x", "y"]] * 2},
]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("sees_ahead", [True, False])
def test_many_distinct_valid_templates_from_none(table, sees_ahead):
    task = examples(table, ["A", "B"]).task
    task = task.replace(templates=task.templates[:1])
    made = candidates(task, sees_ahead, 24)
    assert len(set(made)) == 24 and made[0] == task.templates[0]
    assert all(set(parse(text).fields) == set(parse(made[0]).fields) for text in made)
    assert any(parse(text).looks_ahead for text in made) == (sees_ahead and not task.options)


def test_paraphrases_keep_the_slot_and_fields_and_unfit_ones_are_dropped():
    def paraphrase(sentence):
        assert sentence == "All in all, it was X."
        unfit = [
            "It was fine.",
            "X or X.",
            "It was not X.",
            "A good X.",
            "<mask> X.",
            "All in all it was X",
            "X" + " so" * 30,
        ]
        return [*unfit, "On the {whole}, it felt X.", "On the {whole} it felt X!", "To sum up: X."]

    new = set(candidates(BASE, True, 200, paraphrase)) - set(candidates(BASE, True, 200))
    assert new == {"{review} On the {{whole}}, it felt {answer}.", "{review} To sum up: {answer}."}


def test_a_real_model_paraphrases():
    paraphrase = ModelParaphraser(SMOL, Runtime(), seed=0)
    new = set(candidates(BASE, False, 200, paraphrase)) - set(candidates(BASE, False, 200))
    assert len(new) >= 2 and all(parse(text).fields == ["review"] for text in new)


def test_columns_keep_their_fields_when_templates_are_dropped():
    task = Task(text=["one", "two"], templates=["{a} {b} {answer}", "{b} {a} {answer}"])
    table = as_table({"one": ["1"], "two": ["2"]})
    assert read_rows(with_templates(task, task.templates[1:]), table)[0].fields == {"a": "1", "b": "2"}
