"""Short ways for tests to get from a few rows to prompts and scores."""

from calibrant.backends.scoring import Scorer
from calibrant.data.columns import as_table
from calibrant.data.task import as_task
from calibrant.prompts.examples import read_examples
from calibrant.prompts.filling import Filler
from calibrant.prompts.template import parse

SENTIMENT = {"labels": {"negative": "bad", "positive": "good"}, "templates": ["{text} It was {answer}."]}


def examples(X, y=None, **task):
    return read_examples(as_task(task), as_table(X), sees_ahead=True, y=y)


def scores(backend, X, shots=(), **task):
    made = examples(X, **SENTIMENT | task)
    return Scorer(backend, made.task, shots).score(made.rows).logits


def prompt(X, shots=(), **task):
    made = examples(X, **SENTIMENT | task)
    return Filler(made.task, parse(made.task.templates[0]), shots).prompt(made.rows[0])
