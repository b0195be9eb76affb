"""Labels as people give them: from a class's first files, in very uneven numbers, and with slips."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sarlearn
from sarlearn.graph.knn import KnnGraph
from sarlearn.graph.mislabels import find_mislabels
from sarlearn.graph.source_votes import source_scores
from sarlearn.parameters import GraphParameters

POSES = 300
PLACES = np.concatenate([np.arange(POSES), 10 * POSES + np.arange(POSES)])
SIMILARITY = np.exp(-np.abs(PLACES[:, None] - PLACES) / 60)
SPREAD = [30, 90, 150, 210, 270]


def two_runs(first, second):
    """Two runs of poses, with labels of their own class at these places."""
    neighbours = np.argsort(-SIMILARITY, 1, kind="stable")[:, 1:18]
    labels = np.full(2 * POSES, -1)
    labels[list(first)], labels[[POSES + at for at in second]] = 0, 1
    no_source = np.zeros((2 * POSES, 2)), np.zeros(0, int)
    return KnnGraph.of(np.take_along_axis(SIMILARITY, neighbours, 1), neighbours, labels, *no_source, GraphParameters())


def with_slips(graph, *nodes):
    labels = graph.labels.copy()
    labels[list(nodes)] = 1
    return replace(graph, labels=labels)


def test_labels_side_by_side_reach_as_far_as_one_and_check_nothing():
    bunched, one = two_runs(range(5), range(5)), two_runs([2], [2])
    allowing = bunched.allowing_for_bunched_labels()
    assert bunched.absorption[POSES - 1, 0] < 0.5 < one.absorption[POSES - 1, 0]
    assert allowing.absorption[POSES - 1, 0] == pytest.approx(one.absorption[POSES - 1, 0], abs=0.05)
    assert not len(allowing.checks)


@pytest.mark.parametrize("second", [SPREAD, [150], range(0, POSES, 3)])
def test_labels_that_are_spread_are_not_bunched_however_uneven(second):
    assert two_runs(SPREAD, second).allowing_for_bunched_labels().bunching == 1


def test_a_class_with_many_labels_does_not_shorten_the_reach_of_anothers_only_one():
    graph = two_runs([0], range(0, POSES, 3))
    assert graph.absorption[POSES - 1, 0] < 0.1
    assert graph.allowing_for_class_sizes().absorption[POSES - 1, 0] > 0.5


def test_a_slip_is_found_and_the_right_label_beside_it_is_not():
    assert find_mislabels(with_slips(two_runs(SPREAD, SPREAD), 15)).tolist() == [15]


def test_two_labels_that_confirm_each_other_stand():
    assert not len(find_mislabels(with_slips(two_runs(SPREAD, SPREAD), 120, 121)))


@given(*[st.sets(st.integers(0, POSES - 1), min_size=1, max_size=8)] * 2)
def test_right_labels_are_never_taken_for_slips(first, second):
    assert not len(find_mislabels(two_runs(first, second)))


def test_a_slip_does_not_spread_and_is_still_reported(chains, train_on_chains):
    model = train_on_chains([40 * number + at for number in range(4) for at in (4, 12, 20, 28, 36)], {20: "vehicle-2"})
    guesses = np.array(model.classes)[model.predict(chains).probabilities.argmax(1)]
    assert (guesses != np.array(chains.labels)).sum() <= 1
    assert chains.paths[20] in sarlearn.estimate_accuracy(model).missed
    assert any("not spread" in note for note in model.record.notes)


def test_first_files_as_labels_give_a_note_and_no_false_estimate(train_on_chains):
    model = train_on_chains([40 * number + at for number in range(4) for at in range(5)])
    assert sarlearn.estimate_accuracy(model) is None
    assert any("look alike" in note for note in model.record.notes)


def test_a_source_that_matches_as_closely_as_the_pool_reaches_the_far_poses():
    labels = np.array([0, 1])
    graph = replace(two_runs([], []), source_labels=labels)
    close = SIMILARITY[:, [0, POSES]].astype(np.float32)
    assert (
        source_scores(graph, close, labels)[POSES - 1, 0]
        > source_scores(graph, close - 0.3, labels)[POSES - 1, 0] + 0.2
    )
