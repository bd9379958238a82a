"""How models are fine-tuned."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from calibrant.data.task import Strict, first_problem
from calibrant.errors import LocatedError

FEWEST_TO_DISTIL = 100  # unlabelled rows; a student of fewer is worse than its teachers


class Training(Strict):
    model_config = ConfigDict(allow_inf_nan=False)

    epochs: PositiveInt = 8
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat | None = None
    lora_rank: int = Field(default=0, ge=0)  # 0 trains the full weights
    mlm_weight: float = Field(
        default=0, ge=0, lt=1
    )  # of the language-model loss on unlabelled rows; the paper has 1e-4
    max_length: PositiveInt = 256  # tokens of a prompt in training; scoring reads all that fits the model
    weighting: Literal["accuracy", "uniform"] = "accuracy"
    generations: PositiveInt = 3  # of iPET
    student_epochs: PositiveInt | None = None  # 3, or more where that would be very few steps
    student_batch_size: PositiveInt = 16
    student_learning_rate: PositiveFloat | None = None

    def rate(self, given: float | None) -> float:
        return given or (3e-4 if self.lora_rank else 2e-5)


def as_training(training: Any) -> Training:
    try:
        return Training.model_validate(training or {})
    except ValidationError as error:
        raise LocatedError(
            f"The training setting {first_problem(error)}. The settings are {', '.join(Training.model_fields)}."
        ) from error
