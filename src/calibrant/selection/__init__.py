"""Choosing among prompts, and finding words for labels. Models are reached only through the backends' protocols."""
