"""What to expect of beta before fitting it: the model's taste for each label, and the label frequencies.

Both are means over few rows, so both are shrunk: the mean of n rows is trusted by n / (n + a), as if `a` more
rows had shown no effect. `a` is averaged over a grid, each value by how well it explains the rows.
"""

import numpy as np

from calibrant.calibration.inputs import Floats, Mask
from calibrant.calibration.softmax import centre_rows

OFFSET_PSEUDO_ROWS = np.geomspace(0.1, 100, 16)
FREQUENCY_PSEUDO_ROWS_PER_CLASS = np.geomspace(0.5, 32, 16)


def label_offsets(scores: Floats, targets: Floats, valid: Mask, row_weights: Floats) -> Floats:
    """Each prompt's mean score for each label on balanced classes: prompts x labels.

    It fits `score = offset + lift * (the label is the true one) + noise`, so that a label which scores high
    because it is common is not mistaken for one that the model favours. `scores` has centred rows, and
    `targets` is one-hot, or all 0 for an unlabelled row.
    """
    cell_weights = valid * row_weights[:, None]
    counts = cell_weights.sum(axis=0)
    rows, freedom = row_weights.sum(), np.count_nonzero(counts) - 1
    truth = centre_rows(targets, valid)

    def column_means(table: Floats) -> Floats:
        return (table * cell_weights).sum(axis=0) / np.maximum(counts, 1e-12)

    contrast = (truth - column_means(truth)) * cell_weights
    offsets = []
    for prompt in scores:
        # Half a row more than was seen keeps the lift from explaining one row per class without any noise.
        lift = max(np.vdot(contrast, prompt), 0.0) / (np.vdot(contrast, truth) + 0.5)
        residuals = prompt - lift * truth
        means = column_means(residuals)
        within, between = np.vdot(cell_weights, (residuals - means) ** 2), counts @ means**2
        inflation = 1 + rows / OFFSET_PSEUDO_ROWS
        unexplained = within + between / inflation + 1e-300
        evidence = -freedom / 2 * (np.log(inflation) + rows * np.log(unexplained))
        offsets.append(means * _trust(counts, OFFSET_PSEUDO_ROWS, evidence))
    return np.array(offsets)


def log_frequencies(targets: Floats, valid: Mask) -> Floats:
    """The log of how much more often each label is true than chance would have it. It is never -inf."""
    rows, columns = len(valid), valid.any(axis=0).sum()
    seen = targets.sum(axis=0)
    chance = (valid / valid.sum(axis=1, keepdims=True)).sum(axis=0)
    excess = (seen - chance) / np.maximum(chance, 1e-12)
    pseudo_rows = FREQUENCY_PSEUDO_ROWS_PER_CLASS
    inflation = 1 + rows / columns / pseudo_rows
    evidence = -((columns - 1) * np.log(inflation) + chance @ excess**2 / inflation) / 2
    return np.log1p(excess * _trust(chance, pseudo_rows, evidence))


def _trust(counts: Floats, pseudo_rows: Floats, log_evidence: Floats) -> Floats:
    """The posterior mean of count / (count + pseudo-rows), for each count."""
    posterior = np.exp(log_evidence - log_evidence.max())
    return np.average(counts[:, None] / (counts[:, None] + pseudo_rows), axis=1, weights=posterior)
