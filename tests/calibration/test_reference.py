"""Agreement with expected_cost, psrcal and an independent SciPy fit, and results on real GPT-2 scores."""

import json

import numpy as np
import pytest
from scipy.special import softmax

from calibrant.calibration import AffineCalibrator, BayesianCalibrator, cross_validate
from calibrant.metrics import accuracy, calibration_loss, normalized_brier, normalized_cross_entropy


@pytest.fixture(scope="module")
def oracle(reference_data):
    return json.loads((reference_data / "calibration_oracle.json").read_text())


@pytest.fixture(params=range(3))
def case(request, oracle):
    return oracle["cases"][request.param]


def assert_agrees(found, expected, tolerance):
    for name, value in expected["scipy"].items():
        if name in found:
            kind = "params" if name in ("alpha", "beta") else "metrics"
            assert found[name] == pytest.approx(value, abs=tolerance["vs_scipy"])
            assert found[name] == pytest.approx(expected["reference"][name], abs=tolerance[f"vs_reference_{kind}"])


def judged(labels, probabilities, priors=None):
    return {
        "nce": normalized_cross_entropy(labels, probabilities, priors=priors),
        "nbs": normalized_brier(labels, probabilities, priors=priors),
    }


def test_raw_metrics(oracle, case):
    raw = softmax(case["logits"], axis=1)
    assert_agrees(judged(case["labels"], raw), case["raw"], oracle["tolerance"])
    assert accuracy(case["labels"], raw) == pytest.approx(case["raw"]["accuracy"])


@pytest.mark.parametrize("name", ["affine", "temperature", "bias_only", "affine_heldout", "affine_priors"])
def test_fits(oracle, case, name):
    logits, labels, priors = np.array(case["logits"]), np.array(case["labels"]), case[name].get("priors")
    half = case["n"] // 2
    train, test = (slice(half), slice(half, None)) if name == "affine_heldout" else (slice(None),) * 2
    fitted = AffineCalibrator(name != "bias_only", name != "temperature", priors).fit(logits[train], labels[train])
    found = judged(labels[test], fitted.predict_proba(logits[test]), priors)
    assert_agrees(found | {"alpha": fitted.alpha_, "beta": fitted.beta_}, case[name], oracle["tolerance"])


def test_cross_validation(oracle, case):
    held_out = cross_validate(AffineCalibrator(), case["logits"], case["labels"], folds=case["folds"])
    assert_agrees(judged(case["labels"], np.exp(held_out)), case["affine_crossval"], oracle["tolerance"])


def test_calibration_loss(oracle, case):
    logits, labels = case["logits"], case["labels"]
    raw, calibrated = softmax(logits, axis=1), AffineCalibrator().fit(logits, labels).predict_proba(logits)
    percent = 100 * calibration_loss(labels, raw, calibrated) / normalized_cross_entropy(labels, raw)
    assert_agrees({"relative_calibration_loss_percent": percent}, case["affine"], oracle["tolerance"])


def read_scores(folder, name):
    with np.load(folder / "logits" / f"{name}.npz") as arrays:
        return arrays["logits"], arrays["labels"]


def mean_nce(calibrator, logits, labels, size):
    random = np.random.default_rng(1)
    results = []
    for train, test in (np.split(random.permutation(len(labels)), [size]) for _ in range(40)):
        held_out = calibrator.fit(logits[train], labels[train]).predict_log_proba(logits[test])
        results.append(normalized_cross_entropy(labels[test], held_out, log=True))
    return np.mean(results)


@pytest.mark.parametrize(
    ("name", "raw", "calibrated"),
    [("sst2_gpt2", 0.917, 0.495), ("sst2_gpt2_4shot", 1.073, 0.404), ("agnews_gpt2", 0.814, 0.536)],
)
def test_published_gpt2_figures(reference_data, name, raw, calibrated):
    logits, labels = read_scores(reference_data, name)
    held_out = cross_validate(AffineCalibrator(), logits, labels)
    assert normalized_cross_entropy(labels, logits, log=True) == pytest.approx(raw, abs=0.005)
    assert normalized_cross_entropy(labels, held_out, log=True) == pytest.approx(calibrated, abs=0.005)


@pytest.mark.parametrize(("name", "most"), [("sst2_gpt2", 0.6), ("sst2_gpt2_4shot", 0.5), ("agnews_gpt2", 0.65)])
def test_the_default_is_safe_with_few_labels_and_loses_nothing_with_many(reference_data, name, most):
    logits, labels = read_scores(reference_data, name)
    default = BayesianCalibrator()
    assert mean_nce(default, logits, labels, 16) <= most
    assert mean_nce(default, 10 * logits, labels, 16) <= most
    kept = (labels == 0) | (np.random.default_rng(1).random(len(labels)) < 0.15)
    assert mean_nce(default, logits[kept], labels[kept], 16) <= 0.75
    plain = mean_nce(AffineCalibrator(), logits, labels, 1000)
    assert mean_nce(default, logits, labels, 1000) == pytest.approx(plain, abs=0.005)
