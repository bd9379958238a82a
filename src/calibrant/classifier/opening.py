"""From a record and its weights to the scorer that it describes, and from fitted heads to their file."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from calibrant.backends import ReadsStates, Runtime, open_backend, open_embedder
from calibrant.backends.scoring import Scorer
from calibrant.classifier.record import Heads, Record
from calibrant.classifier.tuning import open_scorer
from calibrant.errors import LocatedError
from calibrant.files import Folder, weights_name
from calibrant.heads.reader import Headed, Reader
from calibrant.heads.views import Views
from calibrant.methods import Method

_VECTORS = ("word_vectors", "name_vectors")


def scorer_of(record: Record, runtime: Runtime, weights: Folder) -> Scorer:
    is_distilled = record.tuning and record.tuning.kind == "distilled"
    if record.is_served and not runtime.base_url and not is_distilled:
        raise LocatedError(
            f"The classifier uses the served model {record.model!r}, and does not keep the server's address. "
            "Give it again with --base-url."
        )
    if runtime.base_url and not record.is_served:
        raise LocatedError(f"The classifier was fitted with the local model {record.model!r}. Leave out --base-url.")
    embedder = record.embedder and open_embedder(record.embedder[0], runtime, record.embedder[1], record.max_length)
    backend = (is_distilled and embedder) or open_backend(record.model, runtime, record.revision, record.max_length)
    if not record.heads:
        scorer = open_scorer(backend, record.task, record.shots, record.tuning, weights)
        return scorer if record.tuning else Method(record.calibration, record.seed).scorer(scorer)
    if isinstance(backend, ReadsStates) and not record.heads.scores_templates:
        backend = backend.for_features()
    arrays = load_file(weights.path / record.heads.file)
    vectors = map(arrays.get, _VECTORS)
    reader = Reader(backend, embedder, record.task, record.heads.slots, record.heads.scores_templates, *vectors)
    return Headed(reader, Views.from_arrays(arrays))


def stored(scorer: Headed) -> tuple[Heads, Folder]:
    reader = scorer.reader
    arrays = scorer.views.to_arrays() | {name: getattr(reader, name) for name in _VECTORS}
    content = save({name: np.ascontiguousarray(array) for name, array in arrays.items() if array is not None})
    folder = Folder.holding({"new": content})
    file = Path(folder.path, "new").replace(folder.path / weights_name(folder.path / "new"))
    return Heads(file=file.name, slots=list(reader.slots), scores_templates=reader.scores_templates), folder
