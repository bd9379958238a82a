"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from calibrant.errors import LocatedError
from calibrant.files import refuse_overwrite

TABLE = "CSV, TSV, JSON Lines (also .gz), Parquet or Excel."

Classifier = Annotated[Path, Argument(metavar="DIR", help="The folder that `calibrant fit` wrote.")]
Model = Annotated[
    str, Option(metavar="NAME", help="A model's name on huggingface.co, its folder, or its name at --base-url.")
]
AnyModel = Annotated[
    str | None, Option("--model", metavar="NAME", help="A name or a folder. The default goes by the rows' language.")
]
TaskFile = Annotated[Path | None, Option(metavar="FILE", help="A YAML file with label words and templates.")]
Text = Annotated[list[str] | None, Option(metavar="COLUMN", help="A text column. Repeat it for several.")]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The label column.")]
Shots = Annotated[int, Option(min=0, metavar="K", help="Labelled rows to show in every prompt.")]
MaxLength = Annotated[int | None, Option(min=1, metavar="TOKENS", help="Cut prompts to so many tokens.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="Decides every random choice.")]
Dtype = Annotated[Literal["auto", "float32", "bfloat16"], Option(help="auto is bfloat16 where the hardware has it.")]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:1 or mps.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor write the score cache.")]
BaseUrl = Annotated[
    str | None, Option(metavar="URL", help="A server that has the model. Its key is read from OPENAI_API_KEY.")
]
Ray = Annotated[str | None, Option(metavar="ADDRESS|local", help="Spread the work over a Ray cluster.")]
Workers = Annotated[
    int | None, Option(min=1, metavar="N", help="For --ray. By default, one for each GPU or few cores.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report, and its figures beside it.")]


def check_report(report: Path | None, *inputs: Path | None) -> None:
    if report and (report.suffix.lower() not in (".html", ".htm") or report.is_dir()):
        raise LocatedError(f"{report}: a report is an HTML file. Give a name such as report.html.")
    if report:
        refuse_overwrite(report, *inputs)
