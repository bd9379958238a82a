"""Scoring with a model behind an OpenAI-compatible server. Nothing here imports torch."""
