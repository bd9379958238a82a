"""A PET member's training beside transformers' Trainer at its defaults: python benchmarks/training.py DATA

Both train RoBERTa-base on the same 100 prompts of 128 tokens at most, with the Trainer's schedule (3 epochs, batch 8,
5e-5) and the same loss, and are then scored in the same way. Run nothing else meanwhile.
"""

import tempfile
import time
from pathlib import Path

import common
import numpy as np
import torch
import transformers
import yelp
from safetensors.torch import save_file

from calibrant.backends import Runtime, open_backend
from calibrant.backends.scoring import Scorer
from calibrant.finetune.lessons import MemberLesson
from calibrant.finetune.settings import Training

MODEL = "FacebookAI/roberta-base"


def with_trainer(lesson, folder, tick):
    tokenizer = lesson.encoder.tokenizer
    words = [int(query.targets[0]) for query in lesson.examples[0].queries]
    rows = [{"input_ids": one.queries[0].tokens.tolist(), "label": int(one.target.argmax())} for one in lesson.examples]

    class LabelWordTrainer(transformers.Trainer):
        def compute_loss(self, model, inputs, **_):
            labels = inputs.pop("labels")
            logits = model(**inputs).logits[inputs["input_ids"] == tokenizer.mask_token_id]
            return torch.nn.functional.cross_entropy(logits[:, words], labels)

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            tick(1)

    model = transformers.AutoModelForMaskedLM.from_pretrained(MODEL)
    arguments = transformers.TrainingArguments(folder, save_strategy="no", disable_tqdm=True)
    LabelWordTrainer(model, arguments, train_dataset=rows, processing_class=tokenizer, callbacks=[Clock()]).train()
    return {name: parameter.detach() for name, parameter in model.named_parameters()}


def main():
    task, labelled, _, _, test = yelp.splits(common.parser(__doc__).parse_args().data, 100, 0, 0, 500)
    task, records = task.replace(templates=task.templates[1]), []
    with tempfile.TemporaryDirectory() as folder:
        for name, dtype in (("calibrant", "auto"), ("calibrant, float32", "float32"), ("trainer", "auto")):
            backend = open_backend(MODEL, Runtime(dtype, cache=False), max_length=128)
            lesson, ticks = MemberLesson(backend, task, labelled, Training(epochs=3, learning_rate=5e-5), (0,)), []

            def tick(_, ticks=ticks):
                ticks.append(time.perf_counter())

            weights = Path(folder, f"{len(records)}.safetensors")
            save_file(with_trainer(lesson, folder, tick) if name == "trainer" else lesson.learn(tick), weights)
            scorer = Scorer(open_backend(MODEL, Runtime(cache=False), max_length=128).tuned(weights), task)
            scores = scorer.score(test)
            accuracy = float(np.mean(scores.logits[0].argmax(1) == scores.labels))
            records.append({"engine": name, "seconds_per_step": float(np.diff(ticks).mean()), "accuracy": accuracy})
    slowest = records[-1]["seconds_per_step"]
    common.publish("training", [record | {"times_trainer": slowest / record["seconds_per_step"]} for record in records])


if __name__ == "__main__":
    main()
