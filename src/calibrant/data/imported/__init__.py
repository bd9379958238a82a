"""Scores that were made elsewhere: a `.npz` file, a table, or a sample log of lm-evaluation-harness."""

from pathlib import Path
from typing import Literal

from calibrant.data.imported.arrays import read_arrays
from calibrant.data.imported.harness import is_harness_log, read_harness_log
from calibrant.data.imported.table import scores_in
from calibrant.data.reading import read_table
from calibrant.data.scores import NamedScores
from calibrant.errors import CalibrantError, located
from calibrant.files import with_sheet


def read_scores(
    path: Path, label: str | None = None, kind: Literal["logits", "probabilities"] | None = None
) -> NamedScores:
    with located(path):
        file, _ = with_sheet(path)
        if not file.is_file():
            raise CalibrantError("does not exist. Give the path of a scores file.")
        if file.suffix.lower() == ".npz":
            return read_arrays(path, kind)
        if is_harness_log(file):
            return read_harness_log(path)
        return scores_in(read_table(path), label, kind)
