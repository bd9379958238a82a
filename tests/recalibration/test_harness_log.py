import json

import pytest
from lm_eval import simple_evaluate
from lm_eval.loggers import EvaluationTracker
from lm_eval.tasks import TaskManager
from models import LABELS, NEW_TEXTS, TEXTS

from calibrant.data.imported import read_scores

CLASSES = sorted(set(LABELS))
TASKS = {
    "by_index": {"doc_to_choice": "endings", "doc_to_target": "gold", "metrics": ["acc", "acc_mutual_info"]},
    "by_text": {"doc_to_choice": CLASSES, "doc_to_target": "{{label}}", "metrics": ["acc"]},
}


@pytest.mark.parametrize("name", TASKS)
def test_a_real_runs_log_gives_that_runs_accuracy(tiny, tmp_path, name):
    rows = [
        {"text": text, "label": label, "endings": NEW_TEXTS[n : n + 2 + n % 3], "gold": n % 2}
        for n, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True))
    ]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    task = {
        "task": name,
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": str(tmp_path / "rows.jsonl"), "cache_dir": str(tmp_path / "cache")},
        "test_split": "train",
        "output_type": "multiple_choice",
        "doc_to_text": "{{text}}",
        "doc_to_choice": TASKS[name]["doc_to_choice"],
        "doc_to_target": TASKS[name]["doc_to_target"],
        "metric_list": [{"metric": metric} for metric in TASKS[name]["metrics"]],
    }
    tracker = EvaluationTracker(output_path=str(tmp_path / "out"))
    manager = TaskManager(include_defaults=False)
    arguments = {"tasks": [task], "device": "cpu", "evaluation_tracker": tracker, "task_manager": manager}
    result = simple_evaluate("hf", f"pretrained={tiny('llama')}", bootstrap_iters=0, **arguments)
    samples = result.pop("samples")
    tracker.save_results_aggregated(result, samples)
    tracker.save_results_samples(name, samples[name])

    read = read_scores(next(tmp_path.rglob("samples_*.jsonl")))
    accuracy = (read.scores.logits[0].argmax(1) == read.scores.labels).mean()
    assert 0 < accuracy == result["results"][name]["acc,none"] < 1
    if name == "by_text":
        assert not read.own_text and [read.classes[label] for label in read.scores.labels] == LABELS
    else:
        assert read.own_text and read.scores.valid.sum(1).tolist() == [2, 3, 4] * 8
