"""Defaults and choices that the command line shows in its help, kept apart so that showing them imports nothing."""

from typing import Literal

MODEL = "FacebookAI/roberta-large"
PARAPHRASER = "HuggingFaceTB/SmolLM2-360M-Instruct"
CANDIDATES = 24
TOP = 4

Method = Literal["frozen", "pet", "ipet"]
Criterion = Literal["similarity", "mutual-information", "global-entropy", "agreement", "accuracy", "nce", "random"]
