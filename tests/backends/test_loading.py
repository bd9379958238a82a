import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from scoring import scores

from calibrant import CalibrantError
from calibrant.backends import Runtime, open_backend
from calibrant.backends.hardware import pick_device, pick_dtype


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny("phi"), tmp_path / "model")


@pytest.mark.parametrize("fast", [True, False])
def test_a_float16_checkpoint_is_never_run_in_float16(folder, fast):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    with torch.no_grad():  # attention scores beyond float16's range, as in Phi
        for projection in (model.model.layers[1].self_attn.q_proj, model.model.layers[1].self_attn.k_proj):
            projection.weight *= 1000
    model.half().save_pretrained(folder)
    opened = open_backend(folder, Runtime(device="cpu", fast=fast))
    assert opened.dtype in (torch.float32, torch.bfloat16)
    assert np.isfinite(scores(opened, ["Fine."])).all()


def test_nan_never_reaches_a_result(folder):
    weights = load_file(folder / "model.safetensors")
    weights["lm_head.weight"][5] = torch.nan
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(CalibrantError, match="not numbers"):
        scores(open_backend(folder, Runtime()), ["Fine."])


def test_a_model_without_its_trained_head_is_refused(tiny, tmp_path):
    folder = shutil.copytree(tiny("roberta"), tmp_path / "model")
    transformers.AutoModel.from_pretrained(tiny("roberta")).save_pretrained(folder)
    with pytest.raises(CalibrantError, match="lacks the weights 'lm_head"):
        scores(open_backend(folder, Runtime()), ["Fine."])


def test_no_code_in_a_model_folder_is_run(folder, tmp_path):
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (folder / "config.json").write_text(
        json.dumps({"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}})
    )
    with pytest.raises(CalibrantError, match="cannot be loaded"):
        open_backend(folder, Runtime())
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("damage", ["cut", "missing"])
def test_a_damaged_model_folder_is_named(folder, name, damage):
    path = folder / name
    path.unlink() if damage == "missing" else path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(CalibrantError, match=str(folder)):
        scores(open_backend(folder, Runtime()), ["Fine."])


def test_a_folder_that_does_not_exist_is_named(tmp_path):
    with pytest.raises(CalibrantError, match="cannot be loaded"):
        open_backend(str(tmp_path / "nothing"), Runtime())


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_a_gpu_is_picked_when_present(monkeypatch, kind):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device(kind))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
    assert pick_device("auto").type == kind
    assert pick_device("cpu").type == "cpu"


def test_unknown_devices_and_precisions_are_refused():
    with pytest.raises(CalibrantError, match=r"no device 'cuda:99'.*Choose from auto, cpu"):
        pick_device("cuda:99")
    with pytest.raises(CalibrantError, match="'float16' is not offered"):
        pick_dtype("float16", torch.device("cpu"))
