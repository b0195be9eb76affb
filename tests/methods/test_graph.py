"""The graph does its work before the network is trained, so these runs take only a few steps."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import sarlearn
from sarlearn import Chips, SarlearnError, evaluate, simulate_chips
from sarlearn.graph.knn import KnnGraph
from sarlearn.graph.pseudo_labels import PseudoLabels, lean_towards
from sarlearn.graph.source_votes import source_scores
from sarlearn.methods.open_set import find_outvoted
from sarlearn.parameters import GraphParameters
from sarlearn.preprocessing.preparation import prepare

QUICK = {"steps": 2, "batch_size": 8, "quiet": True, "device": "cpu"}


@pytest.fixture(scope="module")
def turntable():
    """Four vehicles, each seen every three degrees."""
    return simulate_chips(60, 4, "hard", seed=3, azimuths=(0, 180))


@pytest.fixture(scope="module")
def new_chips():
    return simulate_chips(30, 4, "hard", seed=4, azimuths=(0, 180))


@pytest.fixture(scope="module")
def two_labels(turntable):
    """Two labels for each of the first three vehicles. The fourth is a stranger."""
    return turntable.select([15, 45, 75, 105, 135, 165])


@pytest.fixture(scope="module")
def model(two_labels, turntable):
    return sarlearn.train(labeled=two_labels, unlabeled=turntable, **QUICK)


def clusters(lengths, labels=(), alike=()):
    """A graph of chips on separate lines, where each is most like those beside it. `labels` are (node, class).

    `alike` are two nodes that match by chance as well as neighbours do.
    """
    places = np.concatenate([1000 * line + np.arange(length) for line, length in enumerate(lengths)])
    similarity = np.exp(-np.abs(places[:, None] - places) / 60)
    similarity[list(alike), list(alike[::-1])] = np.exp(-1 / 60)
    np.fill_diagonal(similarity, -1)
    neighbours = np.argsort(-similarity, 1, kind="stable")[:, :17]
    classes = np.array([dict(labels).get(node, -1) for node in range(len(places))])
    no_source = np.zeros((len(places), 2)), np.zeros(0, int)
    return KnnGraph.of(
        np.take_along_axis(similarity, neighbours, 1), neighbours, classes, *no_source, GraphParameters()
    )


def test_a_walk_ends_at_its_own_clusters_label_or_leaks():
    graph = clusters([30, 20, 25], [(3, 0), (40, 1)])
    assert graph.absorption[:30, 0].min() > 0.9
    assert graph.absorption[30:50, 1].min() > 0.9
    assert graph.absorption[50:].max() < 1e-6

    # The same chances, from running the walk itself for a long time.
    weights, walked = graph.edges.toarray(), graph.one_hot
    steps = weights / weights.sum(1, keepdims=True) / (1 + graph.leak_rate(2))
    for _ in range(5000):
        walked = np.where(graph.labelled[:, None], graph.one_hot, steps @ walked)
    np.testing.assert_allclose(graph.absorption, walked, atol=1e-5)


def test_small_classes_beside_a_large_one_do_not_shorten_its_labels_reach():
    labels = [(0, 0), (210, 1)]
    even, uneven = (clusters([200, size], labels) for size in (200, 20))
    allowing = uneven.allowing_for_class_sizes()
    assert even.allowing_for_class_sizes() is even
    assert uneven.absorption[199, 0] < even.absorption[199, 0] - 0.05
    assert allowing.absorption[199, 0] == pytest.approx(even.absorption[199, 0], abs=0.03)


def test_a_class_with_few_templates_is_weighted_up_against_one_that_fills_the_pool(turntable, new_chips):
    labels, pool, strangers = turntable.select([30, 90]), turntable.select(range(60)), new_chips.select(range(60, 120))

    def chance_of_the_rare_class(**head):
        settings = {"network": "none", "representation": "templates", "parameters": {"head": head}, "quiet": True}
        return sarlearn.train(labeled=labels, unlabeled=pool, **settings).predict(strangers).probabilities[:, 1].mean()

    assert chance_of_the_rare_class() > 1.1 * chance_of_the_rare_class(rarity_power=0)


def test_a_large_class_does_not_crowd_a_rare_one_out_of_the_nearest_templates(turntable, new_chips):
    labels, pool = turntable.select([30, 90]), turntable.select(range(60))
    model = sarlearn.train(labeled=labels, unlabeled=pool, network="none", representation="templates", quiet=True)
    head, rare = model.module.members[0], prepare(new_chips.images[30:60], model.record.preparation)

    def share_that_meets_its_template():
        return (head.votes[head.match(rare)[1], :2].argmax(2) == 1).any(1).float().mean()

    with_handicaps, head.index.handicaps = share_that_meets_its_template(), None
    assert with_handicaps > share_that_meets_its_template() + 0.1


def test_one_chance_match_does_not_carry_a_label_to_a_run_of_another_class():
    # The first run's own label is at its far end, and the other class's is right beside the chance match.
    graph = clusters([150, 60], [(0, 0), (181, 1)], alike=(140, 180))
    assert (graph.class_scores()[:150].argmax(1) == 0).all()
    unweighted = GraphParameters(shared_power=0)
    plain = KnnGraph.of(
        graph.similarities, graph.neighbours, graph.labels, graph.source_scores, np.zeros(0), unweighted
    )
    assert (plain.class_scores()[:150].argmax(1) == 1).sum() > 30


@given(st.lists(st.integers(0, 49), min_size=4, max_size=8, unique=True))
def test_held_out_scores_equal_propagating_again_without_the_label(nodes):
    graph = clusters([30, 20], [(node, at % 2) for at, node in enumerate(nodes)])
    same_leak = GraphParameters(leak=graph.parameters.leak * len(nodes) / (len(nodes) - 1))
    assert sorted(graph.checks) == sorted(nodes)
    for check, scores in zip(graph.checks, graph.held_out, strict=True):
        without = replace(graph, labels=np.where(np.arange(50) == check, -1, graph.labels), parameters=same_leak)
        np.testing.assert_allclose(scores, without.class_scores()[[check, *graph.neighbours[check]]], atol=2e-3)


def test_a_cluster_outvotes_its_wrong_single_votes_and_an_out_of_class_one_scores_low():
    truth, labels = np.repeat([0, 1, -1], [40, 40, 20]), np.repeat([0, 1], 10)
    similarity = np.random.default_rng(0).normal(0.5, 0.04, (100, 20)) + 0.04 * (truth[:, None] == labels)
    similarity[80:] -= 0.1
    scores = source_scores(clusters([40, 40, 20]), similarity, labels)
    assert (labels[similarity.argmax(1)] != truth)[:80].sum() > 5
    assert (scores.argmax(1) == truth)[:80].all()
    assert scores[80:].max() < 0.5 < scores[:80].max(1).min()


def test_the_network_learns_the_pseudo_labels(two_labels, turntable, new_chips):
    model = sarlearn.train(labeled=two_labels, unlabeled=turntable, **QUICK | {"steps": 80, "batch_size": 32})
    known = new_chips.select(range(90))
    logits = model.module.members[0].network(prepare(known.images, model.record.preparation))
    assert (np.array(model.classes)[logits.argmax(1)] == known.labels).mean() > 0.8


def test_it_runs_with_no_network(two_labels, turntable, new_chips, tmp_path):
    sarlearn.train(labeled=two_labels, unlabeled=turntable, network="none", out=tmp_path / "run", quiet=True)
    model = sarlearn.load(tmp_path / "run")
    assert (model.history, model.record.steps) == ([], 0)
    assert evaluate(model, new_chips).accuracy > 0.97
    assert len(model.features(new_chips)) == len(new_chips)
    assert len(sarlearn.suggest(model, 3)) == 3
    sarlearn.report(model, tmp_path / "report.html", new_chips)
    assert "Training curves" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_stated_shares_move_the_least_sure_chips():
    lean = np.linspace(0.3, 0.95, 100)
    support = np.stack([np.ones(100), lean], 1)
    moved = lean_towards(support, np.array([0.5, 0.5]), GraphParameters()).argmax(1)
    assert 40 <= moved.sum() <= 50
    assert (np.diff(moved) >= 0).all()


def test_the_pool_helps_and_its_strangers_are_set_aside(model, two_labels, new_chips):
    result = evaluate(model, new_chips)
    assert result.accuracy > 0.97
    assert result.unknown_rejected > evaluate(sarlearn.train(labeled=two_labels, **QUICK), new_chips).unknown_rejected
    assert result.unknown_auroc > 0.95
    strangers = ["vehicle-4" in path for path in model.evidence.set_aside()]
    assert sum(strangers) > 50
    assert np.mean(strangers) > 0.8


def test_the_threshold_follows_keep_known_and_bare_clutter_is_unknown(model, new_chips):
    kept = [evaluate(model, new_chips, share).known_kept for share in (0.3, 0.95)]
    assert kept[0] < 0.75
    assert kept[1] > 0.85
    assert model.predict(np.random.default_rng(0).rayleigh(size=(20, 96, 96))).is_unknown.all()


def test_a_label_of_unknown_sets_its_chain_aside(turntable):
    labels = turntable.select([15, 45, 75, 105, 135, 165])
    answered = sarlearn.train(labeled=labels.renamed({"vehicle-3": "unknown"}), unlabeled=turntable, **QUICK)
    assert answered.classes == ("vehicle-1", "vehicle-2")
    assert sum("vehicle-3" in path for path in answered.evidence.set_aside()) > 55


def test_a_class_that_only_the_labels_have(source, pool):
    mixed = sarlearn.train(source.select(range(24)), pool.select([40]), pool, **QUICK)
    assert evaluate(mixed, pool).accuracy > 0.97


def test_source_labels_alone_claim_no_certainty(source, pool):
    assert sarlearn.train(source, **QUICK).predict(source).confidence.max() < 0.98
    assert sarlearn.train(source, unlabeled=pool, **QUICK).predict(pool).confidence.max() < 0.99


def test_labels_that_cannot_be_predicted_give_low_confidence(turntable, new_chips):
    chips = turntable.select(range(0, 240, 4))
    # One draw can be predictable by luck.
    draws = (Chips(chips.images, np.random.default_rng(seed).choice(["a", "b"], 60)) for seed in range(3))
    assert np.mean([sarlearn.train(labeled=noise, **QUICK).predict(new_chips).confidence for noise in draws]) < 0.65


def without_shadow(image):
    random = np.random.default_rng(int(image.sum()))
    return np.maximum(image, np.median(image) * random.uniform(0.7, 1.3, image.shape))


@pytest.mark.parametrize(
    "change", [lambda image: image, without_shadow, lambda image: image[32:64, 32:64]], ids=["plain", "ship", "filled"]
)
def test_a_pool_with_no_chains_is_no_worse_than_supervised(change):
    labeled, scattered, test = (
        Chips(map(change, chips.images), chips.labels)
        for seed, count in enumerate((4, 6, 15))
        for chips in [simulate_chips(count, 4, "hard", seed, azimuths=(0, 360))]
    )
    budget = QUICK | {"steps": 80, "batch_size": 16}
    graph = evaluate(sarlearn.train(labeled=labeled, unlabeled=scattered, **budget), test).accuracy
    assert graph >= evaluate(sarlearn.train(labeled=labeled, method="supervised", **budget), test).accuracy


def test_a_source_at_another_scale_and_large_targets_are_fitted(source, pool):
    large = Chips([ndimage.zoom(image.astype(float), 2, order=1) for image in pool.images], pool.labels)
    fitted = sarlearn.train(source, unlabeled=large, **QUICK)
    assert fitted.record.preparation.chip_size > 90
    assert any("scaled by" in note for note in fitted.record.notes)
    assert evaluate(fitted, large).accuracy > 0.95


@pytest.mark.parametrize(("ratio", "spacing"), [(0.7, None), (1, None), (1.35, None), (0.7, (0.2, 0.2))])
def test_a_source_is_stretched_to_a_pool_of_another_length_in_range(source, pool, ratio, spacing):
    metadata = [sarlearn.Metadata(spacing=spacing)]
    steep = Chips([ndimage.zoom(image, (ratio, 1), order=1) for image in pool.images], metadata=metadata * len(pool))
    stated = Chips(source.images, source.labels, metadata=metadata * len(source))
    notes = " ".join(sarlearn.train(stated, unlabeled=steep, **QUICK | {"network": "none"}).record.notes)
    found = [float(text) for text in re.findall(r"stretched by ([\d.]+) in range", notes)]
    assert found == ([] if ratio == 1 else [pytest.approx(ratio, rel=0.1)])


@pytest.mark.parametrize(("examples", "rejected", "counted"), [(5, 6, 2), (5, 20, 20), (20, 6, 6)])
def test_a_few_chips_that_a_sparse_source_misses_are_not_out_of_class(examples, rejected, counted):
    graph = replace(clusters([50, 50]), source_labels=np.repeat([0, 1], examples))
    in_class = np.ones(2 * examples + 100)
    in_class[-rejected:], in_class[-2:] = 0.4, 0.1
    labels = PseudoLabels.from_scores(in_class[:, None] * [1, 0], graph.parameters)
    assert find_outvoted(graph, labels).sum() == counted


@pytest.mark.parametrize(("source_zoom", "pool_zoom"), [(0.5, 0.5), (1, 0.45)])
def test_small_targets_get_a_small_crop_and_the_source_follows(source, pool, source_zoom, pool_zoom):
    def shrunk(chips, zoom):
        blurred = (ndimage.gaussian_filter(image.astype(float), (1 / zoom - 1) / 2) for image in chips.images)
        return Chips([ndimage.zoom(image, zoom, order=1) for image in blurred], chips.labels)

    small = shrunk(pool, pool_zoom)
    fitted = sarlearn.train(shrunk(source, source_zoom), unlabeled=small, **QUICK)
    assert fitted.record.preparation.chip_size == 32
    assert any("scaled by" in note for note in fitted.record.notes) == (source_zoom == 1)
    assert evaluate(fitted, small).accuracy > 0.9


def test_class_shares_can_be_typed(source, pool):
    stated = sarlearn.train(source, unlabeled=pool, class_shares="Vehicle_1=2, vehicle-2=2,vehicle-3=2", **QUICK)
    assert evaluate(stated, pool).accuracy > 0.95
    with pytest.raises(SarlearnError, match="a share for each of vehicle-1"):
        sarlearn.train(source, unlabeled=pool, class_shares="t72=1", **QUICK)


@pytest.mark.real_data
def test_simulated_to_measured(real_data):
    pool = real_data / "sample-measured"
    assert evaluate(sarlearn.train(real_data / "simulated/complex", unlabeled=pool, **QUICK), pool).accuracy > 0.97


def test_a_network_is_trained_only_where_templates_miss_or_the_user_asks(chains):
    few = {"head": {"network_steps": 3}}
    given = {"labeled": chains.select(range(0, 160, 10)), "parameters": few, "quiet": True}
    assert sarlearn.train(**given, unlabeled=chains).record.steps == 0
    assert sarlearn.train(**given, unlabeled=chains, steps=2).record.steps == 2
    assert sarlearn.train(source=given.pop("labeled"), **given).record.steps == 3
