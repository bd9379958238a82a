"""What a fit has learned, and its folder on disk. The folder holds data only, and nothing in it is ever run."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from calibrant.calibration import Estimate, from_dict
from calibrant.data.task import Task, first_problem
from calibrant.errors import CalibrantError, located
from calibrant.files import replacing
from calibrant.prompts.rows import Row

FORMAT_VERSION = 1
FILE = "classifier.json"


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal["calibrant.classifier"] = "calibrant.classifier"
    format_version: int = FORMAT_VERSION
    model: str
    revision: str
    max_length: int | None
    task: Task
    classes: list[bool | int | float | str]
    shots: list[Row]
    calibrator: dict[str, Any]
    estimate: Estimate | None
    notes: list[str]
    settings: dict[str, Any]  # the estimator's arguments, so that a loaded classifier can be cloned and fitted again
    fitted_on: list[str]  # fingerprints of the labelled rows, which no evaluation may count

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        calibrator = from_dict(self.calibrator)
        if not len(self.classes) == len(self.task.labels) == len(calibrator.beta_):
            raise ValueError("its classes, label words and calibrator differ in number")
        if len(calibrator.weights_) != len(self.task.templates):
            raise ValueError("its templates and calibrator differ in number")
        return self


def check_destination(folder: Path) -> None:
    """A folder may hold an earlier classifier and the user's own files, but nothing of theirs is replaced."""
    if folder.exists() and not folder.is_dir():
        raise CalibrantError(f"{folder}: is a file. Give the name of a folder for the classifier.")
    if (folder / FILE).exists() and b'"calibrant.classifier"' not in (folder / FILE).read_bytes():
        raise CalibrantError(f"{folder / FILE}: was not written by Calibrant. Move it, or choose another folder.")


def write(record: Record, folder: Path) -> None:
    check_destination(folder)
    with replacing(folder / FILE) as temporary:
        temporary.write_text(record.model_dump_json(indent=1), "utf-8")


def read(folder: Path) -> Record:
    with located(folder):
        try:
            content = json.loads((folder / FILE).read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise CalibrantError(
                    f"has the format version {content['format_version']}, and this Calibrant reads up to "
                    f"{FORMAT_VERSION}. Upgrade Calibrant."
                )
            return Record.model_validate(content)
        except CalibrantError:
            raise
        except OSError as error:
            raise CalibrantError(
                f"holds no readable {FILE} ({error.strerror}). Give the folder that `calibrant fit --out` wrote."
            ) from error
        except (ValueError, KeyError, TypeError) as error:
            cause = first_problem(error) if isinstance(error, ValidationError) else error
            raise CalibrantError(f"its {FILE} is damaged ({cause}). Restore it from a copy, or fit again.") from error
