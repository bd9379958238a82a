"""The manual's examples run, with tiny models in the place of those that they name, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from models import LABELS, NEW_LABELS, NEW_TEXTS, TEXTS
from stub import Stub

from calibrant import defaults
from calibrant.backends.checkpoint import Checkpoint
from calibrant.data.task import as_task
from calibrant.data.writing import write_table
from calibrant.study.design import read_design

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
MORE = [f"{first[:30]} {second[:30]}" for first in TEXTS[:3] for second in NEW_TEXTS]
CHANCE = np.random.default_rng(0)
NUMBERS = np.arange(40) % 2
LOGITS = CHANCE.normal(size=(40, 2)) + 2 * np.eye(2)[NUMBERS]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language, start=""):
    return [page for page in PAGES if any(re.search(f"(?m)^{start}", one) for one in blocks(page, language))]


@pytest.fixture(autouse=True)
def small_models(tiny, monkeypatch):
    opened = Checkpoint.__init__

    def opening(self, name, *arguments, **options):
        stand_in = "roberta" if name == defaults.MODEL else "llama"
        opened(self, name if Path(name).is_dir() else tiny(stand_in), *arguments, **options)

    monkeypatch.setattr(Checkpoint, "__init__", opening)


@pytest.fixture
def files(run):
    """What the examples take for granted."""
    for name, source in {"tickets": "train", "tickets-train": "train", "checked": "test", "other": "test"}.items():
        shutil.copy(f"{source}.csv", f"{name}.csv")
    write_table("more.csv", [pl.DataFrame({"text": MORE})])
    write_table("tickets.csv", [pl.DataFrame({"text": TEXTS + MORE, "label": LABELS + [None] * len(MORE)})])
    for name in ("scores", "held_out", "new"):
        write_table(f"{name}.csv", [pl.DataFrame(LOGITS, ["logit_0", "logit_1"]).with_columns(label=NUMBERS)])
    Path("study.yaml").write_text(
        "{models: a/model, datasets: {t: {task: {templates: '{text} {answer}'}, test: test.csv}},"
        " rows: {pool: 0, calibration: 20, test: 20}}"
    )


@pytest.mark.parametrize("page", pages_with("sh", "calibrant "))
def test_commands(page, run, files):
    with Stub("chat") as stub:
        for line in re.findall("(?m)^calibrant (.*)", "".join(blocks(page, "sh"))):
            words = shlex.split(line.replace("http://localhost:8080/v1", stub.url), comments=True)
            run(" ".join(words))
            assert "--out" not in words or Path(words[words.index("--out") + 1]).exists()


@pytest.mark.parametrize("page", pages_with("python"))
def test_python(page, files):
    known = {"texts": TEXTS, "labels": LABELS, "new_texts": NEW_TEXTS, "new_labels": NEW_LABELS, "more_texts": MORE}
    if "logits" in "".join(blocks(page, "python")):
        known = {"logits": LOGITS, "labels": NUMBERS, "test_logits": LOGITS, "test_labels": NUMBERS}
    for block in blocks(page, "python"):
        exec(block, known)


@pytest.mark.parametrize("page", pages_with("yaml"))
def test_task_and_study_files(page, tmp_path):
    for block in blocks(page, "yaml"):
        (path := tmp_path / "example.yaml").write_text(block)
        assert read_design(path)[0].models if "models:" in block else as_task(path).templates


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / (target or page)
        assert path.exists(), target
        headings = re.findall("(?m)^#+ (.*)", path.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], (target, anchor)
