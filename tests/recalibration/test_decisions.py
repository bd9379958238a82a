import numpy as np
import pytest
from crepes import ConformalClassifier

from calibrant import CalibrantError, decisions

PRIORS = {"balanced": [1 / 3] * 3, "skewed": [0.85, 0.12, 0.03]}


def drawn(random, rows, priors, sharpness=1.0):
    """Probabilities that are exactly calibrated at the sharpness 1, and overconfident above, with their labels."""
    labels = random.choice(3, rows, p=priors)
    logits = sharpness * (2 * (random.normal(size=(rows, 3)) + 2 * np.eye(3)[labels]) + np.log(priors))
    return np.exp(logits) / np.exp(logits).sum(1, keepdims=True), labels


def test_the_cheapest_decision_may_be_the_less_likely_label_or_to_abstain():
    costs = [[0, 1, 0.5], [10, 0, 0.5]]
    assert decisions.least_cost([[0.99, 0.01], [0.8, 0.2], [0.45, 0.55]], costs).tolist() == [0, 2, 1]


def test_new_priors_follow_bayes_rule_and_are_recovered_from_unlabelled_rows():
    assert decisions.with_priors([[0.5, 0.5]], [0.5, 0.5], [0.9, 0.1])[0] == pytest.approx([0.9, 0.1])
    right, _ = drawn(np.random.default_rng(0), 5000, PRIORS["skewed"])
    as_if_balanced = decisions.with_priors(right, PRIORS["skewed"], PRIORS["balanced"])
    assert decisions.estimate_priors(as_if_balanced, PRIORS["balanced"]) == pytest.approx(PRIORS["skewed"], abs=0.015)


@pytest.mark.parametrize("rows", [19, 50, 333])
def test_label_sets_agree_with_crepes(rows):
    random = np.random.default_rng(rows)
    (checked, labels), (new, _) = (drawn(random, count, PRIORS["skewed"]) for count in (rows, 500))
    oracle = ConformalClassifier().fit(1 - checked[np.arange(rows), labels])
    expected = oracle.predict_p(1 - new, smoothing=False) > 0.1 + 1e-12
    np.testing.assert_array_equal(decisions.label_sets(new, checked, labels, 0.9), expected)


def test_too_few_rows_for_the_coverage_is_said():
    checked, labels = drawn(np.random.default_rng(0), 19, PRIORS["balanced"])
    assert decisions.label_sets(checked, checked, labels, 0.95)[np.arange(19), labels].all()
    with pytest.raises(CalibrantError, match="need 19 checked rows, and there are 18"):
        decisions.label_sets(checked, checked[1:], labels[1:], 0.95)


@pytest.mark.parametrize("priors", PRIORS.values(), ids=PRIORS)
@pytest.mark.parametrize("sharpness", [1, 3])
def test_over_200_draws_coverage_and_the_review_guarantee_hold(priors, sharpness):
    random = np.random.default_rng(0)
    new, truth = drawn(random, 10_000, priors, sharpness)
    wrong, coverages, errors, kept = new.argmax(1) != truth, [], [], []
    for _ in range(200):
        checked, labels = drawn(random, 400, priors, sharpness)
        coverages.append(decisions.label_sets(new, checked, labels, 0.9)[np.arange(len(new)), truth].mean())
        flags = decisions.guaranteed_review(new, checked, labels, 0.05)
        errors.append(wrong[~flags].sum() / max((~flags).sum(), 1))
        kept.append(1 - flags.mean())
    assert 0.89 < np.mean(coverages) < 0.915
    assert np.mean(np.array(errors) > 0.05) <= 0.1 and np.mean(kept) > 0.4


def test_the_estimated_review_is_right_for_calibrated_probabilities_and_flags_no_more_than_it_must():
    new, truth = drawn(np.random.default_rng(0), 20_000, PRIORS["balanced"])
    flags = decisions.estimated_review(new, 0.05)
    assert (1 - new.max(1))[~flags].mean() == pytest.approx(0.05, abs=1e-4)
    assert (new.argmax(1) != truth)[~flags].mean() == pytest.approx(0.05, abs=0.005)
    assert decisions.estimated_review([[0.6, 0.4]] * 3, 0.05).all()


def test_the_rows_that_a_guarantee_needs_are_just_enough():
    rows = decisions.rows_for_a_guarantee(0.05)
    sure, labels = np.tile([0.99, 0.01], (rows, 1)), np.zeros(rows, int)
    assert rows == 45 and not decisions.guaranteed_review(sure, sure, labels, 0.05).any()
    assert decisions.guaranteed_review(sure, sure[1:], labels[1:], 0.05).all()
