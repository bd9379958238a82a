"""The steps of a fit: find label words, choose templates, perhaps fine-tune, and calibrate.

One rule orders them: a row whose label has shaped the scores is never used to calibrate or to estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from calibrant import defaults
from calibrant.backends import Backend
from calibrant.backends.scoring import Scorer
from calibrant.classifier.calibrating import Calibrated, calibrate, rows_to_calibrate_on
from calibrant.classifier.record import Tuning
from calibrant.classifier.tuning import open_scorer, tune
from calibrant.data.task import Task
from calibrant.errors import CalibrantError, LocatedError, listed
from calibrant.files import Folder
from calibrant.finetune.settings import Training
from calibrant.methods import Method
from calibrant.prompts.candidates import to_choose_from
from calibrant.prompts.examples import Examples
from calibrant.prompts.rows import Row, with_templates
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
    shots: list[Row]
    tuning: Tuning | None
    weights: Folder
    notes: list[str]


@dataclass(frozen=True)
class Recipe:
    method: str
    calibration: defaults.Calibration
    select_by: str | None
    top: int
    shots: int
    training: Training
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
        if self.training != Training() and self.method == "frozen":
            raise LocatedError("Training settings were given, but the method is frozen. Choose pet or ipet.")

    def fit(self, backend: Backend, given: Task, examples: Examples) -> Fitted:
        task = Scorer(backend, examples.task).task  # which checks it
        method = Method(self.calibration, self.seed)
        shots = draw_shots(examples.rows, self.shots, self.seed)
        rows = hide_shots(examples.rows, shots)
        labelled, unlabelled = [row for row in rows if row.label >= 0], [row for row in rows if row.label < 0]
        notes = _assumptions(examples)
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
        if calibrated.estimate and calibrated.estimate.useless:
            notes.append(
                "The prompts are useless on these rows: they do no better than the label frequencies. "
                "Give the labels telling words or write templates in a task file, or try another model."
            )
        return Fitted(scorer, calibrated, shots, tuning, weights, notes)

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
