"""`fit` with no options on multiple choice, from 24 labelled rows: python benchmarks/default_choice.py DATA"""

import common

from calibrant import PromptClassifier

LABELLED, TEST = 24, 200
COLUMNS = {"social_i_qa": ["*"], "arc_easy": ["*"], "hellaswag": ["ctx", "endings", "label"]}


def measure(data, name):
    table = common.shuffled(data / name / common.SETS[name][1], seed=2).select(COLUMNS[name])
    found = PromptClassifier().fit(table.head(LABELLED)).evaluate(table.slice(LABELLED, TEST))
    return {"data": name} | {key: found[key] for key in ("rows", "accuracy", "nce")}


if __name__ == "__main__":
    folder = common.parser(__doc__).parse_args().data
    common.publish("default_choice", [measure(folder, name) for name in COLUMNS])
