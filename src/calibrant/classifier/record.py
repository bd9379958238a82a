"""What a fit has learned, and its folder on disk. The folder holds data only, and nothing in it is ever run."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, ValidationError, model_validator
from safetensors import SafetensorError, safe_open

from calibrant.calibration import Estimate, from_dict
from calibrant.data.task import Strict, Task, first_problem
from calibrant.defaults import Calibration
from calibrant.errors import CalibrantError, located
from calibrant.files import replacing, weights_name
from calibrant.prompts.rows import Row

FORMAT_VERSION = 1
FILE = "classifier.json"


WeightsFile = Annotated[str, Field(pattern=r"^weights-[0-9a-f]{16}\.safetensors$")]


class Tuning(Strict):
    """Fine-tuned weights: one file for each template with its share of the ensemble, or one for the student.

    PET's student is a changed model, and a distilled one is a changed embedder.
    """

    kind: Literal["ensemble", "student", "distilled"]
    files: list[WeightsFile] = Field(min_length=1)
    weights: list[PositiveFloat]


class Heads(Strict):
    file: WeightsFile
    slots: list[str]  # the templates whose states they read
    scores_templates: bool


class Record(Strict):
    format: Literal["calibrant.classifier"] = "calibrant.classifier"
    format_version: int = FORMAT_VERSION
    model: str
    revision: str
    is_served: bool = False  # the address is not saved: only one that the user gives is ever called
    embedder: tuple[str, str] | None = None  # its name and revision
    heads: Heads | None = None
    max_length: int | None
    task: Task
    classes: list[bool | int | float | str]
    shots: list[Row]
    tuning: Tuning | None
    calibration: Calibration
    seed: int
    calibrator: dict[str, Any]
    priors: list[float]
    estimate: Estimate | None
    notes: list[str]
    settings: dict[str, Any]  # the estimator's arguments, so that a loaded classifier can be cloned and fitted again
    fitted_on: list[str]  # fingerprints of the labelled rows, which no evaluation may count

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        calibrator = from_dict(self.calibrator)
        if not len(self.classes) == len(self.task.labels) == len(calibrator.beta_) == len(self.priors):
            raise ValueError("its classes, label words and calibrator differ in number")
        prompts = [len(calibrator.weights_)]
        if self.tuning and self.tuning.kind == "ensemble":
            prompts = [len(self.tuning.files), len(self.tuning.weights)]
        if self.tuning and self.tuning.kind == "distilled" and not self.embedder:
            raise ValueError("its student names no model")
        if (self.tuning.kind == "ensemble" if self.tuning else not self.heads) and set(prompts) != {
            len(self.task.templates)
        }:
            raise ValueError("its templates and their weights differ in number")
        return self

    @property
    def files(self) -> list[str]:
        return (self.tuning.files if self.tuning else []) + ([self.heads.file] if self.heads else [])


def check_destination(folder: Path) -> None:
    """A folder may hold an earlier classifier and the user's own files, but nothing of theirs is replaced."""
    if folder.exists() and not folder.is_dir():
        raise CalibrantError(f"{folder}: is a file. Give the name of a folder for the classifier.")
    if (folder / FILE).exists() and b'"calibrant.classifier"' not in (folder / FILE).read_bytes():
        raise CalibrantError(f"{folder / FILE}: was not written by Calibrant. Move it, or choose another folder.")


def write(record: Record, folder: Path, weights: Path) -> None:
    """Copy the record's files from the folder `weights`, and then replace the one file that names them.

    Weights are named after their content, so until that moment an earlier classifier in the folder stays whole.
    """
    check_destination(folder)
    earlier: list[str] = []
    with suppress(CalibrantError):
        earlier = read(folder).files
    unused = [name for name in record.files if name not in earlier]
    try:
        for name in unused:
            with replacing(folder / name) as temporary:
                shutil.copyfile(weights / name, temporary)
        with replacing(folder / FILE) as temporary:
            temporary.write_text(record.model_dump_json(indent=1), "utf-8")
        unused = [name for name in earlier if name not in record.files]
    finally:
        for name in unused:
            (folder / name).unlink(missing_ok=True)


def read(folder: Path) -> Record:
    with located(folder):
        try:
            content = json.loads((folder / FILE).read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise CalibrantError(
                    f"has the format version {content['format_version']}, and this Calibrant reads up to "
                    f"{FORMAT_VERSION}. Upgrade Calibrant."
                )
            record = Record.model_validate(content)
        except CalibrantError:
            raise
        except OSError as error:
            raise CalibrantError(
                f"holds no readable {FILE} ({error.strerror}). Give the folder that `calibrant fit --out` wrote."
            ) from error
        except (ValueError, KeyError, TypeError) as error:
            cause = first_problem(error) if isinstance(error, ValidationError) else error
            raise CalibrantError(f"its {FILE} is damaged ({cause}). Restore it from a copy, or fit again.") from error
        for name in record.files:
            try:
                safe_open(folder / name, "np")
                if record.heads and weights_name(folder / name) != name:  # fine-tuned weights are too large to check
                    raise SafetensorError(name)
            except (OSError, SafetensorError) as error:
                raise CalibrantError(f"its {name} is missing or damaged. Restore it, or fit again.") from error
    return record
