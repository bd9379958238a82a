"""The heads on made-up features, whose truth is known."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from calibrant.calibration import StackingCalibrator, estimate
from calibrant.classifier.suggesting import worth_labelling
from calibrant.heads.agreement import weigh
from calibrant.heads.choosing import choose
from calibrant.heads.learning import learn
from calibrant.heads.linear import PENALTY, Smoother, discriminant, unit
from calibrant.heads.scales import may_be_a_scale
from calibrant.heads.views import Reading, Views
from calibrant.metrics import normalized_cross_entropy


def made(labels, signal, seed, size=60):
    centres = np.random.default_rng(0).normal(size=(2, 8, size))
    noise = np.random.default_rng(seed + 1).normal(size=(2, len(labels), size))
    states, embedded = (3 + signal * centres[:, labels] + noise).astype(np.float32)
    return Reading([states], [], [embedded], [], [])


def fitted(labelled, unlabelled, signal, seed=0):
    labels = np.array([*labelled, *[-1] * len(unlabelled)])
    reading = made(np.array([*labelled, *unlabelled]), signal, seed)
    return learn(reading, np.ones(1), labels, np.arange(len(labels)), "abcdefgh"[: max(labelled) + 1], seed)


def nce(learned, labels, signal):
    return normalized_cross_entropy(labels, learned.calibrator.predict_proba(learned.views(made(labels, signal, 99))))


@pytest.mark.parametrize("shares", [[1 / 3] * 3, [0.8, 0.1, 0.1]])
def test_unlabelled_rows_help_whether_or_not_they_are_skewed(shares):
    rows = np.random.default_rng(0).choice(3, 1000, p=shares)
    alone, helped = (
        np.mean([nce(fitted([0, 1, 2] * 8, rows[:count], 0.35, seed), rows, 0.35) for seed in range(4)])
        for count in (0, 400)
    )
    assert helped < 0.85 * alone


def test_a_balanced_sample_does_not_decide_the_priors():
    rows = np.random.default_rng(0).choice(2, 400, p=[0.9, 0.1])
    assert np.diff(fitted([0, 1] * 8, rows, 0.5).calibrator.beta_) < -1
    assert abs(np.diff(fitted([0, 1] * 8, [0, 1] * 200, 0.5).calibrator.beta_)) < 0.2


@pytest.mark.parametrize("unlabelled", [0, 100])
def test_a_label_never_comes_back_to_its_own_row(unlabelled):
    labels, accuracies, losses = np.array([0, 1] * 12), [], []
    for seed in range(12):
        learned = fitted(labels, [0] * unlabelled, 0.0, seed)
        accuracies.append(estimate(StackingCalibrator(), learned.held_out[:, :24], labels).accuracy)
        losses.append(nce(learned, np.array([0, 1] * 200), 0.0))
    assert np.mean(accuracies) < 0.6 and np.mean(losses) < 1.15


def test_rows_from_elsewhere_are_doubted_and_ordinary_ones_are_not():
    views, rows = fitted([0, 1, 2] * 8, [], 0.5).views, np.arange(300) % 3
    assert views.doubt(made(rows, 0.5, 99)).mean() < 0.05
    assert views.doubt(made(rows + 3, 1.5, 99)).mean() > 0.9


def test_views_survive_their_arrays():
    views, reading = fitted([0, 1, 2] * 8, [0, 1, 2] * 20, 0.5).views, made(np.arange(3), 0.5, 9)
    again = Views.from_arrays(views.to_arrays())
    assert (again(reading) == views(reading)).all()
    assert (again.doubt(reading) == views.doubt(reading)).all()


def test_the_slot_that_knows_the_labels_is_chosen():
    labels = np.arange(32) % 4
    states = [made(labels, signal, seed).states[0] for seed, signal in enumerate([0, 0.1, 0.8, 0, 0.1])]
    assert choose(states, [], labels) == {2: 1.0}


def test_a_view_that_agrees_with_no_other_counts_for_little():
    common, *noise = np.random.default_rng(0).normal(size=(4, 200, 3))
    factors, trust = weigh(np.array(noise) + np.multiply.outer([2, 2, 0], common))
    assert factors[2] < factors[:2].min() / 4
    assert weigh(np.array(noise))[1] < trust < 1 < weigh(noise + 2 * common)[1]


def test_a_label_between_two_others_is_not_hidden():
    labels = np.arange(600) % 3
    features = (labels[:, None] + np.random.default_rng(0).normal(size=(600, 2)) * 0.2).astype(np.float32)
    assert (discriminant(features, labels, 3)(features).argmax(1) == labels).mean() > 0.99


def test_a_scale_lends_rows_to_its_neighbours_and_costs_mere_codes_little():
    random, labels = np.random.default_rng(0), np.arange(3040) % 5
    line, scattered = np.outer(np.arange(5), random.normal(size=100)) / 6, random.normal(size=(5, 100)) / 3
    gains = []
    for centres in (line, scattered):
        features = unit(centres[labels] + random.normal(size=(3040, 100)))
        fits = [discriminant(features[:40], labels[:40], 5, is_scale) for is_scale in (False, True)]
        gains.append(np.diff([np.mean(fit(features[40:]).argmax(1) == labels[40:]) for fit in fits])[0])
    assert gains[0] > 0.01 and gains[1] > -0.01
    assert may_be_a_scale(["1 star", "2 stars", "3 stars", "4 stars"]) and may_be_a_scale(["-2", "-1", "0", "1", "2"])
    assert not any(map(may_be_a_scale, ["abcd", "012", ["200", "301", "404", "500"], ["1", "2", "3", "other"]]))


def test_a_rare_label_is_not_punished_for_its_noise():
    labels, features = np.array([0] * 30 + [1] * 2), unit(np.random.default_rng(0).normal(size=(1032, 500)))
    assert 0.25 < discriminant(features[:32], labels, 2)(features[32:]).argmax(1).mean() < 0.75


def test_the_smoother_is_ridge_regression_without_each_row():
    features, targets = np.split(np.random.default_rng(0).normal(size=(20, 32)), [30], axis=1)
    smoother, ridge = Smoother(features), Ridge(PENALTY, fit_intercept=False)
    expected = ridge.fit(smoother.centred[1:], targets[1:]).predict(smoother.centred[:1])
    np.testing.assert_allclose(smoother.left_out(targets)[:1], expected)
    np.testing.assert_allclose(
        smoother.fit(targets)(features), ridge.fit(smoother.centred, targets).predict(smoother.centred)
    )


def test_suggestions_cover_the_doubtful_kinds():
    kinds = np.arange(300) % 3
    vectors = 10 * np.eye(3)[kinds] + np.random.default_rng(0).normal(size=(300, 3))
    probabilities = np.array([[1, 0], [0.5, 0.5], [0.7, 0.3]])[kinds]
    assert kinds[worth_labelling(probabilities, vectors, 2, 0)].tolist() == [1, 2]
    assert len(set(worth_labelling(probabilities[:5], np.ones((5, 2)), 4, 0))) == 4
