import json
from pathlib import Path
from typing import get_args

import pytest

from calibrant import load
from calibrant.data.task import as_task
from calibrant.defaults import Criterion

TEMPLATES = ["{text} It is {answer}.", "{answer}: {text}", "{text} {answer}", "{text} [b]{answer}", "{text}? {answer}"]


@pytest.fixture
def model(run, tiny):
    Path("task.yaml").write_text(json.dumps({"templates": TEMPLATES}))
    return f"--model {tiny('roberta')} --dtype float32"


@pytest.mark.parametrize("by", get_args(Criterion))
def test_select_ranks_and_fit_takes_the_same_criteria(run, model, by):
    ranked = json.loads(run(f"select train.csv --task task.yaml {model} --by {by} --json").out)
    assert sorted(one["index"] for one in ranked) == [1, 2, 3, 4, 5]
    assert all(one["template"] == TEMPLATES[one["index"] - 1] for one in ranked)
    assert [one["score"] for one in ranked] == sorted((one["score"] for one in ranked), reverse=by != "nce")
    run(f"fit train.csv --out model --task task.yaml {model} --by {by} --top 2")
    fitted = load("model")
    assert len(fitted.task_.templates) == 2 and fitted.estimate_.rows == (12 if by in ("accuracy", "nce") else 24)


def test_generate_then_select_then_fit_with_pet(run, model):
    run(f"generate train.csv --out many.yaml {model} --count 10 --search-words")
    many = as_task("many.yaml")
    assert len(set(many.templates)) == 10 and all(len(words) == 3 for words in many.labels.values())
    table = run(f"select train.csv --task many.yaml {model} --by agreement --top 2 --out best.yaml").out.splitlines()
    best = as_task("best.yaml")
    assert best.labels == many.labels and len(table) == 3
    assert all(line.endswith(repr(template)) for line, template in zip(table[1:], best.templates, strict=True))
    printed = run(f"fit train.csv --out model --task best.yaml {model} --method pet --training lora_rank=2")
    assert "fine-tuned ensemble" in printed.out and "will take about" in printed.err
    assert json.loads(run("evaluate model test.csv --json").out)["rows"] == 40


def test_a_task_file_is_never_overwritten_by_its_selection(run, model):
    assert "would overwrite" in run(f"select train.csv --task task.yaml {model} --by random --out task.yaml", 2).err
