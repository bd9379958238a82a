"""Time lm-evaluation-harness on the jobs of a JSON file, and write each job's seconds and scores beside it."""

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from protocol import serve
from transformers import AutoModelForSeq2SeqLM


def start(model, dtype):
    # "default" is what a user gets who sets nothing: the checkpoint's own precision, one request at a time.
    options = {} if dtype == "default" else {"dtype": dtype, "batch_size": 8}
    harness = HFLM(model, device="cpu", **options)
    if harness.backend == "seq2seq":  # the harness ties the head to the embeddings, and so loses Flan-T5's own
        harness.model.lm_head = AutoModelForSeq2SeqLM.from_pretrained(model, dtype=harness.model.dtype).lm_head

    def score(rows):
        requests = [
            Instance("loglikelihood", {}, (context, answer), 0) for context, answers in rows for answer in answers
        ]
        return [value for value, _ in harness.loglikelihood(requests, disable_tqdm=True)]

    return score


if __name__ == "__main__":
    serve(start)
