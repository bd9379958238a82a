"""One fit of SetFit, in an environment that has it: python setfit_fit.py JOB.json OUT.npz

The settings are those of SetFit's paper: 20 rounds of pairs, batches of 16, one epoch at 2e-5, and 256 tokens.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

job = json.loads(Path(sys.argv[1]).read_text())
started = time.perf_counter()
model = SetFitModel.from_pretrained(job["model"])
model.model_body.max_seq_length = 256
with tempfile.TemporaryDirectory() as folder:
    settings = {"num_iterations": 20, "max_steps": job["most_steps"], "show_progress_bar": False}
    arguments = TrainingArguments(folder, save_strategy="no", report_to="none", **settings)
    trainer = Trainer(model, arguments, train_dataset=Dataset.from_dict(job["train"]))
    if job["bfloat16"]:
        body = model.model_body[0].auto_model
        body.forward = torch.autocast("cpu", torch.bfloat16)(body.forward)
    trainer.train()
fitted = time.perf_counter()
test = model.predict_proba(job["test"], as_numpy=True)
seconds = {"fit_seconds": fitted - started, "predict_seconds": time.perf_counter() - fitted}
further = model.predict_proba(job["further"], as_numpy=True)
logs = {"test": np.log(test).astype(np.float16), "further": np.log(further).astype(np.float16)}
np.savez_compressed(sys.argv[2], bfloat16=job["bfloat16"], **logs, **seconds)
