import json
from typing import get_args

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from calibrant import defaults
from calibrant.calibration import DividingCalibrator, PriorMatchingCalibrator, from_dict, named
from calibrant.metrics import normalized_cross_entropy

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(3, size=3000)
LOGITS = RANDOM.normal(size=(3000, 3)) + 1.5 * np.eye(3)[LABELS] + [2, 0, -1]
NONE = np.full(3000, -1)


def test_each_label_free_rule():
    p = softmax(LOGITS, 1)
    np.testing.assert_allclose(named("raw").fit(LOGITS, NONE).predict_proba(LOGITS), p)
    batch = named("batch").fit(LOGITS, NONE).predict_proba(LOGITS)
    np.testing.assert_allclose(batch, softmax(LOGITS - LOGITS.mean(0), 1))
    divided = DividingCalibrator().fit(LOGITS[:3], NONE[:3]).predict_proba(LOGITS)
    np.testing.assert_allclose(divided, softmax(np.log(p / p[:3].mean(0)), 1))
    matched = PriorMatchingCalibrator([0.2, 0.3, 0.5]).fit(LOGITS, NONE).predict_proba(LOGITS)
    np.testing.assert_allclose(matched.mean(0), [0.2, 0.3, 0.5], atol=1e-6)


def test_vector_scaling_finds_a_scale_for_each_label():
    scores = log_softmax(2 * RANDOM.normal(size=(8000, 3)), 1)
    labels = (scores * [0.5, 1, 2] + RANDOM.gumbel(size=scores.shape)).argmax(1)
    vector, affine = (named(method).fit(scores, labels) for method in ("vector", "affine"))
    assert vector.scales_ * vector.alpha_ == pytest.approx([0.5, 1, 2], rel=0.1)
    vector, affine = (normalized_cross_entropy(labels, fit.predict_proba(scores)) for fit in (vector, affine))
    assert vector < affine - 0.02


@pytest.mark.parametrize("method", get_args(defaults.Calibrator))
def test_every_calibrator_honours_valid_and_is_restored_exactly(method):
    valid = np.ones((200, 3), bool)
    valid[LABELS[:200] == 0, 2] = False
    logits = np.array([LOGITS[:200], LOGITS[:200] / 2])
    fitted, other = (named(method).fit(np.where(valid, logits, junk), LABELS[:200], valid) for junk in (-np.inf, 99))
    probabilities = fitted.predict_proba(logits, valid)
    assert (probabilities[~valid] == 0).all() and (probabilities[valid] > 0).all()
    np.testing.assert_allclose(other.predict_proba(logits, valid), probabilities)
    restored = from_dict(json.loads(json.dumps(fitted.to_dict())))
    np.testing.assert_array_equal(restored.predict_proba(logits, valid), probabilities)
