"""Finding the scores in a table: one column for each label, or a single one for the second of two labels."""

import re

import numpy as np
import polars as pl

from calibrant.data.columns import column
from calibrant.data.imported.values import as_logits
from calibrant.data.labels import encode_labels, find_classes, label_key
from calibrant.data.names import LABEL_NAMES, plain_name
from calibrant.data.scores import NamedScores, Scores
from calibrant.errors import CalibrantError, listed

_SCORE_NAME = re.compile(r"(?:(p|probs?|proba|probability)|logits?|log_?probs?|scores?)(?:[_ .:-]+(.+)|(\d*))", re.I)
_LABEL_NAMES = {"y", "ytrue", "true", "truth", "gold"}.union(*LABEL_NAMES)


def scores_in(table: pl.DataFrame, label: str | None, kind: str | None) -> NamedScores:
    named = [name for name in table.columns if plain_name(name) in _LABEL_NAMES]
    if not label and len(named) > 1:
        raise CalibrantError(f"the label column could be any of {listed(named)}. Choose with --label.")
    label = column(table, label).name if label else next(iter(named), None)
    values = table[label].to_list() if label else [None] * table.height
    others = [name for name in table.columns if name != label]
    found = {name: match for name in others if (match := _SCORE_NAME.fullmatch(name.strip()))}
    if found:
        names, classes = list(found), [match[2] or match[3] for match in found.values()]
        kind = kind or ("probabilities" if all(match[1] for match in found.values()) else None)
    else:
        names = classes = [name for name in others if plain_name(name) not in ("", "id", "idx", "index", "text")]
    if not names:
        raise CalibrantError(f"no column holds scores among {listed(table.columns)}. Name them p_LABEL or logit_LABEL.")
    columns = [_numbers(table[name]) for name in names]
    numbers = np.column_stack([cells.to_numpy() for cells in columns])
    valid = np.column_stack([cells.is_not_null().to_numpy() for cells in columns])  # empty: the row lacks that option
    if len(names) == 1:
        numbers, classes, kind = _both_classes(numbers[:, 0], classes[0], values, kind)
        valid = np.ones(numbers.shape, bool)
    if len(set(map(label_key, classes))) < len(classes):
        raise CalibrantError(f"the columns {listed(names)} score a label twice. Keep either logits or probabilities.")
    # Labels may also count the columns from 0, where those are named by words.
    by_name = set(map(label_key, values)) & set(map(label_key, classes))
    counted = not by_name and all(key is None or key.isdecimal() for key in map(label_key, values))
    labels = encode_labels(values, range(len(classes)) if counted else classes)
    return NamedScores(
        Scores(as_logits(numbers[None], valid, kind), valid, labels), classes, own_text=False, table=table
    )


def _numbers(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64)
    if cells.dtype != pl.String:
        raise CalibrantError(
            f"the column {cells.name!r} does not hold numbers. Name the scores p_LABEL or logit_LABEL."
        )
    text = cells.str.strip_chars().replace("", None)
    numbers = (
        text.str.replace(",", ".", literal=True).str.replace("−", "-", literal=True).cast(pl.Float64, strict=False)
    )
    if (wrong := (numbers.is_null() & text.is_not_null()).arg_true()).len():
        raise CalibrantError(
            f"row {wrong[0] + 1} has {cells[wrong[0]]!r:.60} in the column {cells.name!r}, which is not a number. "
            "Correct it, or name the score columns p_LABEL or logit_LABEL, so that others are passed over."
        )
    return numbers


def _both_classes(
    scores: np.ndarray, name: str, values: list[object], kind: str | None
) -> tuple[np.ndarray, list[str], str]:
    seen = [str(label) for label in find_classes(values)]
    keys = [label_key(label) for label in seen]
    if len(seen) == 2 and label_key(name) in keys:
        classes = seen if keys[1] == label_key(name) else seen[::-1]
    elif keys in (["0", "1"], ["false", "true"]) and label_key(name) not in keys:
        classes = seen
    elif not seen:
        classes = ["", name]  # the other label takes its name from the calibrator that is applied
    else:
        raise CalibrantError(
            f"there is one column of scores for the labels {listed(seen)}. "
            "For two labels, name it after the one that it scores, as p_LABEL. For more, give a column for each."
        )
    if np.isnan(scores).any():
        raise CalibrantError(f"row {np.isnan(scores).argmax() + 1} has no score. Fill it in or remove the row.")
    kind = kind or ("probabilities" if ((scores >= 0) & (scores <= 1)).all() else "logits")
    return np.column_stack([1 - scores if kind == "probabilities" else np.zeros(len(scores)), scores]), classes, kind
