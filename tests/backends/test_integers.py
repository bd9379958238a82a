"""Features in 8-bit integers, held to float32 on real models."""

import numpy as np
import pytest
import torch
from models import LABELS, MINILM, NEW_TEXTS, ROBERTA, TEXTS

from calibrant import PromptClassifier, load
from calibrant.backends import Runtime, open_backend, open_embedder
from calibrant.backends.fast import integers
from calibrant.backends.hardware import gains_by_int8

pytestmark = pytest.mark.skipif(not gains_by_int8(torch.device("cpu")), reason="this CPU does not use integers")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_large_feature_or_position_leaves_the_others_their_precision(dtype):
    torch.manual_seed(0)
    states, matrix, bias = torch.randn(9, 256), torch.randn(64, 256), torch.randn(64)
    states[:, 7], matrix[:, 7], states[0], states[1] = 60, 0, 1000 * states[0], 0
    found = integers.IntegerMatrix(matrix.to(dtype)).times(integers.rounded(states.to(dtype)), bias.to(dtype))
    expected = states @ matrix.T + bias
    assert ((found - expected).norm(dim=1) / expected.norm(dim=1)).max() < 0.06


def test_probabilities_stay_close_and_do_not_depend_on_other_rows(tmp_path):
    fitted = PromptClassifier(ROBERTA, embedder=MINILM, device="cpu", cache=False).fit(TEXTS, LABELS)
    fitted.save(tmp_path)
    found = fitted.predict_proba(NEW_TEXTS)
    assert 0 < abs(found - load(tmp_path, dtype="float32").predict_proba(NEW_TEXTS)).mean() < 0.01
    np.testing.assert_allclose(load(tmp_path, device="cpu").predict_proba(NEW_TEXTS[5:6])[0], found[5], atol=0.01)


def test_scores_and_a_chosen_precision_never_take_integers():
    assert open_embedder(MINILM, Runtime(device="cpu")).runtime.int8
    assert not open_embedder(MINILM, Runtime("bfloat16", "cpu")).runtime.int8
    assert not open_backend(ROBERTA, Runtime(device="cpu")).runtime.int8
    scoring = PromptClassifier(ROBERTA, {"templates": "{text} So: {answer}"}, device="cpu").fit(TEXTS, LABELS)
    assert not scoring._predictor.backend.runtime.int8
