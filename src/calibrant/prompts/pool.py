"""The built-in templates, by the shape of the task. None is written for a particular subject.

The first few of each shape are the default. The others are further candidates to choose from.
"""

import re
from collections.abc import Iterable, Sequence

from calibrant.prompts.template import parse

DEFAULT = 4

ONE_TEXT = (
    "{text} This is about {answer}.",
    "{text} Overall, it is {answer}.",
    "{answer}: {text}",
    "{text}\nCategory: {answer}.",
    "{text}\nTopic: {answer}.",
    "{text} In one word: {answer}.",
    "{text} It was {answer}.",
    "[{answer}] {text}",
    "{text} This is a case of {answer}.",
    "{text} That sounds {answer}.",
    "A {answer} message: {text}",
    "{text}\nFiled under {answer}.",
    "{text}\nQuestion: What kind of text is this?\nAnswer: {answer}",
    "{text} I would call that {answer}.",
    "Subject: {answer}\n{text}",
    "{text} The tone is {answer}.",
)
PAIR = (
    "{text_1}\n{text_2}\nCategory: {answer}.",
    "{text_1} {text_2} This is about {answer}.",
    '"{text_1}" and "{text_2}" are {answer}.',
    "{text_1}? {answer}, {text_2}",
    "{text_1} {answer}, {text_2}",
    "{text_1}\nQuestion: {text_2}\nAnswer: {answer}",
    "First: {text_1}\nSecond: {text_2}\nTheir relation: {answer}.",
    '{text_1} Given that, "{text_2}" is {answer}.',
    "{text_1} {text_2} Overall, it is {answer}.",
    "{answer}: {text_1} {text_2}",
)
CHOICE = (
    "{text}\n{options}\nAnswer: {answer}",
    "Question: {text}\nAnswer: {answer}",
    "{text} {answer}",
    "Question: {text}\n{options}\nThe most correct answer is {answer}",
    "Choose the best option.\n{text}\n{options}\nBest option: {answer}",
    "{text}\nOptions:\n{options}\nThe right one is {answer}",
    "{text} The answer is: {answer}",
    "{text}\nMost likely, {answer}",
)

# Endings for the default recipe, which reads the state at their slots. Each asks for another side of a text.
ENDINGS = (
    " Overall, it is {answer}.",
    " Category: {answer}.",
    " Topic: {answer}.",
    " Answer: {answer}.",
    " It was {answer}.",
    " I feel {answer}.",
    " I need help with {answer}.",
    ' In one word: "{answer}".',
)
RELATIONS = ("{text_1}? {answer}, {text_2}", "{text_1}\nQuestion: {text_2} True or false? Answer: {answer}.")
# For a model that was trained on pairs. It reads from the slot on, and then what came before. So the second turns the
# texts round without changing the order of the fields, by which unnamed columns are matched.
ORDERS = ("{answer}{text_1}{text_2}", "{text_1}{answer}{text_2}")


def asking(fields: Sequence[str], words: Iterable[Sequence[str]]) -> list[str]:
    """A question that lists the labels. A server may show only its likeliest tokens, so they must be among those."""
    labels = ", ".join(re.sub(r"[<>{}\[\]]", "", own[0]) for own in words)
    texts = "\n".join(f"Text: {{{name}}}" for name in fields)
    return [f"Give the text one of these labels, and write only the label: {labels}.\n\n{texts}\nLabel: {{answer}}"]


def pool(fields: int, has_options: bool, sees_ahead: bool) -> list[str]:
    templates = CHOICE if has_options else PAIR if fields == 2 else ONE_TEXT
    return [text for text in templates if sees_ahead or not parse(text).looks_ahead]


def built_in_templates(fields: int, has_options: bool, sees_ahead: bool) -> list[str]:
    return pool(fields, has_options, sees_ahead)[:DEFAULT]
