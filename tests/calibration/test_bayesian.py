import numpy as np
import pytest
from scipy.special import softmax

from calibrant.calibration import AffineCalibrator, BayesianCalibrator
from calibrant.metrics import accuracy, normalized_cross_entropy


def nce(calibrator, logits, labels):
    return normalized_cross_entropy(labels, calibrator.predict_log_proba(logits), log=True)


def test_separable_rows_leave_it_modest_where_the_plain_fit_is_certain():
    logits, labels = [[1, 0], [2, 0], [0, 1], [0, 2]], [0, 0, 1, 1]
    fitted = BayesianCalibrator().fit(logits, labels)
    assert fitted.predict(logits).tolist() == labels
    assert fitted.predict_proba(logits).min() > 0.01
    assert AffineCalibrator().fit(logits, labels).predict_proba(logits).min() < 1e-10


@pytest.mark.parametrize("factor", [0.1, 10, 100])
def test_the_units_of_the_logits_do_not_matter(draw, factor):
    logits, labels = draw(16)
    expected = BayesianCalibrator().fit(logits, labels).predict_proba(logits)
    scaled = factor * logits
    assert BayesianCalibrator().fit(scaled, labels).predict_proba(scaled) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("priors", [[1 / 3] * 3, [0.8, 0.1, 0.1]])
def test_sixteen_labels_come_near_the_ideal_on_biased_scores(draw, priors):
    test, truth = draw(2000, priors=priors)
    ideal = normalized_cross_entropy(truth, softmax(1.5 * test + np.log(priors), axis=1))
    bias = np.array([3, 0, -3])
    samples = (draw(16, priors=priors) for _ in range(30))
    results = [nce(BayesianCalibrator().fit(x + bias, y), test + bias, truth) for x, y in samples]
    assert np.mean(results) < ideal + 0.15


def test_one_row_per_class_of_many_barely_harms_calibrated_scores(draw):
    test, truth = draw(770, classes=77, lift=3.0)
    logits, labels = draw(77, classes=77, lift=3.0)
    ideal = normalized_cross_entropy(truth, softmax(3 * test, axis=1))
    assert nce(BayesianCalibrator().fit(3 * logits, labels), 3 * test, truth) < ideal + 0.03


@pytest.mark.parametrize("logits", [[[0.01, 0.0], [0.0, 0.01]], [[5.01, 0.0], [5.0, 0.01]]])
def test_two_rows_that_score_alike_do_not_blow_up_the_scale(logits):
    assert BayesianCalibrator().fit(logits, [0, 1]).alpha_ < 3


def test_with_no_rows_it_is_the_mean_of_the_prompts(draw):
    logits, _ = draw(5, lift=[1.0, 2.0])
    fitted = BayesianCalibrator().fit(logits[:, :0], [])
    assert fitted.predict_proba(logits) == pytest.approx(softmax(logits.mean(axis=0), axis=1))


@pytest.mark.parametrize("labelled", [0, 1])
def test_unlabelled_rows_remove_a_bias(draw, labelled):
    logits, truth = draw(300, classes=2, lift=2.0)
    logits += [6, 0]
    fitted = BayesianCalibrator().fit(logits, np.where(np.arange(300) < labelled, truth, -1))
    assert accuracy(truth, fitted.predict_proba(logits)) > 0.85


def test_very_few_unlabelled_rows_are_only_partly_centred():
    def removed(rows):
        logits = np.column_stack([np.linspace(3.9, 4.1, rows), np.zeros(rows)])
        return np.diff(BayesianCalibrator().fit(logits, [-1] * rows).beta_)[0] / 4

    assert removed(1) < removed(2) < 0.6
    assert removed(200) > 0.98


def test_skewed_unlabelled_rows_do_not_move_a_labelled_fit(draw):
    logits, labels = draw(16, classes=2)
    skewed, _ = draw(1000, classes=2, priors=[0.95, 0.05])
    alone = BayesianCalibrator().fit(logits, labels)
    together = BayesianCalibrator().fit(np.vstack([logits, skewed]), [*labels, *[-1] * 1000])
    assert together.predict_proba(skewed) == pytest.approx(alone.predict_proba(skewed), abs=1e-6)


@pytest.mark.parametrize(("lifts", "margin"), [([1.0, 1.0, 1.0], 0.01), ([1.5, 1.5, 0.0], -0.01)])
def test_with_sixteen_labels_weighting_prompts_is_as_good_as_averaging(draw, lifts, margin):
    test, truth = draw(900, lift=lifts)
    gaps = [
        nce(BayesianCalibrator().fit(logits, labels), test, truth)
        - nce(BayesianCalibrator().fit(logits.mean(axis=0), labels), test.mean(axis=0), truth)
        for logits, labels in (draw(16, lift=lifts) for _ in range(30))
    ]
    assert np.mean(gaps) < margin


def test_an_option_that_few_rows_have_is_not_taken_for_an_unlikely_one(draw):
    logits, labels = draw(300, classes=3)
    valid = np.ones((300, 3), dtype=bool)
    valid[12:, 2] = False
    kept = valid[np.arange(300), labels]
    fitted = BayesianCalibrator().fit(logits[kept], labels[kept], valid[kept])
    assert fitted.beta_ == pytest.approx(0, abs=0.5)
