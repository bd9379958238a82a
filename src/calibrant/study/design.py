"""The study file, and the disjoint splits of its data sets."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic import NonNegativeInt as Count

from calibrant.data.columns import as_table
from calibrant.data.reading import read_table
from calibrant.data.task import Strict, Task, as_task, first_problem, read_yaml
from calibrant.defaults import Calibration
from calibrant.errors import CalibrantError, extra, located
from calibrant.prompts.choices import letter
from calibrant.prompts.examples import Examples, read_examples, read_labelled
from calibrant.prompts.rows import Row
from calibrant.prompts.sampling import sample

MOST_CELLS = 10_000
SPLIT_SEED = 0

Several = (
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    AfterValidator(lambda values: list(dict.fromkeys(values))),
    Field(min_length=1),
)


class Dataset(Strict):
    task: str | dict[str, Any]
    test: str
    train: str | None = None  # without it, all three splits come from `test`
    hub: str | None = None  # with it, `train` and `test` name splits of this data set on huggingface.co
    subset: str | None = None
    # What each format changes in the task. By default, each template is one.
    formats: dict[str, dict[str, Any]] = Field(default={})


class Sizes(Strict):
    pool: Count = 50
    calibration: int = Field(default=1000, ge=2)
    test: int = Field(default=1000, ge=2)


class Design(Strict):
    models: Annotated[list[str], *Several]
    datasets: dict[str, Dataset] = Field(min_length=1)
    shots: Annotated[list[Count], *Several] = Field(default=[0])
    seeds: Annotated[list[Count], *Several] = Field(default=[0])
    rows: Sizes = Sizes()
    calibration: Annotated[list[Calibration], *Several] = Field(default=["affine"])


@dataclass(frozen=True)
class Splits:
    formats: dict[str, Task]
    pool: list[Row]
    calibration: list[Row]
    test: list[Row]


def read_design(study: str | Path | Mapping[str, Any]) -> tuple[Design, Path]:
    """The design, and the folder that its paths start from."""
    is_file = isinstance(study, str | Path)
    with located(study if is_file else "study"):
        try:
            design = Design.model_validate(read_yaml(Path(str(study))) if is_file else study)
        except ValidationError as error:
            raise CalibrantError(
                f"{first_problem(error)}. A study has the keys {', '.join(Design.model_fields)}."
            ) from error
        if max(design.shots) > design.rows.pool:
            raise CalibrantError(
                f"{max(design.shots)} shots need a pool of as many rows, and it has {design.rows.pool}."
            )
        if prod(map(len, (design.models, design.datasets, design.shots, design.seeds))) > MOST_CELLS:
            raise CalibrantError(f"it has more than {MOST_CELLS:,} cells, which is the limit. Split it.")
    return design, Path(str(study)).parent if is_file else Path()


def split(dataset: Dataset, sizes: Sizes, folder: Path) -> Splits:
    """No row, nor a copy of it, is in two splits. The splits are the same for every model, format and seed."""
    task = as_task(folder / dataset.task if isinstance(dataset.task, str) else dataset.task)
    changes = dataset.formats or {letter(index): {"templates": text} for index, text in enumerate(task.templates)}
    formats = {name: as_task(task.model_dump() | change) for name, change in changes.items()}
    if not formats or any(len(one.templates) != 1 for one in formats.values()):
        raise CalibrantError(
            "each format needs exactly one template. Give the task `templates`, or the data set `formats`."
        )
    if any((one.text, one.label, one.options) != (task.text, task.label, task.options) for one in formats.values()):
        raise CalibrantError("a format cannot change text, label or options. Make it a data set of its own.")

    # One reading serves every format, so it takes the fields of them all.
    every = task.replace(templates=[one.templates[0] for one in formats.values()])
    with located(dataset.train or dataset.test):
        train = read_examples(every, _table(dataset, dataset.train or dataset.test, folder), True, label_required=True)
    rows = train.rows
    if dataset.train:
        with located(dataset.test):
            rows = read_labelled(train.task, _table(dataset, dataset.test, folder), train.classes)
    taken: set[str] = set()
    test = _draw("test", rows, sizes.test, taken)
    pool, calibration = (
        _draw("pool", train.rows, sizes.pool, taken),
        _draw("calibration", train.rows, sizes.calibration, taken),
    )
    complete = Examples(train.task, train.classes, []).with_rows(pool + calibration + test).task
    formats = {
        name: complete.replace(**change | {"templates": formats[name].templates}) for name, change in changes.items()
    }
    if any(list(one.labels) != list(complete.labels) for one in formats.values()):
        raise CalibrantError("a format that changes the labels' words must list the same labels in the same order.")
    return Splits(formats, pool, calibration, test)


def _draw(name: str, rows: list[Row], count: int, taken: set[str]) -> list[Row]:
    free = {key: row for row in rows if row.label >= 0 and (key := row.fingerprint) not in taken}
    if len(free) < count:
        raise CalibrantError(f"{count:,} {name} rows are asked for, and {len(free):,} are left. Lower `rows`.")
    drawn = sample(list(free.values()), count, SPLIT_SEED)
    taken.update(row.fingerprint for row in drawn)
    return drawn


def _table(dataset: Dataset, name: str, folder: Path) -> pl.DataFrame:
    if not dataset.hub:
        return read_table(folder / name)
    datasets = extra("datasets", "A data set from the hub")
    try:
        return as_table(datasets.load_dataset(dataset.hub, dataset.subset, split=name).to_dict())
    except (OSError, ValueError, RuntimeError) as error:
        raise CalibrantError(f"cannot be loaded from {dataset.hub!r} ({str(error).splitlines()[0]}).") from error
