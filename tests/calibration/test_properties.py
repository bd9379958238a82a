import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax
from sklearn import metrics as peer

from calibrant import metrics
from calibrant.calibration import AffineCalibrator, BayesianCalibrator, estimate, from_dict

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
calibrators = st.builds(AffineCalibrator, st.booleans(), st.booleans()) | st.builds(BayesianCalibrator, st.booleans())
seeds = st.integers(0, 2**16)


@st.composite
def awkward_problems(draw):
    """Ragged rows, ties, huge and censored scores, absent classes and unlabelled rows."""
    prompts, rows, columns = draw(st.tuples(st.integers(1, 3), st.integers(1, 12), st.integers(2, 5)))
    cells = st.floats(-1000, 1000) | st.sampled_from([0.0, -np.inf, -9999.0])
    logits = draw(arrays(float, (prompts, rows, columns), elements=cells))
    labels = draw(arrays(int, rows, elements=st.integers(-1, columns - 1)))
    labels[0] = max(labels[0], 0)
    valid = ~draw(arrays(bool, (rows, columns)))
    valid[np.arange(rows), labels] = True
    return logits, labels, valid


def ordinary_problem(seed):
    random = np.random.default_rng(seed)
    columns = random.integers(2, 6)
    labels = np.append(np.arange(columns), random.integers(columns, size=30))
    return np.eye(columns)[labels] + random.normal(size=(len(labels), columns)), labels, random


@seeded
@given(calibrators, awkward_problems())
def test_any_fit_gives_distributions_and_survives_json(calibrator, problem):
    logits, _, valid = problem
    log_probabilities = calibrator.fit(*problem).predict_log_proba(logits, valid)
    assert np.array_equal(np.isfinite(log_probabilities), valid)
    assert np.exp(log_probabilities).sum(axis=1) == pytest.approx(1)
    assert np.array_equal(calibrator.predict(logits, valid), np.exp(log_probabilities).argmax(axis=1))
    restored = from_dict(json.loads(json.dumps(calibrator.to_dict(), allow_nan=False)))
    assert restored.get_params() == calibrator.get_params()
    assert np.array_equal(restored.predict_log_proba(logits, valid), log_probabilities)


@seeded
@given(calibrators, awkward_problems(), st.floats())
def test_invalid_cells_have_no_effect_and_inputs_are_not_changed(calibrator, problem, junk):
    logits, labels, valid = problem
    before = logits.copy()
    expected = calibrator.fit(*problem).to_dict()
    assert np.array_equal(logits, before)
    assert calibrator.fit(np.where(valid, logits, junk), labels, valid).to_dict() == expected


@seeded
@given(awkward_problems())
def test_an_estimate_lies_within_its_finite_intervals(problem):
    result = estimate(BayesianCalibrator(), *problem)
    assert (result is None) == (np.sum(problem[1] >= 0) < 6)
    if result:
        assert 0 <= result.accuracy_interval[0] <= result.accuracy <= result.accuracy_interval[1] <= 1
    if result and result.nce is not None:
        assert 0 <= result.nce_interval[0] <= result.nce <= result.nce_interval[1] < np.inf


@seeded
@given(calibrators, seeds)
def test_row_order_column_order_and_row_constants_do_not_matter(calibrator, seed):
    logits, labels, random = ordinary_problem(seed)
    expected = calibrator.fit(logits, labels).predict_proba(logits)
    rows, columns = (random.permutation(size) for size in logits.shape)
    moved = logits[rows][:, columns] + random.normal(0, 50, (len(rows), 1))
    found = calibrator.fit(moved, columns.argsort()[labels[rows]]).predict_proba(moved)
    assert found == pytest.approx(expected[rows][:, columns], abs=1e-4)


@seeded
@given(seeds)
def test_the_plain_fit_is_never_worse_on_its_own_rows_than_the_scores_or_the_priors(seed):
    logits, labels, _ = ordinary_problem(seed)
    raw = metrics.normalized_cross_entropy(labels, softmax(logits, axis=1))
    fitted = AffineCalibrator().fit(logits, labels).predict_proba(logits)
    assert metrics.normalized_cross_entropy(labels, fitted) <= min(raw, 1) + 1e-9


@seeded
@given(seeds)
def test_metrics_agree_with_scikit_learn_under_any_priors(seed):
    logits, labels, random = ordinary_problem(seed)
    table = softmax(logits, axis=1)
    priors = random.dirichlet(np.ones(table.shape[1]))
    weights = (priors / np.bincount(labels))[labels]
    predicted = table.argmax(axis=1)
    for metric, expected in {
        metrics.accuracy: peer.accuracy_score(labels, predicted, sample_weight=weights),
        metrics.macro_f1: peer.f1_score(labels, predicted, average="macro", sample_weight=weights),
        metrics.cross_entropy: peer.log_loss(labels, table, sample_weight=weights),
    }.items():
        assert metric(labels, table, priors=priors) == pytest.approx(expected)
        assert metric(labels, np.log(table), log=True, priors=priors) == pytest.approx(expected)
