"""Every method on Phi-1.5 and SocialIQA, with the paper's checked prompt: python benchmarks/methods.py DATA

It needs the peers of calibrators.py, and takes about 20 minutes on two cores. Methods that ask the model again are
judged on 100 rows. The others are judged on those too, and on all the validation rows that they were not fitted on.
"""

import warnings

import calibrators
import common
import numpy as np
from scipy.special import log_softmax

from calibrant.backends import Runtime, open_backend
from calibrant.backends.scoring import Scorer
from calibrant.calibration import AffineCalibrator, cross_validate
from calibrant.calibration.frequencies import label_entropy
from calibrant.data.reading import read_table
from calibrant.data.task import as_task
from calibrant.methods import Method
from calibrant.metrics import normalized_cross_entropy
from calibrant.prompts.examples import read_examples

ASKING = ("contextual", "domain-context", "pride", "cyclic", "vote", "reasoning", "multiple-evidence")
TEST = 100


def main():
    warnings.simplefilter("ignore")
    data = common.parser(__doc__).parse_args().data
    table = read_table(data / "social_i_qa" / "validation.jsonl")
    examples = read_examples(as_task(common.task_file("social_i_qa")), table, sees_ahead=False)
    plain = Scorer(open_backend(common.PHI, Runtime()), examples.task)
    scores = plain.score(examples.rows)
    logits, labels = log_softmax(scores.logits[0].astype(float), 1), scores.labels
    folds = cross_validate(AffineCalibrator(), logits, labels)
    found = {"raw": logits, "affine, 5 folds": folds}
    whole = [{"scores": name, "nce": normalized_cross_entropy(labels, own, log=True)} for name, own in found.items()]
    common.publish("phi_social_i_qa", whole)

    test, rest = np.split(np.random.default_rng(0).permutation(len(labels)), [TEST])
    truth, records = labels[test], []

    def losses(log_probabilities):
        return -log_probabilities[np.arange(TEST), truth] / label_entropy(truth)

    def add(count, name, fits, **more):
        own = np.mean(list(map(losses, fits)), 0)
        figures = {"accuracy": np.mean([fit.argmax(1) == truth for fit in fits]), "nce": own.mean()}
        margin = 1.645 * np.std(own - losses(logits[test]), ddof=1) / TEST**0.5  # of the difference from raw
        records.append({"labels": count, "method": name, **figures, "margin": margin, **more})

    for count in (0, 16, 100, 1000):
        for name, method in (calibrators.METHODS if count else calibrators.LABEL_FREE).items():
            draws = [np.random.default_rng(seed).permutation(rest)[: count or 100] for seed in range(calibrators.DRAWS)]
            fits = [method(logits[seen], labels[seen] if count else np.full(100, -1), logits[test]) for seen in draws]
            add(count, name, fits, nce_on_all=calibrators.mean_nce(method, logits, labels, count)[0])
    for method in map(Method, ASKING):
        scorer = method.scorer(plain)
        asked = scorer.score([examples.rows[index] for index in test])
        seen = scores.rows(rest[:400]) if scorer is plain else asked
        calibrator = method.fit(scorer, [examples.rows[index] for index in rest[:400]], seen)
        add(0, method.name, [calibrator.predict_log_proba(asked.logits)])
        common.publish("methods", records)


if __name__ == "__main__":
    main()
