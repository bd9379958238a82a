"""The names that columns usually have, by which a header row and the role of a column are recognised."""

import re
import unicodedata

# All are spelled as `plain_name` gives them. The groups of label names are in order of preference.
LABEL_NAMES = (
    {"label", "labels", "goldlabel"},
    {"class", "category", "target", "sentiment", "intent", "topic", "answerkey", "gold", "y", "polarity"},
    {"rating", "stars", "tag", "type", "emotion", "answer"},
)
TEXT_NAMES = {
    *("text", "sentence", "review", "comment", "message", "body", "content", "description", "tweet"),
    *("document", "utterance", "feedback", "response", "question", "query", "input", "prompt"),
    *("passage", "context", "ctx", "premise", "abstract", "article", "reviewtext", "commenttext"),
}
# Columns that are read together, in the order of reading.
TEXT_PAIRS = (
    ("premise", "hypothesis"),
    *((f"{stem}{a}", f"{stem}{b}") for stem in ("sentence", "text", "question") for a, b in ("12", "ab")),
    *((first, "question") for first in ("context", "passage", "article")),
    *(("question", second) for second in ("sentence", "answer")),
    *(
        (first, second)
        for first in ("subject", "title", "headline")
        for second in ("body", "text", "content", "description", "message", "abstract", "review")
    ),
)
OPTION_NAMES = {"choices", "options", "endings", "candidates", "answers", "alternatives"}

_USUAL = TEXT_NAMES.union(*LABEL_NAMES, *TEXT_PAIRS, OPTION_NAMES, {"id"})


def plain_name(name: str) -> str:
    """A name without case, spaces or punctuation: `Answer Key` and `answer_key` give `answerkey`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", name).casefold())


def is_text_name(name: str) -> bool:
    """Whether a name is usual for text, with or without a number after it."""
    return plain_name(name).rstrip("0123456789") in TEXT_NAMES


def count_usual(cells: list[str]) -> int:
    """How many of a row's cells are usual column names."""
    return len(_USUAL.intersection(map(plain_name, cells)))
