"""Fitting the views. All of it is repeated in folds, so that every labelled row has views that never saw its label.

That includes the soft labels of the unlabelled rows, through which a row's own label would come back to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from calibrant.calibration import StackingCalibrator
from calibrant.calibration.bayesian import centring_weights
from calibrant.calibration.estimation import FEWEST_ROWS, fold_count
from calibrant.calibration.folds import assign_folds
from calibrant.calibration.shrinkage import label_offsets
from calibrant.heads import agreement, priors
from calibrant.heads.linear import Linear, Smoother, discriminant, location
from calibrant.heads.scales import may_be_a_scale
from calibrant.heads.strangeness import Usual
from calibrant.heads.views import Reading, Views, features, guesses

# The weight that each kind of view is expected to earn. Its spread is made equal to this.
STATES, EMBEDDING, WORDS, NAMES, TEMPLATES = 1.0, 0.35, 0.75, 0.5, 0.75
HEAD_ROWS = (16, 64)  # between these, the heads' weights grow with the labelled rows
UNTAUGHT, TAUGHT_STATES, TAUGHT_EMBEDDING = 3.0, 2.0, 1.4  # all of those together, and the heads on soft labels

ROUNDS = 2
SHARPENING = 2.0  # of the soft labels' logits
FEWEST_UNLABELLED = 30
MOST_TO_TEACH = 3500  # rows in all; the matrix that is inverted has their square
_ENOUGH_FOR_A_SPREAD = 32


class Learned(NamedTuple):
    views: Views
    calibrator: StackingCalibrator
    held_out: np.ndarray  # views x rows x labels


@dataclass
class View:
    input: int
    expected_weight: float
    outputs: np.ndarray  # fits x rows x labels: one fit without each fold, and last the one on all rows
    linear: Linear  # of the last fit


def learn(
    reading: Reading, shares: np.ndarray, labels: np.ndarray, copies: np.ndarray, names: Sequence[str], seed: int
) -> Learned:
    """`labels` has -1 for an unlabelled row. Rows with the same number in `copies` stay in one fold."""
    count, is_scale = len(names), may_be_a_scale(names)
    locations = [location(part) for part in reading.vectors]
    inputs, folds = features(reading, shares, locations), Folds(labels, copies, count, seed)
    slots, embeddings = bool(reading.states), len(reading.embedded)
    views = []
    if len(np.unique(labels[labels >= 0])) > 1:
        growth = np.clip(np.sum(labels >= 0), *HEAD_ROWS) / HEAD_ROWS[0]
        for index, weight in enumerate([STATES] * slots + [EMBEDDING / max(embeddings, 1)] * embeddings):
            views.append(folds.head(index, inputs[index], growth * weight, is_scale))
    weights = [WORDS] * bool(reading.words) + [NAMES] * len(reading.names)
    weights += [TEMPLATES / len(reading.scores) ** 0.5 for _ in reading.scores]
    for index, (guess, weight) in enumerate(zip(guesses(reading, shares), weights, strict=True), len(inputs)):
        as_it_is = Linear(np.eye(count, dtype=np.float32), np.zeros(count, np.float32))
        views.append(folds.centred(index, [guess] * len(folds.known), as_it_is, weight))
    factors, trust = agreement.weigh(folds.held_out(views)[:, folds.judged])
    for view, factor in zip(views, factors.tolist(), strict=True):
        view.expected_weight *= factor
    views = folds.weighted(views, trust)

    if np.sum(labels < 0) >= FEWEST_UNLABELLED and len(labels) <= MOST_TO_TEACH:
        first, smoothers = folds.weighted(views, UNTAUGHT), [Smoother(own) for own in inputs]
        weights = [TAUGHT_STATES] * slots + [TAUGHT_EMBEDDING] * embeddings
        for _ in range(ROUNDS):
            targets = folds.soft_labels(views)
            taught = [
                folds.centred(index, list(map(smoother.left_out, targets)), smoother.fit(targets[-1]), weight)
                for index, (smoother, weight) in enumerate(zip(smoothers, weights, strict=True))
            ]
            views = folds.weighted(first + taught, trust)

    calibrator, shift = folds.stacked(views)
    calibrator.beta_ += shift
    distinct = np.flatnonzero(labels >= 0)[np.unique(copies[labels >= 0], return_index=True)[1]]
    usual = None
    if len(distinct) >= FEWEST_ROWS and embeddings:
        states = [own[distinct] for own in reading.states]
        usual = Usual.of(states, shares, reading.embedded[0][distinct], labels[distinct])
    fitted = Views(shares, locations, np.array([view.input for view in views]), [view.linear for view in views], usual)
    return Learned(fitted, calibrator, folds.held_out(views))


class Folds:
    def __init__(self, labels: np.ndarray, copies: np.ndarray, count: int, seed: int) -> None:
        self.labels, self.labelled, self.count = labels, labels >= 0, count
        self.truth = (labels[:, None] == np.arange(count)).astype(np.float32)
        self.fold_of = np.full(len(labels), -1)  # an unlabelled row takes the last fit
        if len(np.unique(copies[self.labelled])) > 1:
            self.fold_of = assign_folds(fold_count(labels[self.labelled]), labels, copies, seed)
        self.known = [self.labelled & (self.fold_of != fold) for fold in range(self.fold_of.max() + 1)]
        self.known.append(self.labelled)
        # The rows that views are scaled and weighed on.
        self.judged = self.labelled | (np.cumsum(~self.labelled) <= _ENOUGH_FOR_A_SPREAD - self.labelled.sum())

    def head(self, index: int, inputs: np.ndarray, weight: float, is_scale: bool) -> View:
        fits = [discriminant(inputs[known], self.labels[known], self.count, is_scale) for known in self.known]
        return self._scaled(View(index, weight, np.array([fit(inputs) for fit in fits]), fits[-1]))

    def centred(self, index: int, outputs: list[np.ndarray], linear: Linear, weight: float) -> View:
        """Without the taste for each label that shows on the labelled rows, whose classes are known."""
        offsets = []
        for own, known in zip(outputs, self.known, strict=True):
            rows = known | ~self.labelled
            valid = np.ones(own[rows].shape, bool)
            offsets.append(label_offsets(own[None, rows], self.truth[rows], valid, centring_weights(known[rows]))[0])
        centred = np.array(outputs) - np.array(offsets, np.float32)[:, None]
        return self._scaled(View(index, weight, centred, linear._replace(bias=linear.bias - offsets[-1])))

    def held_out(self, views: list[View]) -> np.ndarray:
        return np.array([view.outputs[self.fold_of, np.arange(len(self.labels))] for view in views])

    def weighted(self, views: list[View], total: float) -> list[View]:
        """With expected weights in the same proportions, which add up to `total`."""
        factor = total / sum(view.expected_weight for view in views)
        return [self._scaled(replace(view, expected_weight=view.expected_weight * factor)) for view in views]

    def stacked(self, views: list[View]) -> tuple[StackingCalibrator, np.ndarray]:
        """The views' weights, and the shift to the label frequencies of the unlabelled rows."""
        held_out = self.held_out(views)
        calibrator = StackingCalibrator().fit(held_out[:, self.judged], self.labels[self.judged])
        if np.sum(~self.labelled) < FEWEST_UNLABELLED:
            return calibrator, np.zeros(self.count)
        found = calibrator.predict_proba(held_out)
        return calibrator, priors.shift(found[self.labelled], self.labels[self.labelled], found[~self.labelled])

    def soft_labels(self, views: list[View]) -> list[np.ndarray]:
        """For each fit, targets for all rows: the labels that it knows, and its beliefs about the others."""
        calibrator, shift = self.stacked(views)
        targets = []
        for fit, known in enumerate(self.known):
            logits = np.tensordot(calibrator.weights_, [view.outputs[fit] for view in views], 1) + calibrator.beta_
            own = np.where(known[:, None], self.truth, softmax(SHARPENING * (logits + shift), axis=1))
            own = (own - own.mean(0)) / np.sqrt(own.mean(0) + 1 / len(own))  # a rare label's targets count for more
            targets.append((own - own.mean(1, keepdims=True)).astype(np.float32))
        return targets

    def _scaled(self, view: View) -> View:
        held_out = self.held_out([view])[0, self.judged]
        spread = float((held_out - held_out.mean(1, keepdims=True)).std())
        # With one row for each label, the folds show little of a head. It must not be blown up to make up for that.
        spread = max(spread, float(view.outputs[-1].std(1).mean()) / 10, 1e-9)
        factor = view.expected_weight / spread
        linear = Linear(*((part * factor).astype(np.float32) for part in view.linear))
        return View(view.input, view.expected_weight, view.outputs * factor, linear)
