"""`--distill`: fine-tuning the embedder on a fitted classifier's probabilities for the unlabelled rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from calibrant.backends.local import LocalBackend
from calibrant.backends.scoring import Scorer
from calibrant.calibration import AffineCalibrator, Estimate
from calibrant.calibration.frequencies import label_entropy
from calibrant.classifier.calibrating import Calibrated
from calibrant.classifier.record import Tuning
from calibrant.files import Folder
from calibrant.finetune.ensemble import TEMPERATURE
from calibrant.finetune.lessons import StudentLesson
from calibrant.finetune.predictors import Student
from calibrant.finetune.settings import Training
from calibrant.finetune.workshop import Workshop
from calibrant.prompts.rows import Row, field_names
from calibrant.prompts.sampling import interleaved

MOST_ROWS = 20_000
ASIDE = 0.1
_LEARNING_RATE = 5e-5
_DRAWS = 4000


def distil(
    teacher: Scorer, taught: Calibrated, pupil: LocalBackend, rows: Sequence[Row], training: Training, seed: int
) -> tuple[Scorer, Calibrated, Tuning, Folder, str]:
    """The student, its calibration, its weights with their folder, and a note.

    The labelled rows have shaped the teacher, so the student is judged on none of them. It is calibrated, and compared
    with its teacher, on unlabelled rows that it did not see, whose labels are drawn from the teacher's probabilities.
    """
    rows = interleaved([row.only(field_names(teacher.task)) for row in rows], seed)[:MOST_ROWS]
    scores = teacher.score(rows)
    beliefs, aside = taught.calibrator.predict_log_proba(scores.logits, scores.valid), round(ASIDE * len(rows))
    teacher.backend.unload()
    training = training.model_copy(update={"student_learning_rate": training.student_learning_rate or _LEARNING_RATE})
    workshop = Workshop(pupil.cache)
    lesson = StudentLesson(pupil, rows[aside:], softmax(beliefs[aside:] / TEMPERATURE, axis=1), training, (seed,))
    file = workshop.trained(lesson, "The student")
    workshop.finish([file.name])

    student, beliefs = Student(pupil, teacher.task, file), beliefs[:aside]
    found, drawn = student.score(rows[:aside]), np.arange(_DRAWS) % aside
    beliefs = beliefs[:, : found.valid.shape[1]]
    labels = (beliefs[drawn] + np.random.default_rng(seed).gumbel(size=beliefs[drawn].shape)).argmax(1)
    calibrator = AffineCalibrator(bias=False).fit(found.logits[:, drawn], labels, found.valid[drawn])
    own = calibrator.predict_log_proba(found.logits, found.valid)
    calibrator.widen(len(teacher.task.labels))
    accuracy_lost = float(np.mean(np.exp(beliefs.max(1)) - np.exp(beliefs[np.arange(aside), own.argmax(1)])))
    nce_added = float(np.mean(beliefs[drawn, labels] - own[drawn, labels])) / (label_entropy(labels) or 1)
    expected = taught.estimate and _less(taught.estimate, accuracy_lost, max(nce_added, 0))
    note = (
        f"The student agrees with its teacher on {np.mean(own.argmax(1) == beliefs.argmax(1)):.0%} of {aside} rows "
        "that it did not see. The estimate is the teacher's, less what the student is expected to lose."
    )
    tuning = Tuning(kind="distilled", files=[file.name], weights=[1])
    return (
        student,
        replace(taught, calibrator=calibrator, estimate=expected, held_out=None),
        tuning,
        workshop.folder,
        note,
    )


def _less(estimate: Estimate, accuracy: float, nce: float) -> Estimate:
    low, high = estimate.accuracy_interval
    lowered = [max(value - accuracy, 0) for value in (estimate.accuracy, low, high)]
    estimate = replace(estimate, accuracy=lowered[0], accuracy_interval=(lowered[1], lowered[2]))
    if estimate.nce is None or estimate.nce_interval is None:
        return estimate
    low, high = estimate.nce_interval
    return replace(estimate, nce=estimate.nce + nce, nce_interval=(low + nce, high + nce))
