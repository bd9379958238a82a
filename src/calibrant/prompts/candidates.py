"""From a few templates to many: paraphrases, the built-in pool and format variants, all valid and distinct."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain, zip_longest

from calibrant.data.task import Task
from calibrant.defaults import CANDIDATES
from calibrant.errors import CalibrantError
from calibrant.prompts.pool import ENDINGS, ORDERS, RELATIONS, pool
from calibrant.prompts.rows import field_names
from calibrant.prompts.template import OPTIONS, SLOT, Part, joined, parse, split

MOST_CANDIDATES = 1000
NEAR_DUPLICATE = 0.85  # of the words, in order
STAND_IN = "X"  # for the slot, in a sentence that is to be paraphrased

Paraphraser = Callable[[str], Sequence[str]]

# Each changes the form of a template and leaves its words alone.
_FORMATS = (
    (r"\} (?=[A-Z])", "}\n"),
    (r"\}\n(?=[A-Z])", "} "),
    (r"(?<![\"{])(\{(?!answer\}|options\})[^{}]+\})(?![\"}])", r'"\1"'),
    (r"(?<=\w) \{answer\}", ": {answer}"),
    (r"\{answer\}\.", "{answer}!"),
    (r"^(?=\{(?!answer\}|\{))", "Text: "),
    (r"\n", "\n\n"),
)


def candidates(task: Task, sees_ahead: bool, count: int, paraphrase: Paraphraser | None = None) -> list[str]:
    """Up to `count` templates. The task's own come first, and then the three sources take turns."""
    if not 0 < count <= MOST_CANDIDATES:
        raise CalibrantError(f"{count} candidates were asked for. Ask for 1 to {MOST_CANDIDATES:,}.")
    sees_ahead = sees_ahead and not task.chat
    chosen = list(dict.fromkeys(task.templates))
    built_in = _with_fields(task, pool(len(field_names(task)), bool(task.options), sees_ahead))
    words = {word.casefold() for own in task.labels.values() for word in own if len(word) > 1}
    reworded = _in_turns(*(_paraphrases(text, paraphrase, words) for text in chosen)) if paraphrase else iter(())
    variants = [re.sub(old, new, text) for text in chosen + built_in for old, new in _FORMATS]
    sources = (
        ((text, is_variant) for text in texts) for texts, is_variant in ((reworded, 0), (built_in, 0), (variants, 1))
    )
    for text, is_variant in _in_turns(*(list(source) for source in sources)):
        if len(chosen) >= count:
            break
        if text not in chosen and (is_variant or not any(_are_alike(text, other) for other in chosen)):
            chosen.append(text)
    return chosen


def to_choose_from(given: Task, completed: Task, sees_ahead: bool) -> Task:
    """The user's own templates where they gave any, and otherwise generated ones."""
    return completed if given.templates else completed.replace(templates=candidates(completed, sees_ahead, CANDIDATES))


def _in_turns(*sources: Sequence) -> Iterator:
    return (item for item in chain.from_iterable(zip_longest(*sources)) if item is not None)


def for_slots(task: Task, sees_ahead: bool, has_words: bool) -> list[str]:
    """The templates among which the default recipe chooses."""
    relations = [text for text in RELATIONS if (sees_ahead and not task.chat) or not parse(text).looks_ahead]
    of_pairs = (relations if has_words else list(ORDERS)) * (len(field_names(task)) == 2)
    return _with_fields(task, of_pairs + ["{text}" + ending for ending in ENDINGS])


def _with_fields(task: Task, templates: Sequence[str]) -> list[str]:
    """Built-in templates, with the task's own fields in the place of theirs."""
    names = [f"{{{name}}}" for name in field_names(task)]
    fields = {"{text}": "\n".join(names)} | {f"{{text_{number}}}": name for number, name in enumerate(names, 1)}
    return [re.sub(r"\{text(_\d)?\}", lambda found: fields[found[0]], text) for text in templates]


def _paraphrases(text: str, paraphrase: Paraphraser, label_words: set[str]) -> list[str]:
    """Only the words on either side of the slot are rewritten, so the fields cannot be lost."""
    template = parse(text)
    before, after = list(template.before), list(template.after)
    left = before.pop().text if before and not before[-1].is_field else ""
    right = after.pop(0).text if after and not after[0].is_field else ""
    sentence = left + STAND_IN + right
    if len(_words(sentence)) < 2 or _words(sentence).count(STAND_IN.lower()) > 1:
        return []
    # What ties the sentence to the fields around it, such as a space or a closing quote, stays.
    opening, closing = re.split(r"\w", sentence)[0], sentence[len(sentence.rstrip()) :] if after else ""
    results = []
    for new in paraphrase(sentence.removeprefix(opening).strip()):
        halves = re.split(rf"\b{STAND_IN}\b", new.strip())
        added = set(_words(new)) - set(_words(sentence))
        keeps_its_sense = not added & (label_words | {"not", "no", "never", "t"})
        if len(halves) == 2 and keeps_its_sense and len(_words(new)) <= 2 * len(_words(sentence)) + 4:
            middle = [Part(opening + halves[0], False), Part(SLOT, True), Part(halves[1] + closing, False)]
            results.append(joined([*before, *middle, *after]))
    return [result for result in results if _is_valid(result)]


def _is_valid(text: str) -> bool:
    try:
        return parse(text) is not None
    except CalibrantError:
        return False


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _are_alike(first: str, second: str) -> bool:
    if (Part(OPTIONS, True) in split(first)) != (Part(OPTIONS, True) in split(second)):
        return False
    return SequenceMatcher(None, _words(first), _words(second)).ratio() > NEAR_DUPLICATE
