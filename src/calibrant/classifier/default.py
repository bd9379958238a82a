"""The default recipe: choose slots, fit heads on their states and on an embedding, and weigh those with the words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrant.backends import Backend, Embeds, ReadsStates
from calibrant.backends.scoring import Scorer
from calibrant.classifier.calibrating import Calibrated, judged
from calibrant.data.scores import Scores
from calibrant.data.task import Task
from calibrant.errors import CalibrantError
from calibrant.heads.choosing import choose
from calibrant.heads.learning import learn
from calibrant.heads.reader import Headed, Reader
from calibrant.heads.views import Reading
from calibrant.prompts.candidates import for_slots
from calibrant.prompts.pool import asking
from calibrant.prompts.rows import Row, field_names, with_templates
from calibrant.prompts.sampling import interleaved, sample
from calibrant.prompts.template import split

MOST_TO_CHOOSE_ON = 256
MOST_UNLABELLED = 2000
MOST_UNLABELLED_ON_A_SERVER = 300  # each one is paid for
# The folds' heads share most of their rows and all of their slots, so they err together. At a worth of 1, 90%
# intervals held the accuracy in 85% of draws from seven data sets' training rows.
ROW_WORTH = 0.75


def fit_heads(
    backend: Backend,
    embedder: Embeds | None,
    task: Task,
    is_given: bool,
    names_tell: bool,
    rows: Sequence[Row],
    seed: int,
) -> tuple[Headed, Calibrated]:
    """`is_given` says that the templates are the user's own, and `names_tell` that the labels' words mean anything."""
    is_local = isinstance(backend, ReadsStates)
    if isinstance(backend, ReadsStates) and not is_given:
        backend = model = backend.for_features()
        if not model.has_words and len({row.label for row in rows} - {-1}) < 2:
            raise CalibrantError(
                f"the model {backend.name!r} is a classifier, and knows no label by its name. "
                "Label rows of two labels or more, or choose a language model."
            )
        task = task.replace(templates=for_slots(task, model.sees_ahead, model.has_words))
    elif not is_given:
        task = task.replace(templates=asking(field_names(task), task.labels.values()))
    reader = Reader(backend, embedder, task, task.templates if is_local else (), is_given or not is_local)
    reader = reader.knowing_the_labels() if names_tell else reader

    labelled = interleaved([row for row in rows if row.label >= 0], seed)
    taken = {row.fingerprint for row in labelled}  # a copy of a labelled row would bring its label into every fold
    others = list({key: row for row in rows if row.label < 0 and (key := row.fingerprint) not in taken}.values())
    rows = labelled + sample(others, MOST_UNLABELLED if is_local else MOST_UNLABELLED_ON_A_SERVER, seed)
    labels = np.array([row.label for row in rows])
    first = min(len(labelled), MOST_TO_CHOOSE_ON) or 1
    each = len(task.templates) if reader.scores_templates else 1
    with Scorer(backend, task).reporting(len(rows), rows, each) as advance:
        reading, shares = reader.read(rows[:first], lambda done: advance(each * done)), {}
        if is_local:
            shares = choose(reading.states, reading.words, labels[:first])
            reader, reading = replace(reader, slots=[reader.slots[i] for i in shares]), reading.at(list(shares))
            is_bare = all(part.is_field for part in split(reader.slots[0]))
            if is_bare and not is_given:  # a model of pairs, which embeddings only blur
                reader = replace(reader, embedder=None, name_vectors=None)
                reading = reading._replace(embedded=[], names=[])
        if rows[first:]:
            reading = Reading.joined([reading, reader.read(rows[first:], lambda done: advance(each * done))])
    if not reader.scores_templates:
        reader = replace(reader, task=with_templates(task, reader.slots))

    copies = np.unique([row.fingerprint for row in rows], return_inverse=True)[1]
    learned = learn(reading, np.array(list(shares.values())), labels, copies, list(task.labels), seed)
    scores = Scores(learned.held_out, np.ones(learned.held_out.shape[1:], bool), labels)
    probabilities = learned.calibrator.predict_proba(scores.logits)
    priors = probabilities[len(labelled) :] if len(rows) > 2 * len(labelled) else probabilities
    expected = judged(learned.calibrator, labelled, scores.rows(slice(len(labelled))), seed, ROW_WORTH)
    return Headed(reader, learned.views), Calibrated(learned.calibrator, priors.mean(0).tolist(), labelled, *expected)
