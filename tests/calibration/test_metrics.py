import json

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from calibrant import metrics
from calibrant.calibration import BayesianCalibrator
from calibrant.errors import CalibrantError


def test_cross_entropy_is_not_clipped():
    assert metrics.cross_entropy([1], softmax([[50, 0]], axis=1)) == pytest.approx(50)
    assert metrics.cross_entropy([1], log_softmax([[5000, 0]], axis=1), log=True) == pytest.approx(5000)
    assert metrics.cross_entropy([1], [[1, 0]]) == np.inf


def test_labels_are_columns_in_the_order_given():
    classes = ["dog", "cat"]
    names = ["cat", "dog", "dog", "cat"]
    labels = [classes.index(name) for name in names]
    perfect = np.eye(2)[labels]
    assert metrics.normalized_cross_entropy(labels, perfect) == 0
    assert metrics.normalized_brier(labels, perfect) == 0
    assert [classes[column] for column in BayesianCalibrator().fit(perfect, labels).predict(perfect)] == names


def test_ece_keeps_a_confidence_of_one_in_the_last_bin():
    assert metrics.expected_calibration_error([1, 0], [[0.05, 0.95], [0, 1]]) == pytest.approx(0.475)


def test_ece_does_not_cancel_between_bins():
    assert metrics.expected_calibration_error([1, 0], [[0.4, 0.6], [0.3, 0.7]]) == pytest.approx(0.55)


@pytest.mark.parametrize("metric", [metrics.normalized_cross_entropy, metrics.normalized_brier])
def test_normalised_metrics_are_one_for_the_priors_and_undefined_for_one_class(metric):
    assert metric([0, 0, 0, 1], [[0.75, 0.25]] * 4) == pytest.approx(1)
    assert metric([0, 0, 0, 1], [[0.2, 0.8]] * 4, priors=[0.2, 0.8]) == pytest.approx(1)
    with pytest.raises(CalibrantError, match="undefined: every labelled row is of one class"):
        metric([1, 1], [[0.2, 0.8]] * 2)


def test_a_class_of_prior_zero_does_not_count():
    assert metrics.cross_entropy([0, 1], [[1, 0], [1, 0]], priors=[1, 0]) == 0


@pytest.mark.parametrize(
    ("labels", "probabilities", "message"),
    [
        ([0, 1], [0.2, 0.9], "column_stack"),
        ([0], [[2.0, -1.0]], "Row 0"),
        ([0], [[-0.7, -0.7]], "log=True"),
        ([0, 0], [[0.5, 0.5], [np.nan, 0.5]], "Row 1"),
        ([2], [[0.5, 0.5]], "label 2"),
        ([-1], [[0.5, 0.5]], "None of the 1 rows has a label"),
    ],
)
def test_bad_input_is_named(labels, probabilities, message):
    with pytest.raises(CalibrantError, match=message):
        metrics.accuracy(labels, probabilities)


def test_the_bootstrap_matches_the_binomial_interval():
    labels, probabilities = [0] * 300 + [1] * 100 + [-1] * 400, [[0.9, 0.1]] * 800
    half = 1.645 * np.sqrt(0.75 * 0.25 / 400)
    interval = metrics.bootstrap_interval(metrics.accuracy, labels, probabilities)
    assert interval == pytest.approx((0.75 - half, 0.75 + half), abs=0.005)


def test_the_bootstrap_skips_resamples_of_one_class_but_not_a_faulty_sample():
    nce, probabilities = metrics.normalized_cross_entropy, [[0.8, 0.2], [0.2, 0.8]]
    assert metrics.bootstrap_interval(nce, [0, 1], probabilities) == pytest.approx([-np.log2(0.8)] * 2)
    with pytest.raises(CalibrantError, match="one class"):
        metrics.bootstrap_interval(nce, [0, 0], probabilities)
    with pytest.raises(CalibrantError, match="level is 90"):
        metrics.bootstrap_interval(nce, [0, 1], probabilities, level=90)


def test_the_summary_agrees_with_the_single_metrics(draw):
    logits, labels = draw(900)
    ideal, overconfident = (log_softmax(alpha * logits, axis=1) for alpha in (1.5, 6))
    labels[:100] = -1
    summary = json.loads(json.dumps(metrics.summarize(labels, overconfident), allow_nan=False))
    assert summary["rows"] == 800
    for name, metric in {
        "accuracy": metrics.accuracy,
        "nce": metrics.normalized_cross_entropy,
        "ece": metrics.expected_calibration_error,
        "macro_f1": metrics.macro_f1,
        "brier": metrics.normalized_brier,
    }.items():
        assert summary[name] == pytest.approx(metric(labels, overconfident, log=True))
    true_loss = metrics.calibration_loss(labels, overconfident, ideal, log=True)
    assert true_loss > 0.3
    assert summary["calibration_loss"] == pytest.approx(true_loss, abs=0.02)
    assert len(summary["intervals"]) == 6
    assert all(low < summary[name] < high for name, (low, high) in summary["intervals"].items())


@pytest.mark.parametrize(
    ("labels", "row", "undefined", "note"),
    [
        ([0] * 8, np.log([0.6, 0.4]), {"nce", "brier", "calibration_loss"}, "of one class"),
        ([0] * 7 + [1], [0, -np.inf], {"nce", "calibration_loss"}, "1 row(s) rule out the true label"),
        ([0, 0, 1], np.log([0.6, 0.4]), {"calibration_loss"}, "needs 6 labelled rows"),
        ([0, 1] * 4, np.log([0.9, 0.1]), set(), "no better than the label frequencies"),
    ],
)
def test_the_summary_explains_what_is_undefined_or_useless(labels, row, undefined, note):
    summary = json.loads(json.dumps(metrics.summarize(labels, [row] * len(labels)), allow_nan=False))
    assert {name for name, value in summary.items() if value is None} == undefined
    assert not undefined & summary["intervals"].keys()
    assert note in summary["notes"][0]


def test_the_summary_ignores_invalid_cells(draw):
    logits, labels = draw(40, classes=2)
    narrow = log_softmax(logits, axis=1)
    wide = np.column_stack([narrow, np.full(40, np.nan)])
    expected, found = metrics.summarize(labels, narrow), metrics.summarize(labels, wide, ~np.isnan(wide))
    for name in expected["intervals"]:
        assert found[name] == pytest.approx(expected[name], abs=1e-4)
