"""The steps of a fit. By default they are those of `default`. Any other way finds label words, chooses templates,
perhaps fine-tunes, and calibrates.

One rule orders them: a row whose label has shaped the scores is never used to calibrate or to estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from calibrant import defaults
from calibrant.backends import Backend, Embeds, ReadsStates, needing
from calibrant.backends.scoring import Scorer
from calibrant.calibration.estimation import FEWEST_ROWS
from calibrant.classifier.calibrating import Calibrated, calibrate, rows_to_calibrate_on
from calibrant.classifier.default import fit_heads
from calibrant.classifier.opening import stored
from calibrant.classifier.record import Heads, Tuning
from calibrant.classifier.tuning import open_scorer, tune
from calibrant.data.task import Task
from calibrant.errors import CalibrantError, LocatedError, listed
from calibrant.files import Folder
from calibrant.finetune.settings import FEWEST_TO_DISTIL, Training
from calibrant.methods import Method
from calibrant.prompts.candidates import to_choose_from
from calibrant.prompts.examples import Examples
from calibrant.prompts.rows import Row, field_names, with_templates
from calibrant.prompts.sampling import set_aside
from calibrant.prompts.shots import draw_shots, hide_shots
from calibrant.selection.ranking import NEED_LABELS, check_criterion, rank
from calibrant.selection.words import MOST_ROWS, WordSearch, needs_words

ASIDE_FROM_TRAINING = 0.25
ASIDE_FROM_CHOOSING = 0.5


@dataclass(frozen=True)
class Fitted:
    scorer: Scorer
    calibrated: Calibrated
    weights: Folder
    shots: Sequence[Row] = ()
    tuning: Tuning | None = None
    heads: Heads | None = None


@dataclass(frozen=True)
class Recipe:
    method: str
    calibration: defaults.Calibration
    select_by: str | None
    top: int
    shots: int
    training: Training
    heads: bool
    distill: bool
    seed: int

    def __post_init__(self) -> None:
        if self.method not in get_args(defaults.Method):
            raise LocatedError(f"There is no method {self.method!r}. Choose from {listed(get_args(defaults.Method))}.")
        Method(self.calibration)
        if self.method != "frozen" and self.calibration not in get_args(defaults.Calibrator):
            raise LocatedError(
                f"The calibration {self.calibration} is for frozen models. Choose another with {self.method}."
            )
        if self.select_by:
            check_criterion(self.select_by)
        if self.top < 1:
            raise LocatedError(f"top is {self.top}. Keep one template or more.")
        if self.shots and self.method != "frozen":
            raise LocatedError(f"The method {self.method} trains on the labelled rows, so it takes no shots.")
        if self.training != Training() and self.method == "frozen" and not self.distill:
            raise LocatedError("Training settings were given, but the method is frozen. Choose pet, ipet or --distill.")

    @property
    def is_plain(self) -> bool:
        return self.method == "frozen" and self.calibration == "bayesian" and not (self.shots or self.select_by)

    def uses_heads(self, examples: Examples) -> bool:
        """Heads need columns that mean the same in every row, and no other step that learns from the labels."""
        return self.heads and self.is_plain and not examples.task.options and len(examples.rows) >= FEWEST_ROWS

    def uses_embedder(self, examples: Examples) -> bool:
        return self.uses_heads(examples) or (self.distill and self.method == "frozen")

    def fit(self, backend: Backend, embedder: Any, given: Task, examples: Examples) -> tuple[Fitted, list[str]]:
        """The fit, and notes on it for the user."""
        unlabelled = list({row.fingerprint: row for row in examples.rows if row.label < 0}.values())
        self._check(backend, embedder, examples, len(unlabelled))
        notes = _assumptions(examples)
        if self.uses_heads(examples):
            has_two = len({row.label for row in examples.rows} - {-1}) > 1
            is_pair = len(field_names(examples.task)) == 2  # there, even yes and no tell something
            names_tell = is_pair or not (has_two and needs_words(given, examples))
            arguments = (examples.task, bool(given.templates), names_tell, examples.rows, self.seed)
            scorer, calibrated = fit_heads(backend, embedder, *arguments)
            heads, weights = stored(scorer)
            fitted = Fitted(scorer, calibrated, weights, heads=heads)
        else:
            fitted = self._by_prompts(backend, given, examples, notes)
        if self.distill and self.method == "frozen":
            from calibrant.classifier.distilling import distil

            student, calibrated, tuning, weights, note = distil(
                fitted.scorer, fitted.calibrated, embedder, unlabelled, self.training, self.seed
            )
            fitted, notes = Fitted(student, calibrated, weights, tuning=tuning), [*notes, note]
        if fitted.calibrated.estimate and fitted.calibrated.estimate.useless:
            notes.append(
                "The prompts are useless on these rows: they do no better than the label frequencies. "
                "Label more rows, give telling words or templates in a task file, or try another model."
            )
        return fitted, notes

    def _check(self, backend: Backend, embedder: Any, examples: Examples, unlabelled: int) -> None:
        """Before any model time is spent, and before any request."""
        if self.method != "frozen":
            needing(ReadsStates, backend, f"The method {self.method}")
        if self.select_by == "similarity":
            needing(Embeds, backend, "Ranking by similarity")
        if self.distill and self.method == "frozen" and not embedder:
            raise LocatedError("The student of --distill is the embedder. Leave out `--embedder none`.")
        if self.distill and unlabelled < FEWEST_TO_DISTIL:
            raise CalibrantError(
                f"distilling needs {FEWEST_TO_DISTIL} distinct unlabelled rows, and there are {unlabelled}. "
                "Give 1,000 or more with --unlabeled."
            )
        Method(self.calibration).scorer(Scorer(backend, examples.task))

    def _by_prompts(self, backend: Backend, given: Task, examples: Examples, notes: list[str]) -> Fitted:
        task = examples.task
        method = Method(self.calibration, self.seed)
        shots = draw_shots(examples.rows, self.shots, self.seed)
        rows = hide_shots(examples.rows, shots)
        labelled, unlabelled = [row for row in rows if row.label >= 0], [row for row in rows if row.label < 0]
        searches = needs_words(given, examples) and len({row.label for row in labelled}) == len(examples.classes)
        learning, calibrating = self._split(labelled, searches)
        if method.needs_labels and not calibrating:
            raise CalibrantError(f"the calibration {method.name} needs labelled rows. Label some, or use bayesian.")

        search = WordSearch(backend, task, learning + unlabelled, self.seed) if searches else None
        if search:
            task = search.worded()
            found = "; ".join(f"{name!r} is {listed(words)}" for name, words in task.labels.items())
            notes.append(f"The labels' names say little, so words were found for them: {found}.")
        if self.select_by:
            task = to_choose_from(given, task, backend.sees_ahead)
            known = learning if learning is not calibrating else [replace(row, label=-1) for row in learning]
            ranked = rank(backend, task, known + unlabelled, self.select_by, self.top, self.seed)
            task = with_templates(task, [one.template for one in ranked[: self.top]])
        tuning, weights = None, Folder(Path())
        if self.method != "frozen":
            generations = self.training.generations if self.method == "ipet" else 1
            task, tuning, weights = tune(
                backend, task, learning + unlabelled, self.training, generations, self.seed, notes
            )
        scorer = method.scorer(open_scorer(backend, task, shots, tuning, weights))

        if search and learning is calibrating:
            used, scores = search.held_out()
        else:
            used = rows_to_calibrate_on(method, calibrating, unlabelled)
            scores = scorer.score(used)
        calibrated = calibrate(method, scorer, used, scores)
        return Fitted(scorer, calibrated, weights, shots, tuning)

    def _split(self, labelled: list[Row], searches: bool) -> tuple[list[Row], list[Row]]:
        """The rows whose labels may shape the scores, and those to calibrate on. They are one list if none do."""
        if self.method != "frozen":
            learning, calibrating = set_aside(labelled, ASIDE_FROM_TRAINING, self.seed)
            if len({row.label for row in learning}) < 2 or not calibrating:
                raise CalibrantError(
                    f"the method {self.method} needs two labelled rows or more of each of two labels, to train on "
                    "some and calibrate on the others. Label more rows, or leave out --method."
                )
            return learning, calibrating
        # A search for words that is the only step, and reads every row, can leave out each row in turn instead.
        is_alone = not (self.select_by or self.shots) and self.calibration == "bayesian" and len(labelled) <= MOST_ROWS
        if self.select_by in NEED_LABELS or (searches and not is_alone):
            return set_aside(labelled, ASIDE_FROM_CHOOSING, self.seed)
        return labelled, labelled


def _assumptions(examples: Examples) -> list[str]:
    seen = {row.label for row in examples.rows} - {-1}
    if not seen:
        return [
            "No row has a label. It was assumed that the labels' names say what they mean, and that all labels are "
            "about equally common. The confidence is unchecked: label 8 rows or so per label to calibrate it."
        ]
    unseen: Sequence[object] = [name for index, name in enumerate(examples.classes) if index not in seen]
    if unseen and not examples.task.options:
        return [f"No row has the label {listed(unseen)}. Only its word speaks for it."]
    return []
