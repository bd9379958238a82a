"""Adding decisions to a classifier's predictions: priors, costs, label sets, and rows to review."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from calibrant import decisions
from calibrant.data.labels import encode_labels
from calibrant.errors import CalibrantError, LocatedError, listed, located
from calibrant.progress import log

_GUESS = 0.25  # of the way from chance to certainty


@dataclass(frozen=True)
class Deciding:
    """What to decide besides the likeliest label.

    Args:
        max_error: add `review`, which flags doubtful rows so that at most this share of the others is wrong.
        coverage: add `label_set`, which holds the true label for this share of the rows. It needs `checked`.
        checked: a table with a random labelled sample of such rows, on which nothing was fitted.
        priors: how common each label is among these rows, as a mapping, or "estimate".
        costs: add `decision`, the cheapest in expectation: a mapping from true label to decision to cost.
    """

    max_error: float | None = None
    coverage: float | None = None
    checked: Any = None
    priors: Mapping[Any, Any] | str | None = None
    costs: Mapping[Any, Mapping[Any, float]] | None = None

    def __post_init__(self) -> None:
        for name in ("max_error", "coverage"):
            if getattr(self, name) is not None:
                decisions.check_rate(name, getattr(self, name))
        if self.coverage and self.checked is None:
            raise LocatedError("Label sets need a random labelled sample that the fit has not seen. Give --checked.")
        if isinstance(self.priors, str) and self.priors != "estimate":
            raise LocatedError(f"priors is {self.priors!r}. Give `estimate`, or a share for each label.")


class Decider:
    """Checks the user's priors and costs against the classes at once, before any row is scored."""

    def __init__(self, wanted: Deciding, classes: Sequence[Any], fitted_priors: Sequence[float]) -> None:
        self.wanted, self.classes = wanted, classes
        self.old = self.new = np.pad(fitted_priors, (0, len(classes) - len(fitted_priors)))
        if isinstance(wanted.priors, Mapping):
            shares = self._numbers("priors", self._by_class("priors", wanted.priors))
            if shares.min() < 0 or not shares.sum():
                raise LocatedError("priors must not be negative, nor all 0.")
            self.new = shares / shares.sum()
        if wanted.costs:
            by_truth = self._by_class("costs", wanted.costs)
            self.choices = list(by_truth[0])
            self.costs = self._numbers("costs", [[row.get(choice) for choice in self.choices] for row in by_truth])

    def check(self, checked: tuple[np.ndarray, np.ndarray] | None) -> None:
        """Refuse a sample that is too small for the label sets."""
        if self.wanted.coverage and checked:
            decisions.label_sets(checked[0], *checked, self.wanted.coverage)

    def decide(
        self, batches: Iterable[np.ndarray], checked: tuple[np.ndarray, np.ndarray] | None
    ) -> Iterator[tuple[np.ndarray, list[pl.Series]]]:
        """Each batch's probabilities and further columns. `checked` holds that sample's probabilities and labels."""
        wanted, flags, done = self.wanted, None, 0
        if wanted.max_error or wanted.priors == "estimate":  # these depend on all the rows
            batches = list(batches)
            every = np.concatenate(batches)
            if wanted.priors == "estimate":
                self.new = decisions.estimate_priors(every, self.old)
                shares = ", ".join(f"{name!r} {share:.1%}" for name, share in zip(self.classes, self.new, strict=True))
                log.info("The labels' shares among these rows are estimated as %s.", shares)
            if wanted.max_error:
                flags = self._review(self._shifted(every), checked, wanted.max_error)
        for batch in map(self._shifted, batches):
            columns = []
            if wanted.costs:
                choices = pl.Series("decision", self.choices, strict=False)
                columns.append(choices.gather(decisions.least_cost(batch, self.costs)))
            if wanted.coverage and checked:
                sets = decisions.label_sets(batch, self._shifted(checked[0]), checked[1], wanted.coverage) & (batch > 0)
                names = [[self.classes[index] for index in np.flatnonzero(row).tolist()] for row in sets]
                columns.append(
                    pl.Series("label_set", [json.dumps(own, ensure_ascii=False) for own in names], pl.String)
                )
            if flags is not None:
                columns.append(pl.Series("review", flags[done : done + len(batch)]))
            done += len(batch)
            yield batch, columns

    def _shifted(self, probabilities: np.ndarray) -> np.ndarray:
        return decisions.with_priors(probabilities, self.old, self.new) if self.wanted.priors else probabilities

    def _review(self, every: np.ndarray, checked: tuple[np.ndarray, np.ndarray] | None, rate: float) -> np.ndarray:
        needed = decisions.rows_for_a_guarantee(rate)
        if checked and len(checked[1]) >= needed:
            flags = decisions.guaranteed_review(every, self._shifted(checked[0]), checked[1], rate)
            promise = f"guaranteed at 90% confidence by {len(checked[1]):,} checked rows"
        else:
            # The rate may leave room for a few guesses, but nobody wants those unflagged.
            chance = 1 / np.count_nonzero(every, axis=1)
            flags = decisions.estimated_review(every, rate) | (every.max(1) < chance + _GUESS * (1 - chance))
            promise = (
                f"an estimate. A guarantee needs --checked with at least {needed} random labelled rows that the fit "
                "has not seen, and several times that to flag few"
            )
        log.warning(
            "%d of %d rows are flagged for review. That at most %s of the others are wrong is %s.",
            *(flags.sum(), len(flags), f"{100 * rate:g}%", promise),
        )
        return flags

    def _by_class(self, what: str, given: Mapping[Any, Any]) -> list[Any]:
        with located(what):
            indices = encode_labels(given, self.classes).tolist()
            if sorted(indices) != list(range(len(self.classes))):
                raise CalibrantError(f"name each of the labels {listed(self.classes)} once.")
        by_index = dict(zip(indices, given.values(), strict=True))
        return [by_index[index] for index in range(len(self.classes))]

    @staticmethod
    def _numbers(what: str, values: Any) -> np.ndarray:
        try:
            return np.asarray_chkfinite(values, float)
        except ValueError as error:
            raise LocatedError(f"{what} must all be numbers, with none left out ({error}).") from error
