"""Rerun the prompt-selection paper's comparison: each pattern alone, then its models A to E.

    python benchmarks/prompt_selection.py DATA --work FOLDER

The defaults suit two cores. The paper's size is
    --model FacebookAI/roberta-large --max-length 512 --unlabelled 10000 --validation 10000 --test 10000
Every finished model leaves its scores in the work folder, so a stopped run goes on where it was.
"""

import hashlib
import json
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import combinations
from multiprocessing import get_context
from pathlib import Path

import common
import numpy as np
import torch
import yelp
from scipy.stats import binomtest

from calibrant.backends import Runtime, open_backend
from calibrant.backends.scoring import Scorer
from calibrant.files import replacing
from calibrant.finetune import ensemble
from calibrant.finetune.pet import Pet
from calibrant.finetune.predictors import Student
from calibrant.finetune.settings import Training
from calibrant.finetune.workshop import Workshop
from calibrant.selection import ranking

# By the patterns' numbers. Model E is the four members with the best validation accuracy.
MODELS = {"A": (5, 6, 12, 13), "B": (3, 5, 7, 13), "C": (1, 2, 4, 10), "D": (5, 8, 9, 10)}


def options():
    parser = common.parser(__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--model", default="FacebookAI/roberta-base")
    parser.add_argument("--only-a", action="store_true", help="train model A and nothing else")
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    parser.add_argument("--training-length", type=int, help="tokens in training, if fewer than --max-length")
    sizes = {"max-length": 128, "labelled": 100, "unlabelled": 1000, "validation": 1000, "test": 1000}
    for name, default in (sizes | {"epochs": 8, "student-epochs": 1, "seed": 0, "jobs": 2}).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    return parser.parse_args()


class Experiment:
    def __init__(self, given):
        self.given = given
        sizes = (given.labelled, given.unlabelled, given.validation, given.test)
        self.task, self.labelled, unlabelled, self.validation, self.test = yelp.splits(given.data, *sizes)
        self.unlabelled = [replace(row, label=-1) for row in unlabelled]
        settings = {name: value for name, value in vars(given).items() if name not in ("data", "work", "jobs")}
        self.folder = given.work / hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:12]

    def kept(self, name, compute):
        """The arrays that `compute` gives, and the seconds it took, from this run or an earlier one."""
        path = self.folder / f"{name}.npz"
        if not path.exists():
            started = time.perf_counter()
            arrays = compute()
            with replacing(path) as temporary:
                np.savez(temporary, seconds=time.perf_counter() - started, **arrays)
            print(f"{name}: {time.perf_counter() - started:.0f} s", flush=True)
        return dict(np.load(path))

    def pet(self):
        given = self.given
        backend = open_backend(given.model, Runtime(cache=False), max_length=given.max_length)
        length = given.training_length or given.max_length
        training = Training(
            epochs=given.epochs,
            learning_rate=given.learning_rate,
            max_length=length,
            student_epochs=given.student_epochs,
        )
        return Pet(backend, self.task, self.labelled, self.unlabelled, training, given.seed, Workshop(None))

    def member(self, number):
        def train():
            pet, parts = self.pet(), [self.labelled, self.unlabelled, self.validation, self.test]
            before = Scorer(pet.backend, self.task.replace(templates=self.task.templates[number - 1]))
            before = before.score(self.labelled).logits[0]
            pet.backend.unload()
            logits = pet.scores(number - 1, pet.member(number - 1), [row for part in parts for row in part])
            split = np.split(logits, np.cumsum([len(part) for part in parts[:-1]]))
            return dict(zip(("labelled", "unlabelled", "validation", "test"), split, strict=True), before=before)

        return self.kept(f"member-{number}", train)

    def stacked(self, numbers):
        """These members' arrays, stacked, and their weights in an ensemble."""
        members = [self.member(number) for number in numbers]
        stack = {name: np.array([member[name] for member in members]) for name in members[0]}
        return stack, ensemble.member_weights(stack["before"], stack["labelled"], labels(self.labelled), "accuracy")

    def ensemble_hits(self, numbers):
        stack, weights = self.stacked(numbers)
        return hits(ensemble.combined(stack["test"], weights), self.test)

    def student_hits(self, numbers):
        def train():
            pet, (stack, weights) = self.pet(), self.stacked(numbers)
            student = Student(pet.backend, self.task, pet.student(stack["unlabelled"], weights))
            return {"test": student.score(self.test).logits[0]}

        return hits(self.kept(f"student-{'-'.join(map(str, numbers))}", train)["test"], self.test)

    def choices(self):
        """Each criterion's four patterns, from the labelled rows and the untrained model, with its seconds."""
        backend = self.pet().backend

        def by_ranking(criterion):
            backend.engine  # noqa: B018 - loading is not timed
            return {"order": [one.index for one in ranking.rank(backend, self.task, self.labelled, criterion, 4, 0)]}

        def by_scores():  # these criteria all read the same scores, and take no time of their own
            scores = Scorer(backend, self.task).score(self.labelled)
            return {name: np.argsort(-judge(scores), kind="stable") + 1 for name, judge in ranking.BY_SCORES.items()}

        by_ranking("random")
        ranked = {name: self.kept(name, partial(by_ranking, name)) for name in ("similarity", "nce")}
        shared = self.kept("criteria", by_scores)
        ranked |= {name: {"order": shared[name], "seconds": shared["seconds"]} for name in ranking.BY_SCORES}
        return {name: (tuple(sorted(one["order"][:4].tolist())), float(one["seconds"])) for name, one in ranked.items()}


