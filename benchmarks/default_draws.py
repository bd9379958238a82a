"""The default `fit` over many draws, for its interval, `suggest` and 64 labels: python benchmarks/default_draws.py DATA

The labelled rows are drawn from the 1,000 training rows that default_recipe.py takes as unlabelled.
"""

import common
import draws
import numpy as np
import polars as pl
import remembering

from calibrant import PromptClassifier

INTERVALS, SUGGESTIONS, LARGE = 50, 20, 10  # draws on each data set
SUGGESTED = 20


def drawn(pool, per_class, seed):
    shuffled = pool.sample(fraction=1, shuffle=True, seed=seed)
    is_taken = pl.int_range(pl.len()).over("label") < per_class
    return shuffled.filter(is_taken), shuffled.filter(~is_taken)


def judged(labelled, test):
    fitted = PromptClassifier().fit(labelled)
    accuracy, nce = draws.outcomes(fitted.predict_log_proba(test), draws.numbers(labelled, test)).mean(1)
    low, high = fitted.estimate_.accuracy_interval
    return fitted, {"accuracy": accuracy, "nce": nce, "interval_holds": 100.0 * (low <= accuracy / 100 <= high)}


def measure(rows):
    for seed in range(INTERVALS):
        labelled, others = drawn(rows.unlabelled, draws.PER_CLASS, seed)
        fitted, first = judged(labelled, rows.test)
        yield {"labels": "8 per class"} | first
        if seed < SUGGESTIONS:
            suggested = others[fitted.suggest(others.drop("label"), SUGGESTED)["row"] - 1]
            ours, chance = (
                judged(pl.concat([labelled, more]), rows.test)[1]
                for more in (suggested, others.sample(SUGGESTED, seed=seed))
            )
            yield {"labels": f"and {SUGGESTED} random"} | chance
            yield {"labels": f"and {SUGGESTED} suggested", "gain": ours["accuracy"] - chance["accuracy"]} | ours
        if seed < LARGE:
            yield {"labels": "64 per class"} | judged(drawn(rows.unlabelled, 64, seed)[0], rows.test)[1]


def main():
    data, records = common.parser(__doc__).parse_args().data, []
    remembering.start()
    for name in draws.REPEATED:
        rows = draws.draw(data, name, 0)
        remembering.read(rows)
        records += [{"data": name} | record for record in measure(rows)]
    table = pl.DataFrame(records, infer_schema_length=None)
    margin = 1.645 * pl.col("gain").std() / np.sqrt(pl.len())
    groups = pl.concat([table, table.with_columns(data=pl.lit("all"))]).group_by("data", "labels", maintain_order=True)
    common.publish("default_draws", groups.agg(pl.all().mean(), gain_margin=margin, draws=pl.len()).to_dicts())


if __name__ == "__main__":
    main()
