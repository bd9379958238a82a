"""`PromptClassifier`, the scikit-learn face of the main workflow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from calibrant import defaults
from calibrant.backends import Runtime, open_backend
from calibrant.calibration import Estimate
from calibrant.classifier import record
from calibrant.classifier.deciding import Deciding
from calibrant.classifier.predictor import Predictor
from calibrant.classifier.recipe import Recipe
from calibrant.classifier.tuning import open_scorer
from calibrant.data.columns import as_table
from calibrant.data.labels import encode_labels
from calibrant.data.reading import read_table
from calibrant.data.task import Task, TaskLike, as_task
from calibrant.errors import CalibrantError, LocatedError, located
from calibrant.files import Folder
from calibrant.finetune.settings import as_training
from calibrant.methods import Method
from calibrant.progress import log
from calibrant.prompts.choices import widened
from calibrant.prompts.examples import label_values, read_examples
from calibrant.prompts.rows import field_names, read_rows

_RUNTIME = ("dtype", "device", "cache")


class PromptClassifier(ClassifierMixin, BaseEstimator):
    """A language model, a few prompts and a calibrator.

    Args:
        model: a causal, masked or encoder-decoder model, by its name on huggingface.co or its folder.
        task: a `Task`, its content as a mapping, or the path of a task file. Whatever it leaves open is found
            in the rows.
        labels: the labels' names, or a mapping from them to their words. Needed only where no row has the label.
        method: "frozen" leaves the model as it is. "pet" and "ipet" fine-tune a copy for each template.
        calibration: the method of calibration, such as "affine" or "contextual".
        select_by, top: keep the `top` templates by this criterion, of the task's or else of generated candidates.
        training: settings of fine-tuning, such as `{"epochs": 4, "lora_rank": 8}`.
        shots: how many labelled rows are shown in every prompt. They are not used for calibration.
        max_length: the most tokens in a prompt, if fewer than the model allows.
        seed: decides every random choice.
        dtype, device, cache: how the model is run. They are not saved.
    """

    def __init__(
        self,
        model: str | Path = defaults.MODEL,
        task: TaskLike = None,
        *,
        labels: Any = None,
        method: str = "frozen",
        calibration: defaults.Calibration = "bayesian",
        select_by: str | None = None,
        top: int = defaults.TOP,
        training: Any = None,
        shots: int = 0,
        max_length: int | None = None,
        seed: int = 0,
        dtype: str = "auto",
        device: str = "auto",
        cache: bool = True,
    ) -> None:
        self.model = model
        self.task = task
        self.labels = labels
        self.method = method
        self.calibration = calibration
        self.select_by = select_by
        self.top = top
        self.training = training
        self.shots = shots
        self.max_length = max_length
        self.seed = seed
        self.dtype = dtype
        self.device = device
        self.cache = cache

    def fit(self, X: Any, y: Any = None, unlabeled: Any = None) -> Self:
        """Fit on texts, tuples of texts or a table. Without `y`, the labels are a column of `X`.

        An empty label (None, NaN or "") marks an unlabelled row. `unlabeled` is more of them: rows like `X`, or
        the `Path` of a table.
        """
        for name in ("record_", "_predictor"):
            self.__dict__.pop(name, None)
        recipe = Recipe(
            self.method, self.calibration, self.select_by, self.top, self.shots, as_training(self.training), self.seed
        )
        table, given = as_table(X), as_task(self.task)
        if self.labels is not None:
            given = as_task(given.model_dump() | {"labels": self.labels})
        backend = open_backend(str(self.model), self._runtime, max_length=self.max_length)
        # scikit-learn's scorers take the columns of predict_proba to be in sorted order.
        examples = read_examples(
            given, table, backend.sees_ahead, y, label_required=not given.labels, sort_classes=True
        )
        if unlabeled is not None:
            is_file = isinstance(unlabeled, Path)
            with located(unlabeled if is_file else "unlabeled"):
                examples = examples.with_unlabelled(read_table(unlabeled) if is_file else as_table(unlabeled))

        fitted = recipe.fit(backend, given, examples)
        fields = field_names(fitted.scorer.task)
        settings = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if name not in _RUNTIME
        }
        as_json = {"model": backend.name, "task": given.model_dump(), "labels": None}
        self.record_ = record.Record(
            model=backend.name,
            revision=backend.revision,
            max_length=self.max_length,
            task=fitted.scorer.task,
            classes=examples.classes,
            shots=fitted.shots,
            tuning=fitted.tuning,
            calibration=self.calibration,
            seed=self.seed,
            calibrator=fitted.calibrated.calibrator.to_dict(),
            priors=fitted.calibrated.priors,
            estimate=fitted.calibrated.estimate,
            notes=fitted.notes,
            settings=settings | as_json | {"training": recipe.training.model_dump(exclude_defaults=True)},
            fitted_on=sorted({row.only(fields).fingerprint for row in examples.rows if row.label >= 0}),
        )
        self._predictor, self._weights = Predictor(self.record_, fitted.scorer), fitted.weights
        self._held_out = (fitted.calibrated.rows, fitted.calibrated.held_out)
        for note in fitted.notes:
            log.warning("%s", note)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return _array(self.record_.classes)

    @property
    def task_(self) -> Task:
        """The task with its columns, label words and templates filled in."""
        return self.record_.task

    @property
    def estimate_(self) -> Estimate | None:
        """The accuracy and NCE to expect on new rows, or None where too few rows had a label."""
        return self.record_.estimate

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return self._predictor.log_probabilities(read_rows(self.task_, as_table(X)))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows x `classes_`. Rows with more options than any row of the fit add columns at the end."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        return _array(widened(self.record_.classes, probabilities.shape[1]))[probabilities.argmax(axis=1)]

    def decide(self, X: Any, **deciding: Any) -> pl.DataFrame:
        """`X` as a table, with the columns that `calibrant predict` adds. `Deciding` lists the arguments."""
        table = as_table(X)
        return pl.concat(self._predictor.predict_tables(lambda: [table], deciding=Deciding(**deciding)))

    def predict_tables(self, tables: Callable[[], Iterable[pl.DataFrame]], **options: Any) -> Iterator[pl.DataFrame]:
        """`decide` for more rows than fit in memory. See `Predictor.predict_tables`."""
        return self._predictor.predict_tables(tables, **options)

    def evaluate(self, X: Any, y: Any = None, **options: Any) -> dict[str, Any]:
        """Accuracy, NCE, ECE and more, with intervals, on the labelled rows that the fit has not seen.

        `report` names an HTML file to write, and `text` and `label` other columns than the fit had.
        """
        return self._predictor.evaluate(X, y, **options)

    def report(self, path: str | Path) -> None:
        """Write an HTML report on the fit's own labelled rows, out of sample. They are not saved with a classifier."""
        check_is_fitted(self)
        rows, held_out = self._held_out
        if held_out is None:
            raise LocatedError(f"{path}: a report needs a fresh fit on six labelled rows or more. Use evaluate's.")
        self._predictor.report(path, "Out of sample on the labelled rows", rows, held_out)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, where spellings of one label count as equal and rows without a label are left out."""
        table = as_table(X)
        predicted = self.predict(table)
        values = label_values(self.task_, table, y)
        classes = [*self.record_.classes, *predicted, *values]  # a label unknown to the fit is simply missed
        truth = encode_labels(values, classes)
        weights = (truth >= 0) * (1 if sample_weight is None else np.asarray(sample_weight))
        return float(np.average(encode_labels(predicted, classes) == truth, weights=weights))

    def save(self, path: str | Path) -> None:
        """Write the classifier into a folder. Other files in that folder are left alone."""
        check_is_fitted(self)
        record.write(self.record_, Path(path), self._weights.path)

    @property
    def _runtime(self) -> Runtime:
        return Runtime(self.dtype, self.device, self.cache)

    @cached_property
    def _predictor(self) -> Predictor:
        check_is_fitted(self)
        fit = self.record_
        backend = open_backend(fit.model, self._runtime, fit.revision, fit.max_length)
        scorer = open_scorer(backend, fit.task, fit.shots, fit.tuning, self._weights)
        return Predictor(fit, Method(fit.calibration, fit.seed).scorer(scorer))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or copy leaves the loaded model behind, and takes fine-tuned weights along."""
        state = {name: value for name, value in super().__getstate__().items() if name != "_predictor"}
        if "record_" in state and self.record_.files:
            state["_weights"] = {name: (self._weights.path / name).read_bytes() for name in self.record_.files}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(files := state.get("_weights"), dict):
            self._weights = Folder.temporary()
            for name, content in files.items():
                (self._weights.path / name).write_bytes(content)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags


def load(path: str | Path, *, dtype: str = "auto", device: str = "auto", cache: bool = True) -> PromptClassifier:
    """Open a saved classifier. Its model is loaded on first use, at the revision that it was fitted with."""
    saved = record.read(Path(path))
    classifier = PromptClassifier(dtype=dtype, device=device, cache=cache)
    with located(path):
        if unknown := saved.settings.keys() - classifier.get_params().keys():
            raise CalibrantError(f"its {record.FILE} has the unknown setting {min(unknown)!r}. Upgrade Calibrant.")
    classifier.set_params(**saved.settings).record_ = saved
    classifier._weights, classifier._held_out = Folder(Path(path).resolve()), ([], None)
    return classifier


def _array(classes: Sequence[Any]) -> np.ndarray:
    return np.array(classes, dtype=None if len(set(map(type, classes))) == 1 else object)
