"""The built-in templates, by the shape of the task. None is written for a particular subject."""

from calibrant.prompts.template import parse

ONE_TEXT = (
    "{text} This is about {answer}.",
    "{text} Overall, it is {answer}.",
    "{answer}: {text}",
    "{text}\nCategory: {answer}.",
)
PAIR = (
    "{text_1}\n{text_2}\nCategory: {answer}.",
    "{text_1} {text_2} This is about {answer}.",
    '"{text_1}" and "{text_2}" are {answer}.',
    "{text_1}? {answer}, {text_2}",
)
CHOICE = (
    "{text}\n{options}\nAnswer: {answer}",
    "Question: {text}\nAnswer: {answer}",
    "{text} {answer}",
)


def built_in_templates(fields: int, has_options: bool, sees_ahead: bool) -> list[str]:
    templates = CHOICE if has_options else PAIR if fields == 2 else ONE_TEXT
    return [text for text in templates if sees_ahead or not parse(text).looks_ahead]
