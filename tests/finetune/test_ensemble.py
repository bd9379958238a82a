import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrant.finetune.ensemble import combined, confident_labels, member_weights, soft_labels, teachers

LABELS = np.array([0, 1] * 10)


def member(right):
    """Confident logits that are right on the first so many rows."""
    return 8.0 * np.eye(2)[np.where(np.arange(20) < right, LABELS, 1 - LABELS)]


def test_members_are_weighted_by_their_accuracy_before_training():
    before, after = np.array([member(18), member(12)]), np.array([member(20), member(19)])
    assert member_weights(before, after, LABELS, "accuracy") == pytest.approx([0.6, 0.4])
    assert member_weights(before, after, LABELS, "uniform") == pytest.approx([0.5, 0.5])


def test_a_collapsed_member_does_not_drag_the_ensemble_down():
    after = np.array([member(20), np.tile([100.0, 0.0], (20, 1)), member(19)])
    weights = member_weights(np.array([member(11), member(20), member(11)]), after, LABELS, "accuracy")
    assert weights.tolist() == [0.5, 0, 0.5]
    assert (combined(after, weights).argmax(1) == LABELS)[:19].all()


def test_some_member_is_always_left():
    assert member_weights(np.array([member(0)] * 2), np.array([member(3), member(5)]), LABELS, "accuracy").tolist() == [
        0,
        1,
    ]


def test_soft_labels_are_at_temperature_2_and_respect_missing_options():
    logits = np.array([[[2.0, 0, -np.inf]], [[6.0, 0, -np.inf]], [[0, 9, -np.inf]]])
    assert soft_labels(logits, np.array([0.5, 0.5, 0]))[0] == pytest.approx([0.8808, 0.1192, 0], abs=1e-4)


@given(st.lists(st.sampled_from([0.0, 0.5, 1.0]), min_size=1, max_size=13).filter(any), st.integers(0, 12))
def test_every_member_has_a_sound_teacher_other_than_itself_if_there_is_one(weights, pupil):
    pupil %= len(weights)
    chosen = teachers(np.array(weights), pupil, np.random.default_rng(0)).nonzero()[0].tolist()
    sound = np.flatnonzero(weights).tolist()
    assert chosen and set(chosen) <= set(sound) and (pupil not in chosen or sound == [pupil])


def test_a_class_that_is_never_predicted_still_gets_its_share_of_rows():
    third = np.linspace(0.01, 0.2, 100)
    probabilities = np.stack([np.tile([0.7, 0.1], 50), np.tile([0.1, 0.7], 50), third], 1)
    labels = confident_labels(probabilities, np.array([20, 10, 5]), np.random.default_rng(0))
    assert np.bincount(labels + 1).tolist() == [65, 20, 10, 5]
    assert (labels[-5:] == 2).all() and (labels[1::2] != 0).all() and (labels[::2] != 1).all()


def test_too_few_rows_keep_the_class_ratios():
    labels = confident_labels(np.tile([0.9, 0.1], (12, 1)), np.array([200, 100]), np.random.default_rng(0))
    assert np.bincount(labels).tolist() == [8, 4]
