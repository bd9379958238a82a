"""Fine-tuned classifiers: making one with PET, and opening one. torch is imported only for these."""

from collections.abc import Sequence

from calibrant.backends import Backend, needing
from calibrant.backends.scoring import Scorer
from calibrant.classifier.record import Tuning
from calibrant.data.task import Task
from calibrant.errors import CalibrantError
from calibrant.files import Folder
from calibrant.finetune.settings import FEWEST_TO_DISTIL, Training
from calibrant.prompts.rows import Row, field_names, with_templates


def tune(
    backend: Backend, task: Task, rows: Sequence[Row], training: Training, generations: int, seed: int, notes: list[str]
) -> tuple[Task, Tuning, Folder]:
    """The task, less an ensemble's collapsed templates, then the weights and their folder. Adds to `notes`."""
    from calibrant.backends.local import LocalBackend
    from calibrant.finetune.pet import Pet
    from calibrant.finetune.workshop import Workshop

    local = needing(LocalBackend, backend, "Fine-tuning")
    rows = [row.only(field_names(task)) for row in rows]  # as the student will be given them
    labelled, unlabelled = [row for row in rows if row.label >= 0], [row for row in rows if row.label < 0]
    if not unlabelled and (generations > 1 or training.mlm_weight):
        raise CalibrantError(
            f"{'ipet' if generations > 1 else 'mlm_weight'} learns from unlabelled rows, and there are none. "
            "Give some with --unlabeled."
        )
    workshop = Workshop(local.cache)
    pet = Pet(local, task, labelled, unlabelled, training, seed, workshop)
    members = pet.members(generations)
    sound = members.weights.nonzero()[0]
    notes += [
        f"The model for {template!r} collapsed in training, and was left out."
        for index, template in enumerate(task.templates)
        if index not in sound
    ]
    if pet.distils:
        tuning = Tuning(kind="student", files=[pet.student(members.unlabelled, members.weights).name], weights=[1])
    else:
        files = [members.files[index].name for index in sound]
        task = with_templates(task, [task.templates[index] for index in sound])
        tuning = Tuning(kind="ensemble", files=files, weights=members.weights[sound].tolist())
        if unlabelled:
            notes.append(f"Distilling needs {FEWEST_TO_DISTIL} unlabelled rows, so the ensemble is the classifier.")
    workshop.finish(tuning.files)
    return task, tuning, workshop.folder


def open_scorer(backend: Backend, task: Task, shots: Sequence[Row], tuning: Tuning | None, weights: Folder) -> Scorer:
    if not tuning:
        return Scorer(backend, task, shots)
    from calibrant.backends.local import LocalBackend
    from calibrant.finetune.predictors import Ensemble, Student

    local, files = needing(LocalBackend, backend, "Fine-tuning"), [weights.path / name for name in tuning.files]
    return Ensemble(local, task, files, tuning.weights) if tuning.kind == "ensemble" else Student(local, task, files[0])
