"""The default precision against float32 on real rows: python benchmarks/precision.py DATA"""

import tempfile

import common
import draws
from common import FLAN, PHI, ROBERTA, SMOL
from scipy.special import softmax

from calibrant import PromptClassifier, load
from calibrant.backends import Runtime, open_backend
from calibrant.backends.scoring import Scorer
from calibrant.calibration import AffineCalibrator, cross_validate
from calibrant.metrics import normalized_cross_entropy

CASES = [(SMOL, "social_i_qa", 8, 300), (SMOL, "hellaswag", 0, 100), (PHI, "social_i_qa", 0, 100)]
CASES += [(FLAN, "social_i_qa", 0, 200), (ROBERTA, "sst2", 0, 300)]


def compare(data, model, name, shots, count):
    task, rows, drawn = common.load(data, name, count, shots)
    record, probabilities = {"model": model.split("/")[1], "data": name, "shots": shots, "rows": count}, []
    for dtype in ("auto", "float32"):
        scores = Scorer(open_backend(model, Runtime(dtype, cache=False)), task, drawn).score(rows)
        held_out = cross_validate(AffineCalibrator(), scores.logits, scores.labels)
        record[f"calibrated_nce_{dtype}"] = normalized_cross_entropy(scores.labels, held_out, log=True)
        probabilities.append(softmax(scores.logits[0], 1))
    return record | {"mean_probability_gap": float(abs(probabilities[0] - probabilities[1]).mean())}


def compare_heads(data, name, count=200):
    """One saved default classifier, whose features take integers unless a precision is chosen."""
    rows = draws.draw(data, name, 0)
    truth = draws.numbers(rows.labelled, rows.test.head(count))
    record, probabilities = {"model": "default fit", "data": name, "shots": 0, "rows": count}, []
    with tempfile.TemporaryDirectory() as folder:
        PromptClassifier().fit(rows.labelled).save(folder)
        for dtype in ("auto", "float32"):
            probabilities.append(load(folder, dtype=dtype).predict_proba(rows.test.head(count)))
            record[f"calibrated_nce_{dtype}"] = normalized_cross_entropy(truth, probabilities[-1])
    return record | {"mean_probability_gap": float(abs(probabilities[0] - probabilities[1]).mean())}


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--heads", action="store_true", help="compare the default fit, and not scores")
    given = parser.parse_args()
    if given.heads:
        common.publish("precision_heads", [compare_heads(given.data, name) for name in ("sst2", "trec", "nsmc")])
    else:
        common.publish("precision", [compare(given.data, *case) for case in CASES])
