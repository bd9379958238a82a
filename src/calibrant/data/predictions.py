"""Adding predictions to the table that they were made for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from calibrant.progress import log


def with_predictions(
    table: pl.DataFrame,
    probabilities: np.ndarray,
    classes: Sequence[Any],
    more: Sequence[pl.Series] = (),
    report: bool = True,
) -> pl.DataFrame:
    """The table's own columns, then `prediction`, `confidence` `p_<label>` and `more`. None of its own is lost."""
    added = [
        pl.Series("prediction", classes, strict=False).gather(probabilities.argmax(axis=1)),
        pl.Series("confidence", probabilities.max(axis=1)),
        *(pl.Series(f"p_{name}", column) for name, column in zip(classes, probabilities.T, strict=True)),
        *more,
    ]
    ours = {column.name.casefold() for column in added}
    for name in [name for name in table.columns if name.casefold() in ours]:
        renamed = f"input_{name}"
        while renamed.casefold() in map(str.casefold, table.columns):
            renamed = f"input_{renamed}"
        table = table.rename({name: renamed})
        if report:
            log.warning("The input's column %r is kept as %r.", name, renamed)
    return table.hstack(added)
