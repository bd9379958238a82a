"""The task file: which columns to read, the labels' words, and the templates."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator

from calibrant.data.labels import label_key
from calibrant.errors import CalibrantError, located
from calibrant.files import replacing

Strings = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) and value else value or []),
]


class Strict(BaseModel):
    """Any schema of ours: a misspelt key is refused, and nothing changes after validation."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Task(Strict):
    """What to ask the model. Every part is optional for `fit`, which fills in the rest from the table."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: Strings = ()
    label: str | None = None
    labels: dict[str, Strings] = {}
    descriptions: dict[str, str] = {}
    options: Strings = ()
    option_format: str = "{letter}) {option}"
    templates: Strings = ()
    chat: bool = False
    normalize: Literal["none", "length", "pmi"] = "none"

    @field_validator("labels", mode="before")
    @classmethod
    def _one_entry_per_label(cls, labels: Any) -> Any:
        if isinstance(labels, str) or not isinstance(labels, Collection):
            return labels or {}
        keys = [label_key(name) for name in labels]
        for name, key in zip(labels, keys, strict=True):
            if key is None or keys.count(key) > 1:
                raise ValueError(f"the label {name!r} is empty or is listed twice")
        return {str(name): labels[name] if isinstance(labels, Mapping) else () for name in labels}

    def replace(self, **changes: Any) -> Self:
        return self.model_validate(self.model_dump() | changes)

    def with_columns(self, text: list[str] | None, label: str | None) -> Self:
        """Columns that the user named for this run win over the task's own."""
        return self.replace(text=text or self.text, label=label or self.label)

    def save(self, path: str | Path) -> None:
        content = self.model_dump(mode="json", exclude_defaults=True)
        with replacing(Path(path)) as temporary:
            temporary.write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=1000), "utf-8")


TaskLike = Task | Mapping[str, Any] | str | Path | None


def as_task(task: TaskLike) -> Task:
    """Accept a task, its content as a mapping, the path of a task file, or nothing."""
    if isinstance(task, str | Path):
        with located(task):
            return _validated(read_yaml(Path(task)))
    return _validated(task or {})


def _validated(content: object) -> Task:
    try:
        return Task.model_validate(content)
    except ValidationError as error:
        raise CalibrantError(
            f"{first_problem(error)}. A task is a mapping with the keys {', '.join(Task.model_fields)}. "
            "Put each template in double quotes."
        ) from error


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))


class _TextLoader(yaml.BaseLoader):
    """Reads every value as text, so that the labels `no`, `null` and `007` stay as typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise CalibrantError(f"line {key.start_mark.line + 1}: {key.value!r} is given twice. Keep one.")
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise CalibrantError(f"cannot be read ({error.strerror}). Check the path.") from error
    except yaml.YAMLError as error:
        raise CalibrantError(
            f"is not valid YAML ({' '.join(str(error).split())}). "
            "Save it as UTF-8, indent with spaces, and put each template in double quotes."
        ) from error
