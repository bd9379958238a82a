"""Every calibrator that needs only scores, beside its peers: python benchmarks/calibrators.py DATA

It needs `pip install psrcal probmetrics numba`. Each figure is the mean NCE of 20 draws, on all the other rows.
With 0 labels, 100 rows are drawn and their labels are hidden.
"""

import warnings
from functools import partial

import common
import numpy as np
import torch
from probmetrics.calibrators import get_calibrator
from psrcal.calibration import AffineCalLogLoss
from scipy.special import log_softmax
from sklearn.calibration import _TemperatureScaling

from calibrant.calibration import named
from calibrant.metrics import normalized_cross_entropy

SETS = ("sst2_gpt2", "sst2_gpt2_4shot", "agnews_gpt2", "iemocap_wav2vec_pt")
DRAWS = 20


def ours(method, scores, labels, new):
    return named(method).fit(scores, labels).predict_log_proba(new)


def psrcal(scores, labels, new):
    fit = AffineCalLogLoss(torch.tensor(scores), torch.tensor(labels), bias=True)
    fit.train(quiet=True)
    return fit.calibrate(torch.tensor(new)).detach().numpy()


def scikit_learn(scores, labels, new):
    """The class behind CalibratedClassifierCV(method="temperature"), which itself refuses an absent class."""
    return log_softmax(_TemperatureScaling().fit(scores, labels).beta_ * new, 1)


def probmetrics(method, scores, labels, new):
    fit = get_calibrator(method, calibrate_with_mixture=True).fit(np.exp(scores), labels)
    return np.log(fit.predict_proba(np.exp(new)))


LABEL_FREE = {name: partial(ours, name) for name in ("raw", "batch", "prior-matching", "bayesian")}
METHODS = LABEL_FREE | {name: partial(ours, name) for name in ("affine", "temperature", "vector")}
METHODS |= {"psrcal": psrcal, "scikit-learn temperature": scikit_learn}
METHODS |= {f"probmetrics {name}": partial(probmetrics, name) for name in ("temp-scaling", "logistic")}


def mean_nce(method, scores, labels, count):
    """Draws on which a method fails are counted, and left out of its mean."""
    random, results = np.random.default_rng(1), []
    for _ in range(DRAWS):
        seen, new = np.split(random.permutation(len(labels)), [count or 100])
        try:
            found = method(scores[seen], labels[seen] if count else np.full(len(seen), -1), scores[new])
            results.append(normalized_cross_entropy(labels[new], found, log=True))
        except (ValueError, RuntimeError, IndexError):
            continue
    return (float(np.mean(results)) if results else None), DRAWS - len(results)


def main():
    warnings.simplefilter("ignore")
    folder = common.parser(__doc__).parse_args().data / "logits"
    files = {name: np.load(folder / f"{name}.npz") for name in SETS}
    sets = {
        name: (log_softmax(file["logits"].astype(float), 1), file["labels"].astype(int)) for name, file in files.items()
    }
    records = []
    for count in (0, 16, 100, 1000):
        for name, method in (METHODS if count else LABEL_FREE).items():
            results = {data: mean_nce(method, *arrays, count) for data, arrays in sets.items()}
            record = {"labels": count, "method": name} | {data: nce for data, (nce, _) in results.items()}
            records.append(record | {"failed_draws": sum(failed for _, failed in results.values())})
    common.publish("calibrators", records)


if __name__ == "__main__":
    main()
