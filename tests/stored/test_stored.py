"""Files of each released format version, which every later version must open and use with the same result."""

import json
from pathlib import Path

import numpy as np
import pytest
from models import NEW_TEXTS
from stub import Stub

from calibrant import load
from calibrant.recalibration import NamedCalibrator

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text())


@pytest.mark.parametrize("kind", ["heads", "prompts", "shots", "ensemble", "student", "distilled", "served"])
def test_a_classifier_of_format_1(kind):
    with Stub("chat") as stub:
        stored = load(HERE / f"{kind}-1", dtype="float32", base_url=stub.url if kind == "served" else None)
        found = stored.predict_proba(NEW_TEXTS[:2])
    np.testing.assert_allclose(found, EXPECTED[f"{kind}-1"], atol=1e-4)


def test_a_calibrator_of_format_1():
    stored = NamedCalibrator.load(HERE / "calibrator-1.json")
    assert stored.classes == ["ham", "spam"]
    np.testing.assert_allclose(stored.calibrator.predict_proba([[0.0, 2.0]]), EXPECTED["calibrator-1"])
