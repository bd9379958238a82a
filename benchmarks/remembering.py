"""Makes many fits on the same rows cheap: each model is opened once, and each row is read once, at all the slots.

A slot's state depends neither on the other slots nor on the other rows, so the results are those of a plain fit.
"""

from functools import cache

import numpy as np
import polars as pl

from calibrant.backends import Runtime
from calibrant.backends.local import LocalBackend
from calibrant.classifier import estimator
from calibrant.classifier.models import default_models
from calibrant.data.task import Task
from calibrant.heads.reader import Reader
from calibrant.prompts.candidates import for_slots
from calibrant.prompts.examples import read_examples

_known = {}
_states, _embed = LocalBackend.states, LocalBackend.embed


def _remembered_states(backend, prompts, chat, advance):
    keys = [[(backend.name, prompt.before, prompt.after) for prompt in own] for own in prompts]
    if new := [index for index, own in enumerate(keys) if not all(key in _known for key in own)]:
        found = _states(backend, [prompts[index] for index in new], chat, advance).transpose(2, 0, 1, 3)
        for index, own in zip(new, found, strict=True):
            _known.update(zip(keys[index], own, strict=True))
    return np.array([[_known[key] for key in own] for own in keys]).transpose(1, 2, 0, 3)


def _remembered_embed(backend, prompts, advance):
    model = (backend.name, backend.checkpoint.changes)
    if new := [prompt for prompt in prompts if (model, prompt) not in _known]:
        _known.update(zip([(model, prompt) for prompt in new], _embed(backend, new, advance), strict=True))
    return np.array([_known[model, prompt] for prompt in prompts])


def start():
    LocalBackend.states, LocalBackend.embed = _remembered_states, _remembered_embed
    LocalBackend.for_features = cache(LocalBackend.for_features)
    estimator.open_backend, estimator.open_embedder = cache(estimator.open_backend), cache(estimator.open_embedder)


def read(draw):
    """Forget the earlier rows, and read a draw's unlabelled and test rows. They have one text each."""
    _known.clear()
    examples = read_examples(Task(), pl.concat([draw.unlabelled, draw.test]), sees_ahead=True)
    backend = estimator.open_backend(default_models(examples.rows)[0], Runtime(), max_length=None).for_features()
    task = examples.task.replace(templates=for_slots(examples.task, sees_ahead=True, has_words=True))
    Reader(backend, None, task, task.templates, scores_templates=False).read(examples.rows, lambda _: None)
