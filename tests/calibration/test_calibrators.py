"""What holds for every calibrator, then what is particular to the plain fit."""

import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from calibrant.calibration import AffineCalibrator, from_dict
from calibrant.errors import CalibrantError


def test_many_labels_recover_the_true_scale_and_bias(calibrator, draw):
    logits, labels = draw(6000)
    calibrator.fit(4 * logits + [4, 0, -4], labels)
    assert calibrator.alpha_ == pytest.approx(1.5 / 4, rel=0.05)
    assert calibrator.beta_ == pytest.approx([-1.5, 0, 1.5], abs=0.1)


def test_a_useless_prompt_is_outweighed(calibrator, draw):
    calibrator.fit(*draw(1500, lift=[1.5, 0.0, -1.0]))
    assert calibrator.weights_[0] == pytest.approx(1.5, abs=0.2)
    assert calibrator.weights_[1:] == pytest.approx([0.05, 0.05], abs=0.0501)


def test_scores_worse_than_chance_never_get_a_negative_scale(calibrator, draw):
    assert 0 <= calibrator.fit(*draw(300, lift=-2.0)).alpha_ < 0.1


def test_a_class_with_no_row_keeps_a_sensible_probability(calibrator, draw):
    logits, labels = draw(45)
    calibrator.fit(logits[labels != 1], labels[labels != 1])
    assert 0.01 < calibrator.predict_proba(logits[labels == 1])[:, 1].mean() < 0.6


@pytest.mark.parametrize("censored", [-np.inf, -9999.0])
def test_censored_scores_barely_move_the_fit(calibrator, draw, censored):
    logits, labels = draw(300)
    alpha = calibrator.fit(logits, labels).alpha_
    logits[0, labels[0]] = logits[1, 0] = logits[2] = censored
    calibrator.fit(logits, labels)
    assert calibrator.alpha_ == pytest.approx(alpha, rel=0.2)
    log_probabilities = calibrator.predict_log_proba(logits)
    assert np.isfinite(log_probabilities).all()
    assert log_probabilities[0].argmin() == labels[0]


def test_a_censored_score_stays_below_a_real_one_that_is_lower_than_any_seen(calibrator, draw):
    calibrator.set_params(bias=False).fit(*draw(60))
    _, real, censored = calibrator.predict_log_proba([[0, -500, -np.inf]])[0]
    assert censored < real


def test_without_a_bias_the_number_of_options_may_change(calibrator, draw):
    calibrator.set_params(bias=False).fit(*draw(60))
    logits, _ = draw(4, classes=5)
    assert calibrator.predict_proba(logits) == pytest.approx(softmax(calibrator.alpha_ * logits, axis=1))


def test_it_follows_the_scikit_learn_protocol(calibrator, draw):
    logits, labels = draw(60)
    calibrator.fit(*draw(20, classes=4))
    copy = clone(calibrator)
    assert not hasattr(copy, "weights_")
    refitted = calibrator.fit(logits, labels).predict_proba(logits)
    assert np.array_equal(make_pipeline(copy).fit(logits, labels).predict_proba(logits), refitted)
    with pytest.raises(CalibrantError, match="no setting 'colour'"):
        calibrator.set_params(colour=1)