def labels(rows):
    return np.array([row.label for row in rows])


def hits(logits, rows):
    return logits.argmax(-1) == labels(rows)


def accuracy(name, right):
    low, high = binomtest(int(right.sum()), len(right)).proportion_ci(0.9, "wilson")
    return {name: float(right.mean()), f"{name}_low": low, f"{name}_high": high}


def among_all(experiment, choices):
    """Each choice against every ensemble of four. The interval is of the difference from their mean, over test rows."""
    numbers = range(1, len(experiment.task.templates) + 1)
    everything = {four: experiment.ensemble_hits(four) for four in combinations(numbers, 4)}
    accuracies, typical = np.mean(list(everything.values()), 1), np.mean(list(everything.values()), 0)
    records = []
    for name, (chosen, seconds) in (choices | {"all": (tuple(numbers), None)}).items():
        right = experiment.ensemble_hits(chosen)
        gains = right - typical
        record = {"criterion": name, "patterns": " ".join(map(str, chosen)), "seconds": seconds}
        record |= accuracy("ensemble", right) | {
            "gain": gains.mean(),
            "gain_90": 1.645 * gains.std() / len(gains) ** 0.5,
        }
        records.append(
            record | {"better": (accuracies > right.mean()).sum(), "tied": (accuracies == right.mean()).sum()}
        )
    spread = {"ensembles": len(accuracies), "mean": accuracies.mean(), "sd": accuracies.std()}
    return records, [spread | {f"percentile_{p}": np.percentile(accuracies, p) for p in (0, 5, 50, 95, 100)}]


def main():
    given = options()
    experiment, name = Experiment(given), f"selection_{given.model.split('/')[-1]}"
    numbers = MODELS["A"] if given.only_a else range(1, len(experiment.task.templates) + 1)
    choices = {} if given.only_a else experiment.choices()
    cores = max(torch.get_num_threads() // given.jobs, 1)
    with ProcessPoolExecutor(given.jobs, get_context("spawn"), torch.set_num_threads, (cores,)) as pool:
        members = dict(zip(numbers, pool.map(experiment.member, numbers), strict=True))
        alone = {number: hits(member["test"], experiment.test) for number, member in members.items()}
        weights = experiment.stacked(numbers)[1]
        common.publish(
            f"{name}_patterns",
            [
                {"pattern": number, "collapsed": not weight} | accuracy("accuracy", alone[number])
                for number, weight in zip(numbers, weights, strict=True)
            ],
        )
        models = {"A": MODELS["A"]}
        if not given.only_a:
            best = sorted(numbers, key=lambda n: -hits(members[n]["validation"], experiment.validation).mean())
            models = MODELS | {"E": tuple(sorted(best[:4]))}
            named = {f"model {letter}": (models[letter], None) for letter in "ABCDE"}
            criteria, spread = among_all(experiment, choices | named)
            common.publish(f"{name}_criteria", criteria)
            common.publish(f"{name}_spread", spread)
        records = [
            {"model": letter, "patterns": " ".join(map(str, chosen)), "members": np.mean([alone[n] for n in chosen])}
            | accuracy("ensemble", experiment.ensemble_hits(chosen))
            | accuracy("distilled", distilled)
            for (letter, chosen), distilled in zip(
                models.items(), pool.map(experiment.student_hits, models.values()), strict=True
            )
        ]
    common.publish(f"{name}_models", records)


if __name__ == "__main__":
    main()
