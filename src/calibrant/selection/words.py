"""Finding words for labels whose names say nothing: PETAL (Schick, Schmid and Schütze 2020)."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from calibrant.backends import Backend, ReadsVocabulary, needing
from calibrant.data.scores import Scores
from calibrant.data.task import Task
from calibrant.errors import CalibrantError, listed
from calibrant.progress import progress
from calibrant.prompts.examples import Examples
from calibrant.prompts.filling import Filler
from calibrant.prompts.rows import Row, with_templates
from calibrant.prompts.sampling import interleaved
from calibrant.prompts.template import parse

CANDIDATES = 10_000
SHORTLIST = 300  # the paper has 1,000, which at 8 rows per label is no more accurate and gives odder words
WORDS_PER_LABEL = 3
MOST_ROWS = 256
MOST_TEMPLATES = 4
FOLDS = 8

_OPAQUE = re.compile(r"[a-z]|true|false|yes|no|(label|class|category|type|group|[a-z])?[\W\d_]+", re.IGNORECASE)


def needs_words(given: Task, examples: Examples) -> bool:
    """Whether the user said nothing about the prompts, and all labels are codes: 0 and 1, LABEL_3, or yes and no."""
    said = examples.task.options or given.templates or given.descriptions or any(given.labels.values())
    return not said and all(_OPAQUE.fullmatch(str(name)) for name in examples.classes)


class WordSearch:
    """The model's whole distribution at the slot is read once for each labelled row. Searching it is then free."""

    def __init__(self, backend: Backend, task: Task, rows: Sequence[Row], seed: int) -> None:
        reader = needing(ReadsVocabulary, backend, "Searching for label words")
        # A word is looked up as the token that it is after a space, so the slot must follow one.
        spaced = [text for text in task.templates if " {answer}" in text]
        if not spaced:
            raise CalibrantError("searching for label words needs a template with a space before {answer}. Add one.")
        self.task = task = with_templates(task, spaced[:MOST_TEMPLATES])
        self.rows = interleaved([row for row in rows if row.label >= 0], seed)[: max(MOST_ROWS, 4 * len(task.labels))]
        self.labels = np.array([row.label for row in self.rows], int)
        if task.options:
            raise CalibrantError("options are their own words, so there are none to search for.")
        if unseen := [name for index, name in enumerate(task.labels) if index not in self.labels]:
            raise CalibrantError(
                f"no word can be found for {listed(unseen)}, as no row has that label. "
                "Label a few rows, or give the words under `labels:` in a task file."
            )
        fillers = [Filler(task, parse(text)) for text in task.templates]
        prompts = [filler.prompt(row) for filler in fillers for row in self.rows]
        with progress("Searching for label words", len(prompts)) as advance:
            words, log_probabilities = reader.words_at_slot(prompts, task.chat, advance)
        # The commonest words of the rows. Where those are few, the model's own favourites fill the list.
        counts = Counter(word for row in rows for text in row.fields.values() for word in re.findall(r"\w+", text))
        kept = np.lexsort((-log_probabilities.mean(0), [-counts[word] for word in words]))[:CANDIDATES]
        self.words = [words[index] for index in kept]
        self.log_probabilities = log_probabilities[:, kept].reshape(len(fillers), len(self.rows), -1)

    def worded(self) -> Task:
        """The task with the templates that were searched in, and the words that all the rows suggest."""
        chosen = self._search(np.ones(len(self.rows), bool))
        words = [[self.words[index] for index in own] for own in chosen]
        return self.task.replace(labels=dict(zip(self.task.labels, words, strict=True)))

    def held_out(self) -> tuple[list[Row], Scores]:
        """Each row's scores under words that were found without it or its copies, fit to calibrate on."""
        numbers: dict[str, int] = {}
        by_label = np.argsort(self.labels, kind="stable")
        folds = np.empty(len(self.rows), int)
        folds[by_label] = [numbers.setdefault(self.rows[i].fingerprint, len(numbers)) % FOLDS for i in by_label]
        logits = np.zeros((*self.log_probabilities.shape[:2], len(self.task.labels)))
        labels = self.labels.copy()
        for fold in np.unique(folds):
            held = folds == fold
            # A label's only rows cannot be left out. They then count as unlabelled.
            needed = held & ~np.isin(self.labels, self.labels[~held])
            labels[needed] = -1
            for label, own in enumerate(self._search(~held | needed)):
                logits[:, held, label] = logsumexp(self.log_probabilities[..., own][:, held], -1)
        rows = [replace(row, label=int(label)) for row, label in zip(self.rows, labels, strict=True)]
        return rows, Scores(logits, np.ones(logits.shape[1:], bool), labels)

    def _search(self, used: np.ndarray) -> list[list[int]]:
        return best_words(self.log_probabilities[:, used].mean(0), self.labels[used], len(self.task.labels))


def best_words(log_probabilities: np.ndarray, labels: np.ndarray, count: int) -> list[list[int]]:
    """For each label, columns of rows x words: shortlisted by likelihood, and ranked by log-odds against other rows."""
    log_odds = log_probabilities - np.log1p(-np.exp(np.minimum(log_probabilities, -1e-6)))
    rankings = []
    for label in range(count):
        own = labels == label
        shortlist = np.argsort(-log_probabilities[own].mean(0))[: max(SHORTLIST, WORDS_PER_LABEL * count)]
        lift = log_odds[own].mean(0) - log_odds[~own].mean(0)
        rankings.append(iter(shortlist[np.argsort(-lift[shortlist])].tolist()))
    chosen: list[list[int]] = [[] for _ in range(count)]
    taken: set[int] = set()
    for _ in range(min(WORDS_PER_LABEL, log_probabilities.shape[1] // count)):  # in turns, so that no word is shared
        for own_words, ranking in zip(chosen, rankings, strict=True):
            own_words.append(next(word for word in ranking if word not in taken))
            taken.add(own_words[-1])
    return chosen
