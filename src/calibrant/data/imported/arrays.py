"""Reading a `.npz` scores file, of which only `logits` is required."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from calibrant.data.imported.values import as_logits
from calibrant.data.labels import encode_labels
from calibrant.data.scores import NamedScores, Scores
from calibrant.errors import CalibrantError, listed


def read_arrays(path: Path, kind: str | None) -> NamedScores:
    try:
        with np.load(path, allow_pickle=False) as file:
            if "logits" not in file:
                raise CalibrantError(f"has the arrays {listed(file)}, but none named logits. Rename the scores.")
            arrays = {name: file[name] for name in ("logits", "labels", "classes", "valid", "own_text") if name in file}
        logits = arrays["logits"].astype(float)
    except CalibrantError:
        raise
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise CalibrantError(
            f"cannot be read ({error}). Save arrays of numbers and strings with numpy.savez."
        ) from error
    if logits.ndim not in (2, 3):
        raise CalibrantError(f"logits has shape {logits.shape}. Save rows x labels, or prompts x rows x labels.")
    rows, columns = logits.shape[-2:]
    for name, shape in {"labels": (rows,), "classes": (columns,), "valid": (rows, columns)}.items():
        if name in arrays and arrays[name].shape != shape:
            raise CalibrantError(
                f"{name} has shape {arrays[name].shape}, but logits needs {shape}. Save them together."
            )
    classes = [str(name) for name in arrays.get("classes", np.arange(columns)).tolist()]
    labels = arrays.get("labels", np.full(rows, -1))
    if labels.dtype.kind in "US":
        labels = encode_labels(labels.astype(str), classes)
    valid = arrays.get("valid", np.ones((rows, columns))).astype(bool)
    logits = as_logits(logits.reshape(-1, rows, columns) if rows else logits[None], valid, kind)
    return NamedScores(Scores(logits, valid, labels), classes, own_text=bool(arrays.get("own_text", False)))
