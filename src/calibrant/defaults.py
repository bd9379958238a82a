"""Defaults that the command line shows in its help, kept apart so that showing them imports nothing."""

MODEL = "FacebookAI/roberta-large"
