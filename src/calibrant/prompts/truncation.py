"""Making a prompt fit the model: whole shots go first, then the longest field is cut."""

from collections.abc import Callable
from dataclasses import replace

from calibrant.errors import CalibrantError
from calibrant.prompts.prompt import Prompt


def shorten(prompt: Prompt, fits: Callable[[Prompt], bool]) -> Prompt:
    """The most of an over-long prompt that fits. Its template, options and slot are never touched."""
    bare = replace(prompt, shots=())
    if prompt.shots and fits(bare):
        shots = prompt.shots
        return _largest(lambda kept: replace(prompt, shots=shots[len(shots) - kept :]), len(shots), fits)
    if not fits(bare.with_fields_cut(0)):
        raise CalibrantError(
            "the template with its options and answer is longer than the model's context, even without the row's "
            "text. Shorten the template or the options, or use a model with a longer context."
        )
    return _largest(bare.with_fields_cut, bare.longest_field(), fits)


def _largest(make: Callable[[int], Prompt], too_many: int, fits: Callable[[Prompt], bool]) -> Prompt:
    """Bisect between 0, which fits, and `too_many`. Whatever is returned has been seen to fit."""
    enough = 0
    while too_many - enough > 1:
        # Growing from below keeps a huge cell from being tokenized again and again.
        middle = min((enough + too_many) // 2, 2 * enough + 2048)
        if fits(make(middle)):
            enough = middle
        else:
            too_many = middle
    return make(enough)
