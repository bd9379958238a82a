"""Scores of real models against independent implementations, in float32."""

import numpy as np
import pytest
import torch
import transformers
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from models import FLAN, ROBERTA, SMOL, TEXTS
from scoring import scores

from calibrant.prompts.rows import Row

WORDS = ["good", "very good", "very bad", "1", "质量"]
SHOTS = [Row({"text": "Lovely."}, label=0), Row({"text": "Awful,\ntruly."}, label=2)]
PREFIX = "Lovely. \nVerdict: good\n\nAwful,\ntruly. \nVerdict: very bad\n\n"


def harness_scores(harness, contexts, answers):
    requests = [Instance("loglikelihood", {}, (context, answer), 0) for context in contexts for answer in answers]
    return np.reshape([value for value, _ in harness.loglikelihood(requests, disable_tqdm=True)], (len(contexts), -1))


@pytest.mark.parametrize("name", [SMOL, FLAN])
def test_equal_to_lm_evaluation_harness(backend, name):
    harness = HFLM(name, device="cpu", dtype="float32", batch_size=8)
    if name == FLAN:  # the harness ties the head to the embeddings, which throws away Flan-T5's trained head
        harness.model.lm_head = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).lm_head
    words = WORDS if name == SMOL else WORDS[:-1]
    task = {"labels": words, "templates": ["{text} \nVerdict: {answer}"]}
    for shots, prefix in [((), ""), (SHOTS, PREFIX)]:
        contexts = [f"{prefix}{text} \nVerdict:" for text in TEXTS[:3]]
        expected = harness_scores(harness, contexts, [f" {word}" for word in words])
        for fast in (True, False):
            np.testing.assert_allclose(scores(backend(name, fast), TEXTS[:3], shots, **task)[0], expected, atol=1e-3)
    if name == SMOL:
        chats = [harness.apply_chat_template([{"role": "user", "content": f"{t} \nVerdict:"}]) for t in TEXTS[:2]]
        found = scores(backend(name), TEXTS[:2], chat=True, **task)[0]
        np.testing.assert_allclose(found, harness_scores(harness, chats, words), atol=1e-3)


@pytest.mark.parametrize("template", ["{text} It is about {answer}.", "It was {answer}. {text}"])
def test_equal_to_the_fill_mask_pipeline(backend, template):
    words = ["society", "money"]
    pipeline = transformers.pipeline("fill-mask", ROBERTA, device="cpu", dtype=torch.float32)
    expected = [
        [
            np.log(pipeline(template.format(text=text, answer="<mask>"), targets=f" {word}")[0]["score"])
            for word in words
        ]
        for text in TEXTS[:3]
    ]
    for fast in (True, False):
        found = scores(backend(ROBERTA, fast), TEXTS[:3], labels=words, templates=[template])[0]
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_masked_answer_of_several_tokens_gets_their_mean(backend):
    tokenizer = transformers.AutoTokenizer.from_pretrained(ROBERTA)
    model = transformers.AutoModelForMaskedLM.from_pretrained(ROBERTA)
    inputs = tokenizer("Tasty. It was<mask><mask>.", return_tensors="pt")
    with torch.no_grad():
        filled = model(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id].log_softmax(-1)
    expected = filled[[0, 1], tokenizer.encode(" very good", add_special_tokens=False)].mean().item()
    assert scores(backend(ROBERTA), ["Tasty."], labels=["very good", "bad"])[0, 0, 0] == pytest.approx(
        expected, abs=1e-3
    )
