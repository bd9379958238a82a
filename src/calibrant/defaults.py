"""Defaults and choices that the command line shows in its help, kept apart so that showing them imports nothing."""

from typing import Literal

MODEL = "FacebookAI/roberta-large"
EMBEDDER = "sentence-transformers/all-mpnet-base-v2"
PAIR_MODEL = "FacebookAI/roberta-large-mnli"
CHOICE_MODEL = PARAPHRASER = "HuggingFaceTB/SmolLM2-360M-Instruct"
MULTILINGUAL = ("FacebookAI/xlm-roberta-base", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
CANDIDATES = 24
TOP = 4

Method = Literal["frozen", "pet", "ipet"]
Criterion = Literal["similarity", "mutual-information", "global-entropy", "agreement", "accuracy", "nce", "random"]
# Calibrators need only scores. The other methods of calibration need the model too.
Calibrator = Literal["bayesian", "affine", "temperature", "vector", "batch", "prior-matching", "raw"]
Calibration = Literal[
    Calibrator, "contextual", "domain-context", "pride", "cyclic", "vote", "reasoning", "multiple-evidence"
]
