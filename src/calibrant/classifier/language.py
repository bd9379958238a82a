"""The default models, by the language of the rows."""

from collections.abc import Sequence

from calibrant import defaults
from calibrant.prompts.rows import Row
from calibrant.prompts.sampling import sample

_ROWS = 200
_CHARACTERS = 300


def default_models(rows: Sequence[Row]) -> tuple[str, str]:
    """The language model and the embedder. The English ones are better, but of no use for any other language."""
    from py3langid import classify

    texts = [text[:_CHARACTERS] for row in sample(rows, _ROWS, 0) for text in (*row.fields.values(), *row.options)]
    is_english = classify("\n".join(texts))[0] == "en"
    return (defaults.MODEL, defaults.EMBEDDER) if is_english else defaults.MULTILINGUAL
