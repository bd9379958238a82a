"""The default models, by the language of the rows and the shape of the task."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from calibrant import defaults
from calibrant.backends import Backend
from calibrant.classifier.recipe import Recipe
from calibrant.data.task import Task
from calibrant.errors import LocatedError
from calibrant.prompts.examples import Examples
from calibrant.prompts.rows import Row, field_names
from calibrant.prompts.sampling import sample
from calibrant.prompts.template import parse
from calibrant.selection.words import needs_words

_ROWS = 200
_CHARACTERS = 300
_MOST_RELATIONS = 3
_RELATION = re.compile(
    "agree|consistent|contradict|different|duplicate|entail|equivalent|follows|implie[sd]|match|paraphrase|refute|"
    "same|similar|support[se]"
)
_NO_RELATION = re.compile("no[nt]|neutral|neither|other|un")


def open_default(
    open_model: Callable[[str], Backend], recipe: Recipe, given: Task, examples: Examples, notes: list[str]
) -> tuple[Backend, Examples]:
    """The default model, and the examples with templates that suit it."""
    usual, task = default_models(examples.rows)[0], examples.task
    if usual == defaults.MODEL and recipe.is_plain and not given.templates:
        try:
            if task.options:  # a small model can tell which text comes next, but not which letter stands for it
                templates = [text for text in task.templates if not parse(text).lists_options]
                task = task.replace(templates=templates, normalize=given.normalize.replace("none", "length"))
                return open_model(defaults.CHOICE_MODEL), replace(examples, task=task)
            if recipe.uses_heads(examples) and relates_texts(given, examples):
                return open_model(defaults.PAIR_MODEL), examples
        except LocatedError as error:  # offline, with only the usual model at hand
            notes.append(f"{error} So {usual} was taken, which is less good at this kind of task.")
    return open_model(usual), examples


def default_models(rows: Sequence[Row]) -> tuple[str, str]:
    """The language model and the embedder. The English ones are better, but of no use for any other language."""
    from py3langid import classify

    texts = [text[:_CHARACTERS] for row in sample(rows, _ROWS, 0) for text in (*row.fields.values(), *row.options)]
    is_english = classify("\n".join(texts))[0] == "en"
    return (defaults.MODEL, defaults.EMBEDDER) if is_english else defaults.MULTILINGUAL


def relates_texts(given: Task, examples: Examples) -> bool:
    """Whether the labels say how two texts relate, and not what a subject line and its message are about.

    Codes might say either. They lose little on a model without words, and gain much if they are relations.
    """
    seen = {row.label for row in examples.rows} - {-1}
    is_open = not (given.descriptions or any(given.labels.values()))
    if not (is_open and len(field_names(examples.task)) == 2 and len(examples.classes) == len(seen) <= _MOST_RELATIONS):
        return False
    others = [name for name in map(str.lower, examples.task.labels) if not _RELATION.search(name)]
    return needs_words(given, examples) or (len(others) < len(seen) and all(map(_NO_RELATION.match, others)))
