import numpy as np
import pytest

from calibrant.calibration import BayesianCalibrator, cross_validate, estimate
from calibrant.errors import CalibrantError


def test_each_fold_is_predicted_by_a_fit_on_the_other_labels(calibrator, draw):
    logits, labels = draw(40, lift=[1.0, 2.0])
    labels[30:] = -1
    folds = np.arange(40) % 2
    held_out = cross_validate(calibrator, logits, labels, folds=folds)
    assert not hasattr(calibrator, "weights_")
    held = (folds == 0) & (labels >= 0)
    calibrator.fit(logits[:, ~held], labels[~held])
    assert held_out[held] == pytest.approx(calibrator.predict_log_proba(logits[:, held]))
    assert held_out[30:] == pytest.approx(calibrator.fit(logits, labels).predict_log_proba(logits[:, 30:]))


def test_copies_of_a_row_stay_in_one_fold(calibrator, draw):
    logits, labels = (np.repeat(each, 2, axis=0) for each in draw(20))
    grouped = cross_validate(calibrator, logits, labels, groups=np.repeat([f"row {i}" for i in range(20)], 2))
    assert grouped[::2] == pytest.approx(grouped[1::2])
    ungrouped = cross_validate(calibrator, logits, labels)
    assert ungrouped[::2] != pytest.approx(ungrouped[1::2])


def test_a_class_missing_from_a_fold_keeps_a_sensible_probability(calibrator, draw):
    logits, labels = draw(30)
    kept = (labels != 2) | (np.arange(30) == 2)
    logits[2] = [0, 0, 1.5]
    assert np.exp(cross_validate(calibrator, logits[kept], labels[kept])[2, 2]) > 0.01


def test_the_seed_fixes_the_folds(calibrator, draw):
    logits, labels = draw(30)
    first, again, other = (cross_validate(calibrator, logits, labels, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds is 1"),
        ({"folds": [0, 1]}, "each of the 4 rows"),
        ({"folds": [3, 3, 3, 3]}, "1 fold"),
        ({"groups": ["a"] * 4}, "1 fold"),
        ({"folds": [0, 1, 0, 1], "groups": [0, 1, 2, 2]}, "Rows 2 and 3 share a group"),
    ],
)
def test_impossible_folds_are_refused(draw, options, message):
    with pytest.raises(CalibrantError, match=message):
        cross_validate(BayesianCalibrator(), *draw(4), **options)


def test_too_few_distinct_labelled_rows_give_no_estimate(draw):
    logits, labels = draw(20)
    assert estimate(BayesianCalibrator(), logits, [-1] * 20) is None
    assert estimate(BayesianCalibrator(), logits, [*labels[:5], *[-1] * 15]) is None
    assert estimate(BayesianCalibrator(), logits, labels, groups=labels) is None
    assert estimate(BayesianCalibrator(), logits, [*labels[:6], *[-1] * 14]).rows == 6


def test_intervals_do_not_collapse_when_every_row_is_right(draw):
    result = estimate(BayesianCalibrator(), *draw(16, classes=2, lift=20.0))
    assert result.accuracy == 1
    assert result.accuracy_interval == pytest.approx((0.855, 1), abs=1e-3)
    assert result.nce_interval[0] <= result.nce < 0.1 < 0.4 < result.nce_interval[1]
    assert not result.useless


def test_copies_do_not_narrow_the_interval(draw):
    logits, labels = (np.repeat(each, 5, axis=0) for each in draw(16, classes=2, lift=20.0))
    result = estimate(BayesianCalibrator(), logits, labels, groups=np.arange(80) // 5)
    assert result.accuracy_interval[0] == pytest.approx(0.855, abs=1e-3)


def test_one_class_has_no_nce(draw):
    result = estimate(BayesianCalibrator(), draw(10)[0], [0] * 10)
    assert (result.nce, result.nce_interval, result.useless) == (None, None, False)


@pytest.mark.parametrize("rows", [16, 1000])
def test_scores_worse_than_chance_are_called_useless(calibrator, draw, rows):
    assert estimate(calibrator, *draw(rows, classes=2, lift=-2.0)).useless


def test_the_mask_alone_does_not_make_scores_useful(draw):
    logits, labels = draw(400, classes=4, lift=0.0)
    valid = labels[:, None] // 2 == np.arange(4) // 2
    result = estimate(BayesianCalibrator(), logits, labels, valid)
    assert result.nce == pytest.approx(0.5, abs=0.02)
    assert result.useless


def test_small_balanced_samples_are_estimated_without_bias(draw):
    test, truth = draw(2000, classes=2, lift=0.7)
    gaps, held = [], []
    for logits, labels in (draw(16, classes=2, lift=0.7) for _ in range(100)):
        expected = estimate(BayesianCalibrator(), logits, labels)
        actual = np.mean(BayesianCalibrator().fit(logits, labels).predict(test) == truth)
        gaps.append(expected.accuracy - actual)
        held.append(expected.accuracy_interval[0] <= actual <= expected.accuracy_interval[1])
    assert abs(np.mean(gaps)) < 0.03
    assert 0.82 <= np.mean(held) <= 0.97


def test_rows_of_less_worth_give_wider_intervals(calibrator, draw):
    logits, labels = draw(40)
    usual, wider = (estimate(calibrator, logits, labels, row_worth=worth) for worth in (1, 0.25))
    assert wider.accuracy == usual.accuracy
    assert np.ptp(wider.accuracy_interval) > 1.6 * np.ptp(usual.accuracy_interval)
