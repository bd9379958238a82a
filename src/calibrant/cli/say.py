"""Results as text for the terminal. Users' text is quoted, so that it cannot move the cursor or set colours."""

from typing import TYPE_CHECKING, Any

from calibrant.errors import listed

if TYPE_CHECKING:
    from calibrant.classifier.record import Record
    from calibrant.prompts.rows import Row
    from calibrant.selection.ranking import Ranked

_MEASURES = {
    "accuracy": ("Accuracy", "{:.1%}", ""),
    "macro_f1": ("Macro-F1", "{:.1%}", ""),
    "nce": ("NCE", "{:.3f}", "0 is perfect, and 1 is no better than the label frequencies"),
    "brier": ("Brier score", "{:.3f}", "on the same scale"),
    "ece": ("ECE", "{:.1%}", "the mean gap between confidence and accuracy"),
    "calibration_loss": ("Calibration loss", "{:.3f}", "the NCE that calibrating on these rows would remove"),
}


def _measure(key: str, value: float | None, interval: Any) -> str:
    name, number, meaning = _MEASURES[key]
    if value is None:
        return f"  {name:<17}undefined"
    bounds = "({} to {})".format(*map(number.format, interval))
    return f"  {name:<17}{number.format(value):>6}  {bounds:<19}{meaning}".rstrip()


def fitted(record: "Record") -> str:
    task, expected = record.task, record.estimate
    columns = f" from {listed(task.text)}" if task.text else ""
    how = f"{len(task.templates)} prompt(s) on"
    models = f"{record.model} and {record.embedder[0]}" if record.embedder else record.model
    if record.tuning and record.embedder:
        how, models = "a student distilled into", record.embedder[0]
    elif record.tuning:
        how = f"a fine-tuned {record.tuning.kind} from {how}"
    lines = [f"Labels {listed(record.classes)}{columns}, by {how} {models}."]
    if expected is None:
        return "\n".join([*lines, "Too few rows have a label to estimate the accuracy and NCE on new rows."])
    return "\n".join(
        [
            *lines,
            f"Expect on new rows (out of sample on {expected.rows:,} labelled rows, with 90% intervals):",
            _measure("accuracy", expected.accuracy, expected.accuracy_interval),
            _measure("nce", expected.nce, expected.nce_interval),
        ]
    )


def evaluated(summary: dict[str, Any]) -> str:
    measures = [_measure(key, summary[key], summary["intervals"].get(key)) for key in _MEASURES]
    return "\n".join([f"On {summary['rows']:,} rows, with 90% intervals:", *measures, *summary["notes"]])


def ranking(ranked: "list[Ranked]", criterion: str) -> str:
    width = max(len(criterion), 7)
    lines = [f"rank  index  {criterion:>{width}}   rows  template"]
    for place, one in enumerate(ranked, 1):
        lines.append(f"{place:>4}  {one.index:>5}  {one.score:>{width}.4f}  {one.rows:>5}  {one.template!r}")
    return "\n".join(lines)


def suggested(predictions: list[tuple[Any, ...]], rows: "list[Row]") -> str:
    width = max(len("prediction"), *(len(repr(label)) for _, label, _ in predictions))
    lines = [f"    row  {'prediction':<{width}}  confidence  text"]
    for (number, label, confidence), row in zip(predictions, rows, strict=True):
        lines.append(f"{number:>7}  {label!r:<{width}}  {confidence:>10.0%}  {' | '.join(row.fields.values())!r}")
    return "\n".join(lines)


def calibrated(result: dict[str, Any]) -> str:
    if not result["rows"]:
        return "No row has a label, so nothing was judged."
    lines = [f"On {result['rows']:,} rows, {result['judged']}:", f"  {'':<12}{'raw':>10}{result['method']:>16}"]
    for key in result["raw"]:
        name, number, _ = _MEASURES[key]
        before, after = (result[side][key] for side in ("raw", "calibrated"))
        before, after = ("undefined" if value is None else number.format(value) for value in (before, after))
        lines.append(f"  {name:<12}{before:>10}{after:>16}")
    return "\n".join(lines)
