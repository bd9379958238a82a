import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from models import LABELS, NEW_TEXTS, TEXTS
from sklearn.base import clone

from calibrant import CalibrantError, PromptClassifier, load


@pytest.fixture
def saved(tiny, tmp_path):
    classifier = PromptClassifier(tiny("llama"), shots=2, max_length=80, dtype="float32").fit(TEXTS, LABELS)
    classifier.save(tmp_path / "saved")
    return classifier, tmp_path / "saved"


def test_it_loads_in_a_new_process_and_agrees(saved):
    classifier, folder = saved
    code = (
        f"import calibrant; loaded = calibrant.load({str(folder)!r}, dtype='float32', device='cpu', cache=False)\n"
        f"print(loaded.predict_proba({NEW_TEXTS[:5]!r}).tolist())"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    np.testing.assert_allclose(json.loads(printed), classifier.predict_proba(NEW_TEXTS[:5]), atol=1e-5)


def test_the_device_is_not_saved(saved):
    classifier, folder = saved
    classifier.set_params(device="cuda").save(folder)
    assert "cuda" not in (folder / "classifier.json").read_text()
    assert len(load(folder).predict(NEW_TEXTS)) == 40


def test_a_loaded_classifier_can_be_cloned_and_fitted_again(saved):
    classifier, folder = saved
    assert clone(load(folder, dtype="float32")).fit(TEXTS, LABELS).record_ == classifier.record_


def test_a_second_fit_into_the_folder_replaces_the_classifier_and_nothing_else(saved):
    classifier, folder = saved
    (folder / "notes.txt").write_text("mine")
    classifier.set_params(shots=0).fit(TEXTS[:4], ["good", "bad"] * 2).save(folder)
    assert load(folder).classes_.tolist() == ["bad", "good"]
    assert sorted(path.name for path in folder.iterdir()) == ["classifier.json", "notes.txt"]


def test_another_programs_file_is_not_replaced(saved, tmp_path):
    (tmp_path / "classifier.json").write_text("{}")
    with pytest.raises(CalibrantError, match="was not written by Calibrant"):
        saved[0].save(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "format version 99.*Upgrade"),
        ({"classes": ["a"]}, "damaged.*differ in number"),
        ({"calibrator": {}}, "damaged"),
        ({"task": 3}, r"damaged \(task"),
        (None, "damaged"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(saved, change, message):
    path = saved[1] / "classifier.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change) if change else path.read_text()[:100])
    with pytest.raises(CalibrantError, match=f"saved: .*{message}"):
        load(saved[1])


def test_a_local_model_that_has_changed_is_noticed(tiny, tmp_path):
    model = shutil.copytree(tiny("llama"), tmp_path / "model")
    PromptClassifier(model).fit(TEXTS, LABELS).save(tmp_path / "saved")
    shutil.copytree(tiny("qwen3"), model, dirs_exist_ok=True)
    with pytest.raises(CalibrantError, match="have changed since"):
        load(tmp_path / "saved").predict(TEXTS)
