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
from calibrant.backends import Backend, Runtime, open_backend, open_embedder
from calibrant.calibration import Estimate
from calibrant.classifier import record
from calibrant.classifier.deciding import Deciding
from calibrant.classifier.models import default_models, open_default
from calibrant.classifier.predictor import Predictor
from calibrant.classifier.recipe import Recipe
from calibrant.classifier.suggesting import suggest
from calibrant.cluster import Cluster
from calibrant.data.columns import as_table
from calibrant.data.labels import encode_labels
from calibrant.data.predictions import with_predictions
from calibrant.data.reading import read_table
from calibrant.data.task import Task, TaskLike, as_task
from calibrant.errors import CalibrantError, LocatedError, located
from calibrant.files import Folder
from calibrant.finetune.settings import as_training
from calibrant.heads.reader import Headed
from calibrant.progress import log
from calibrant.prompts.choices import widened
from calibrant.prompts.examples import Examples, label_values, read_examples
from calibrant.prompts.rows import field_names, read_rows

_RUNTIME = ("dtype", "device", "cache", "base_url")


class PromptClassifier(ClassifierMixin, BaseEstimator):
    """A language model, a few prompts and a calibrator.

    Args:
        model: a causal, masked or encoder-decoder model, by its name on huggingface.co or its folder, or the name
            of a model at `base_url`. The default goes by the language of the rows and the shape of the task.
        embedder: a sentence embedding model, "auto" to go by the language, or None.
        heads: False leaves out the heads on hidden states and embeddings, and only asks the model with the words.
        distill: end by fine-tuning the embedder on the unlabelled rows, as a student that predicts alone.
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
        dtype, device, cache, base_url: how and where the model is run. They are not saved.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        task: TaskLike = None,
        *,
        labels: Any = None,
        embedder: str | Path | None = "auto",
        heads: bool = True,
        distill: bool = False,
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
        base_url: str | None = None,
    ) -> None:
        self.model = model
        self.task = task
        self.labels = labels
        self.embedder = embedder
        self.heads = heads
        self.distill = distill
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
        self.base_url = base_url

    def fit(self, X: Any, y: Any = None, unlabeled: Any = None) -> Self:
        """Fit on texts, tuples of texts or a table. Without `y`, the labels are a column of `X`.

        An empty label (None, NaN or "") marks an unlabelled row. `unlabeled` is more of them: rows like `X`, or
        the `Path` of a table.
        """
        for name in ("record_", "_predictor"):
            self.__dict__.pop(name, None)
        choices = (self.method, self.calibration, self.select_by, self.top, self.shots, as_training(self.training))
        recipe = Recipe(*choices, self.heads, self.distill, self.seed)
        given = as_task(self.task)
        if self.labels is not None:
            given = as_task(given.model_dump() | {"labels": self.labels})
        if self.base_url and not self.model:
            raise LocatedError("A server needs the name of its model. Give --model.")
        backend = self._open(self.model) if self.model else None
        examples, notes = _read(given, X, y, unlabeled, backend.sees_ahead if backend else True)
        if not backend:
            backend, examples = open_default(self._open, recipe, given, examples, notes)
        embedder: Any = None
        if self.embedder and recipe.uses_embedder(examples):
            name = default_models(examples.rows)[1] if self.embedder == "auto" else str(self.embedder)
            embedder = open_embedder(name, self._runtime, max_length=self.max_length)

        fitted, more = recipe.fit(backend, embedder, given, examples)
        embedder = fitted.scorer.reader.embedder if isinstance(fitted.scorer, Headed) else embedder
        fields = field_names(fitted.scorer.task)
        settings = {
            name: value.item() if isinstance(value, np.generic) else str(value) if isinstance(value, Path) else value
            for name, value in self.get_params().items()
            if name not in _RUNTIME
        }
        as_json = {"model": self.model and backend.name, "task": given.model_dump(), "labels": None}
        self.record_ = record.Record(
            model=backend.name,
            revision=backend.revision,
            is_served=bool(self.base_url),
            embedder=embedder and (embedder.name, embedder.revision),
            heads=fitted.heads,
            max_length=self.max_length,
            task=fitted.scorer.task,
            classes=examples.classes,
            shots=list(fitted.shots),
            tuning=fitted.tuning,
            calibration=self.calibration,
            seed=self.seed,
            calibrator=fitted.calibrated.calibrator.to_dict(),
            priors=fitted.calibrated.priors,
            estimate=fitted.calibrated.estimate,
            notes=notes + more,
            settings=settings | as_json | {"training": recipe.training.model_dump(exclude_defaults=True)},
            fitted_on=sorted({row.only(fields).fingerprint for row in examples.rows if row.label >= 0}),
        )
        self._weights, self._held_out = fitted.weights, (fitted.calibrated.rows, fitted.calibrated.held_out)
        self._predictor = Predictor(self.record_, fitted.scorer, self._runtime, self._weights)
        for note in self.record_.notes:
            log.warning("%s", note)
        return self

    def _open(self, model: str | Path) -> Backend:
        return open_backend(str(model), self._runtime, max_length=self.max_length)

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

    def decide(self, X: Any, ray: str | None = None, **deciding: Any) -> pl.DataFrame:
        """`X` as a table, with the columns that `calibrant predict` adds. `Deciding` lists the arguments.

        `ray` is the address of a Ray cluster to spread the rows over, or "local".
        """
        table, cluster = as_table(X), Cluster(ray) if ray else None
        return pl.concat(self.predict_tables(lambda: [table], deciding=Deciding(**deciding), cluster=cluster))

    def suggest(self, X: Any, n: int = 20, text: Sequence[str] = ()) -> pl.DataFrame:
        """The `n` rows of `X` that are most worth labelling next, with their predictions and their `row`, from 1."""
        table = as_table(X)
        rows, probabilities = suggest(self._predictor, read_rows(self.task_.with_columns(list(text), None), table), n)
        numbers = pl.Series("row", [row.number for row in rows])
        classes = widened(self.record_.classes, probabilities.shape[1])
        return with_predictions(table[numbers - 1], probabilities, classes, [numbers])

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
            raise LocatedError(
                f"{path}: a report needs a fresh fit on six labelled rows or more, not distilled. Use evaluate's."
            )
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
        return Runtime(self.dtype, self.device, self.cache, base_url=self.base_url)

    @cached_property
    def _predictor(self) -> Predictor:
        check_is_fitted(self)
        return Predictor.open(self.record_, self._runtime, self._weights)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or copy leaves the loaded model behind, and takes its own weights along."""
        state = {name: value for name, value in super().__getstate__().items() if name != "_predictor"}
        if "record_" in state and self.record_.files:
            state["_weights"] = self._weights.contents(self.record_.files)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(files := state.get("_weights"), dict):
            self._weights = Folder.holding(files)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags


