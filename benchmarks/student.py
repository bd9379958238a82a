"""`fit --distill` beside its teacher, on the first draw and 1,000 unlabelled rows: python benchmarks/student.py DATA"""

import common
import draws
import remembering

from calibrant import PromptClassifier


def measure(data, name):
    rows, record = draws.draw(data, name, 0), {"data": name}
    remembering.read(rows)
    for who in ("teacher", "student"):
        fitted = PromptClassifier(distill=who == "student").fit(rows.labelled, unlabeled=rows.unlabelled)
        outcomes = draws.outcomes(fitted.predict_log_proba(rows.test), draws.numbers(rows.labelled, rows.test))
        record[f"{who}_accuracy"], record[f"{who}_nce"] = outcomes.mean(1)
    print(record, flush=True)
    return record


if __name__ == "__main__":
    folder = common.parser(__doc__).parse_args().data
    remembering.start()
    common.publish("student", [measure(folder, name) for name in draws.REPEATED])
