import numpy as np
import pytest

from calibrant.data.scores import Scores
from calibrant.selection import criteria
from calibrant.selection.ranking import halving
from calibrant.selection.words import best_words


def made_up(strengths, rows=200, bias=0.0):
    random = np.random.default_rng(0)
    labels = np.arange(rows) % 2
    logits = random.normal(size=(len(strengths), rows, 2)) + np.multiply.outer(strengths, np.eye(2)[labels])
    return Scores(logits + np.multiply.outer(bias, [1, 0])[..., None, :], np.ones((rows, 2), bool), labels)


@pytest.mark.parametrize("judge", [criteria.mutual_information, criteria.agreement, criteria.accuracy])
def test_the_more_telling_prompt_scores_higher(judge):
    assert np.argsort(-judge(made_up([1.0, 4.0, 0.0, 2.0]))).tolist() == [1, 3, 0, 2]


def test_known_values():
    certain = Scores(np.log([[[1, 1e-30], [1e-30, 1]], [[0.9, 0.1], [0.9, 0.1]]]), np.ones((2, 2), bool), np.arange(2))
    assert criteria.mutual_information(certain) == pytest.approx([np.log(2), 0])
    assert criteria.global_entropy(certain) == pytest.approx([np.log(2), 0])
    assert criteria.accuracy(certain).tolist() == criteria.agreement(certain).tolist() == [1, 0.5]


def test_nce_sees_through_a_bias_that_ruins_accuracy():
    scores = made_up([3.0, 1.0], bias=np.array([20.0, 0.0]))
    assert criteria.accuracy(scores).argmax() == 1 and criteria.nce(scores).argmin() == 0


def test_similarity_compares_each_row_with_its_own_labels_sentence():
    sentences, rows = np.array([[2.0, 0], [0, 3.0]]), np.array([[5.0, 0], [0, 1.0]])
    found = [criteria.similarity(sentences, rows, np.array(labels)) for labels in ([0, 1], [1, 0], [-1, -1])]
    assert found == [1, 0, 0.5]


def test_halving_finds_the_best_for_a_fraction_of_the_scoring():
    strengths = np.linspace(0, 1.5, 32)
    strengths[[5, 20]] = 4, 3
    scores, cells = made_up(strengths, rows=1024), []

    def scores_of(templates, start, stop):
        cells.append(len(templates) * (stop - start))
        return Scores(scores.logits[templates, start:stop], scores.valid[start:stop], scores.labels[start:stop])

    order, values, counts = halving(scores_of, 32, 1024, top=2)
    assert order[:2].tolist() == [5, 20] and counts[order].tolist() == sorted(counts, reverse=True)
    assert values[5] == criteria.nce(scores)[5] and sum(cells) == counts.sum() < 32 * 1024 / 5


def test_words_that_tell_a_label_apart_beat_likelier_ones_and_none_is_shared():
    labels = np.array([0, 0, 1, 1, 2, 2])
    probabilities = np.full((6, 12), 0.001)
    probabilities[:, 0] = 0.5
    for label in range(3):
        probabilities[labels == label, 1 + label] = 0.1
    chosen = best_words(np.log(probabilities), labels, 3)
    assert [own[0] for own in chosen] == [1, 2, 3] and len({word for own in chosen for word in own}) == 9
