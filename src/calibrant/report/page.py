"""One HTML page of findings, figures and tables, with each figure also as PNG and PDF in a folder beside it."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from calibrant.files import replacing

# Users' dollar signs are not mathematics, and the browser draws the page's text, so that every script has a font.
STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    figure: Figure | None = None
    table: Table | None = None


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def write_page(path: Path, title: str, findings: Sequence[str], sections: Sequence[Section]) -> None:
    images = {}
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for section in sections:
            if section.figure:
                name = section.title.lower().replace(" ", "-")
                for kind in ("png", "pdf"):
                    with replacing(path.with_name(f"{path.stem}-figures") / f"{name}.{kind}") as temporary:
                        section.figure.savefig(temporary, format=kind, dpi=130)
                section.figure.savefig(drawn := io.BytesIO(), format="svg")
                images[section.title] = base64.b64encode(drawn.getvalue()).decode()
    template = jinja2.Template((files(__package__) / "page.html").read_text("utf-8"), autoescape=True)
    with replacing(path) as temporary:
        temporary.write_text(template.render(title=title, findings=findings, sections=sections, images=images), "utf-8")
