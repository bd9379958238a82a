"""Time the default `fit` and `predict` beside SetFit's: python benchmarks/default_speed.py DATA --python PYTHON

Each side runs at its own defaults, without our cache. Fits include loading the models, and predictions do not.
"""

import tempfile
from pathlib import Path

import common
import draws
import numpy as np
import setfit_baselines

from calibrant import PromptClassifier
from calibrant.backends import local  # noqa: F401 (neither side's time holds its imports)


def measure(given, name):
    rows = draws.draw(given.data, name, 0)
    count = given.rows // (4 if name == "yelp_review_full" else 1)
    rows = rows._replace(test=rows.test.head(count), further=rows.further.head(1))
    seconds, classifier = common.timed(lambda: PromptClassifier(cache=False).fit(rows.labelled))
    record = {"data": name, "fit_seconds": seconds, "rows_per_second": rate(classifier, rows.test)}
    if name in given.students:  # its speed does not depend on how long it was trained
        student = PromptClassifier(distill=True, training={"student_epochs": 1}, cache=False)
        student.fit(rows.labelled, unlabeled=rows.unlabelled.head(100))
        record["student_rows_per_second"] = rate(student, rows.test)
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.npz")
        setfit_baselines.fit(given.python, name, rows, False, out, -1 if name in given.whole_fits else 1)
        with np.load(out) as peer:
            record["setfit_fit_seconds"] = float(peer["fit_seconds"]) if name in given.whole_fits else None
            record["setfit_rows_per_second"] = count / float(peer["predict_seconds"])
    print(record, flush=True)
    return record


def rate(classifier, table):
    return table.height / common.timed(lambda: classifier.predict(table))[0]


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--python", required=True, help="of an environment with setfit")
    parser.add_argument("--sets", nargs="+", default=list(draws.DRAWS))
    parser.add_argument("--rows", type=int, default=250, help="to predict; a quarter as many of the long reviews")
    parser.add_argument("--students", nargs="*", default=["sst2", "ag_news", "trec"])
    parser.add_argument("--whole-fits", nargs="*", default=["sst2"], help="on the others, SetFit trains for one step")
    arguments = parser.parse_args()
    common.publish("default_speed", [measure(arguments, name) for name in arguments.sets])
