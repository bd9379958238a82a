"""The default `fit` beside SetFit's stored results, on the same draws: python benchmarks/default_recipe.py DATA

Each finished fit's probabilities are kept in --work, so a killed run resumes. Empty it after changing the recipe.
"""

from pathlib import Path

import common
import draws
import numpy as np
import remembering
from scipy.special import log_softmax

from calibrant import PromptClassifier
from calibrant.calibration import named

RESAMPLES = 2000


def ours(rows, with_unlabelled, path):
    if not path.exists():
        fitted = PromptClassifier().fit(rows.labelled, unlabeled=rows.unlabelled if with_unlabelled else None)
        np.save(path, fitted.predict_log_proba(rows.test))
    return np.load(path)


def theirs(rows, path):
    """As it comes, and after whichever calibrator does better with the further labels."""
    with np.load(path) as stored:
        test, further = (stored[name].astype(float) for name in ("test", "further"))
    fits = [
        named(name).fit(further, draws.numbers(rows.labelled, rows.further)) for name in ("temperature", "bayesian")
    ]
    truth = draws.numbers(rows.labelled, rows.test)
    best = min((fit.predict_log_proba(test) for fit in fits), key=lambda found: draws.outcomes(found, truth)[1].mean())
    return {"setfit": log_softmax(test, 1), "setfit calibrated": best}


def resampled(values):
    """The mean, and the means of resamples of the test rows."""
    picks = np.random.default_rng(len(values)).integers(len(values), size=(RESAMPLES, len(values)))
    return np.append(values.mean(), values[picks].mean(1))


def record(name, method, count, figures):
    """`figures` holds accuracy, NCE and perhaps the gain over SetFit on the draws that it has, each resampled."""
    found = {"data": name, "method": method, "draws": count, "accuracy": figures[0][0], "nce": figures[1][0]}
    if len(figures) > 2:
        low, high = np.quantile(figures[2][1:], [0.05, 0.95])
        found |= {"gain": figures[2][0], "gain_low": low, "gain_high": high}
    return found


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", default=list(draws.DRAWS))
    parser.add_argument("--unlabelled", nargs="*", default=list(draws.DRAWS), help="the sets to also fit with them")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    records, by_method = [], {}
    remembering.start()
    for name in given.sets:
        results = {}
        for number in range(draws.DRAWS[name]):
            rows = draws.draw(given.data, name, number)
            if number == 0 and name in draws.REPEATED:
                remembering.read(rows)
            truth = draws.numbers(rows.labelled, rows.test)
            found = {"calibrant": ours(rows, False, given.work / f"{name}-{number}.npy")}
            if name in given.unlabelled:
                found["calibrant with unlabelled"] = ours(rows, True, given.work / f"{name}-{number}-unlabelled.npy")
            if draws.stored(name, number).exists():
                found |= theirs(rows, draws.stored(name, number))
            for method, log_probabilities in found.items():
                results.setdefault(method, {})[number] = draws.outcomes(log_probabilities, truth)
        for method, own in results.items():
            figures = list(np.mean(list(own.values()), axis=0))
            if "setfit" in results and method.startswith("calibrant"):
                figures.append(np.mean([own[number][0] - peer[0] for number, peer in results["setfit"].items()], 0))
            by_method.setdefault(method, []).append(list(map(resampled, figures)))
            records.append(record(name, method, len(own), by_method[method][-1]))
    for method, sets in by_method.items():
        if len(sets) == len(given.sets):
            records.append(record("mean", method, None, [np.mean(own, 0) for own in zip(*sets, strict=False)]))
    common.publish("default_recipe", records)


if __name__ == "__main__":
    main()