def _read(task: Task, X: Any, y: Any, unlabeled: Any, sees_ahead: bool) -> tuple[Examples, list[str]]:
    """The rows to fit on, and notes on them."""
    # scikit-learn's scorers take the columns of predict_proba to be in sorted order.
    examples = read_examples(task, as_table(X), sees_ahead, y, label_required=not task.labels, sort_classes=True)
    if unlabeled is not None:
        is_file = isinstance(unlabeled, Path)
        with located(unlabeled if is_file else "unlabeled"):
            examples = examples.with_unlabelled(read_table(unlabeled) if is_file else as_table(unlabeled))
    return examples.cleaned()


def load(
    path: str | Path, *, dtype: str = "auto", device: str = "auto", cache: bool = True, base_url: str | None = None
) -> PromptClassifier:
    """Open a saved classifier. Its model is loaded on first use, at the revision that it was fitted with."""
    saved = record.read(Path(path))
    classifier = PromptClassifier(dtype=dtype, device=device, cache=cache, base_url=base_url)
    with located(path):
        # A folder must not be able to name the server that its rows and the user's key are sent to.
        if unknown := saved.settings.keys() - (classifier.get_params().keys() - set(_RUNTIME)):
            raise CalibrantError(f"its {record.FILE} has the unknown setting {min(unknown)!r}. Upgrade Calibrant.")
    classifier.set_params(**saved.settings).record_ = saved
    classifier._weights, classifier._held_out = Folder(Path(path).resolve()), ([], None)
    return classifier


def _array(classes: Sequence[Any]) -> np.ndarray:
    return np.array(classes, dtype=None if len(set(map(type, classes))) == 1 else object)
