from pathlib import Path

import numpy as np
import pytest

from calibrant.calibration import AffineCalibrator, BayesianCalibrator


@pytest.fixture(scope="session")
def reference_data():
    folder = Path(__file__).resolve().parents[3] / "shared" / "data"
    if not (folder / "calibration_oracle.json").exists():
        pytest.skip("the reference scores are not beside the checkout")
    return folder


@pytest.fixture(params=[AffineCalibrator, BayesianCalibrator])
def calibrator(request):
    return request.param()


@pytest.fixture
def draw():
    """Unit normal noise, plus a lift on the true label. The ideal alpha is the lift; several make prompts."""
    random = np.random.default_rng(0)

    def scores_and_labels(rows, classes=3, lift=1.5, priors=None):
        labels = random.choice(classes, rows, p=priors) if priors else np.arange(rows) % classes
        signal = np.multiply.outer(lift, np.eye(classes)[labels])
        return signal + random.normal(size=signal.shape), labels

    return scores_and_labels