@pytest.mark.parametrize(
    ("logits", "labels", "valid", "message"),
    [
        ([0.1, 0.9], [0, 1], None, r"shape \(2,\)"),
        ([[0], [1]], [0, 0], None, "at least two labels"),
        ([[0, 1], [1]], [0, 1], None, "rectangular"),
        ([[0, 1], [np.nan, 0]], [0, 1], None, "nan in row 1, column 0"),
        ([[0, np.inf], [1, 0]], [0, 1], None, "inf in row 0, column 1"),
        ([[0, 1], [1, 0]], [0], None, "each of the 2 rows"),
        ([[0, 1], [1, 0]], [1, 2], None, "Row 1 has the label 2"),
        ([[0, 1], [1, 0]], [0.5, 1], None, "Row 0 has the label 0.5"),
        ([[0, 1], [1, 0]], ["dog", "cat"], None, "Row 0 has the label 'dog'"),
        ([[0, 1], [1, 0]], ["0", "1"], None, "Row 0 has the label '0'"),
        ([[0, 1], [1, 0]], [0, None], None, "Row 1 has the label None"),
        ([[0, 1], [1, 0]], [0, 1], [True, True], r"shape \(2, 2\)"),
        ([[0, 1], [1, 0]], [0, 1], [[1, 1], [0, 0]], "Row 1 has no valid option"),
        ([[0, 1], [1, 0]], [0, 1], [[1, 1], [1, 0]], "not one of its valid options"),
    ],
)
def test_bad_input_is_named(calibrator, logits, labels, valid, message):
    with pytest.raises(CalibrantError, match=message):
        calibrator.fit(logits, labels, valid)


def test_predicting_needs_a_fit_of_the_same_shape(calibrator, draw):
    with pytest.raises(CalibrantError, match="Call fit first"):
        calibrator.predict([[0, 1]])
    calibrator.fit(*draw(30))
    for shape in [(1, 4), (2, 1, 3)]:
        with pytest.raises(CalibrantError, match="fitted on 1 and 3"):
            calibrator.predict(np.zeros(shape))


@pytest.mark.parametrize(
    "damage",
    [
        {"method": "isotonic"},
        {"method": []},
        {"settings": {}},
        {"settings": {"scale": True, "bias": "yes", "priors": None}},
        {"settings": {"scale": True, "bias": True, "priors": "even"}},
        {"weights": []},
        {"weights": [-1.0]},
        {"weights": ["1"]},
        {"beta": [0.0, float("nan"), 0.0]},
        {"beta": 0.0},
        {"floor": None},
        {"extra": 1},
    ],
)
def test_damaged_state_is_refused(draw, damage):
    state = AffineCalibrator().fit(*draw(30)).to_dict()
    with pytest.raises(CalibrantError, match="fit again"):
        from_dict(state | damage)


def test_a_saved_state_keeps_its_meaning():
    state = {
        "method": "bayesian",
        "settings": {"bias": True},
        "weights": [2, 1],
        "beta": [1, -1],
        "floor": -9,
    }
    restored = from_dict(state)
    assert restored.predict_proba([[[0, 1]], [[0, 3]]])[0] == pytest.approx(softmax([1, 4]))
    assert restored.to_dict() == state


def test_importing_loads_nothing_heavy():
    code = "import sys, calibrant.metrics; print({'torch', 'sklearn', 'scipy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_plain_fit_is_logistic_regression_on_two_classes(draw):
    logits, labels = draw(200, classes=2, lift=1.0)
    peer = LogisticRegression(C=np.inf, tol=1e-12).fit(np.diff(logits), labels)
    ours = AffineCalibrator().fit(logits, labels).predict_proba(logits)
    assert ours == pytest.approx(peer.predict_proba(np.diff(logits)), abs=1e-6)


def test_the_plain_fit_follows_given_priors(draw):
    logits, labels = draw(3000, classes=2)
    fitted = AffineCalibrator(priors=np.array([0.9, 0.1])).fit(logits, labels)
    assert fitted.beta_[0] - fitted.beta_[1] == pytest.approx(np.log(9), abs=0.2)
    assert from_dict(json.loads(json.dumps(fitted.to_dict()))).priors == [0.9, 0.1]


@pytest.mark.parametrize(
    ("priors", "labels", "message"),
    [
        (None, [-1, -1], "use BayesianCalibrator"),
        ([0.5, 0.6], [0, 1], "sum to 1"),
        ([1.0], [0, 1], "Pass 2 probabilities"),
        ([0.5, 0.5], [0, 0], "Class 1 has the prior 0.5"),
    ],
)
def test_the_plain_fit_needs_labels_that_fit_its_priors(priors, labels, message):
    with pytest.raises(CalibrantError, match=message):
        AffineCalibrator(priors=priors).fit([[0, 1], [1, 0]], labels)
