"""Which rows to label next: typical rows of the different kinds that the classifier is unsure about."""

from collections.abc import Sequence

import numpy as np

from calibrant.classifier.predictor import Predictor
from calibrant.errors import CalibrantError
from calibrant.heads.reader import Headed
from calibrant.heads.views import features
from calibrant.prompts.rows import Row
from calibrant.prompts.sampling import sample

MOST_ROWS = 5000  # that are scored; among more, better ones are hardly found


def suggest(predictor: Predictor, rows: Sequence[Row], count: int) -> tuple[list[Row], np.ndarray]:
    """Up to `count` rows, the most useful first, with their probabilities."""
    seen, seed = set(predictor.record.fitted_on), predictor.record.seed
    fresh = {key: row for row in reversed(rows) if (key := row.fingerprint) not in seen and not row.is_empty}
    if count < 1 or not fresh:
        raise CalibrantError("there is no row to suggest. Ask for one or more, among rows that the fit has not seen.")
    rows, scorer = sample(list(fresh.values()), max(MOST_ROWS, count), seed), predictor.scorer
    if isinstance(scorer, Headed):
        with scorer.reporting(len(rows), rows) as advance:
            reading = scorer.reader.read(rows, lambda done: advance(done * scorer.prompts_per_row))
        probabilities = predictor.calibrator.predict_proba(scorer.views(reading))
        vectors = np.hstack(features(reading, scorer.views.shares, scorer.views.locations) or [probabilities])
    else:
        vectors = probabilities = np.exp(predictor.log_probabilities(rows))
    chosen = worth_labelling(probabilities, vectors, count, seed)
    return [rows[index] for index in chosen], probabilities[chosen]


def worth_labelling(probabilities: np.ndarray, vectors: np.ndarray, count: int, seed: int) -> np.ndarray:
    """k-means with doubt as the weight (Prabhu et al. 2021), and from each cluster the row nearest to its centre."""
    from sklearn.cluster import KMeans

    doubt = 1 - probabilities.max(1) + 1e-3
    clusters = min(count, len(np.unique(vectors, axis=0)))
    means = KMeans(clusters, n_init=1, random_state=seed).fit(vectors, sample_weight=doubt)
    distances = means.transform(vectors)[np.arange(len(vectors)), means.labels_]
    order = np.lexsort((distances, -np.bincount(means.labels_, doubt)[means.labels_]))
    is_first = np.append(True, np.diff(means.labels_[order]) != 0)
    return np.concatenate([order[is_first], order[~is_first]])[:count]
