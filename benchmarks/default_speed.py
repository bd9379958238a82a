"""Time the default `fit` and `predict` beside SetFit's: python benchmarks/default_speed.py DATA --python PYTHON

Each side runs at its own defaults, without our cache. Fits include loading the models, and predictions do not.
"""

import tempfile
import time
from pathlib import Path

import common
import draws
import numpy as np
import setfit_baselines

from calibrant import PromptClassifier
from calibrant.backends import local  # noqa: F401 (neither side's time holds its imports)


def measure(given, name):
    rows = draws.draw(given.data, name, 0)
    rows = rows._replace(test=rows.test.head(given.rows), further=rows.further.head(1))
    started = time.perf_counter()
    classifier = PromptClassifier(cache=False).fit(rows.labelled)
    fitted = time.perf_counter()
    classifier.predict(rows.test)
    record = {
        "data": name,
        "fit_seconds": fitted - started,
        "rows_per_second": given.rows / (time.perf_counter() - fitted),
    }
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.npz")
        setfit_baselines.fit(given.python, name, rows, False, out, 1 if given.predict_only else -1)
        with np.load(out) as peer:
            record["setfit_fit_seconds"] = None if given.predict_only else float(peer["fit_seconds"])
            return record | {"setfit_rows_per_second": given.rows / float(peer["predict_seconds"])}


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--python", required=True, help="of an environment with setfit")
    parser.add_argument("--sets", nargs="+", default=["sst2", "ag_news", "trec"])
    parser.add_argument("--rows", type=int, default=250)
    parser.add_argument("--predict-only", action="store_true", help="train SetFit for one step only")
    arguments = parser.parse_args()
    common.publish("default_speed", [measure(arguments, name) for name in arguments.sets])
