"""The default method on ships and textures, in several bands, with and without absolute brightness."""

import pickle

import numpy as np
import pytest

import sarlearn
from sarlearn import Chips, SarlearnError, evaluate, simulate_chips
from sarlearn.settings import METHOD_SETTINGS

QUICK = {"steps": 2, "batch_size": 8, "quiet": True, "device": "cpu"}


def simulated(kind, count, seed):
    return simulate_chips(count, 3, "hard", seed, size=48, kind=kind)


def speckle(levels, seed, sides=None):
    random = np.random.default_rng(seed)
    return [
        level * random.rayleigh(size=(side, side)) for level, side in zip(levels, sides or [32] * 999, strict=False)
    ]


@pytest.fixture(scope="module", params=["ships", "textures"])
def trained(request):
    kind = request.param
    return sarlearn.train(labeled=simulated(kind, 5, 0), unlabeled=simulated(kind, 20, 1), **QUICK), simulated(
        kind, 20, 2
    )


def test_it_learns_with_true_confidence_and_keeps_known_chips(trained):
    model, test = trained
    result = evaluate(model, test)
    assert result.balanced_accuracy > 0.85
    assert abs(result.mean_confidence - result.accuracy) < 0.15
    assert result.known_kept > 0.85
    assert model.reads_whole_chips
    assert sum(model.record.relied_on.values()) == pytest.approx(1, abs=0.03)


def test_a_chip_of_another_kind_is_unknown_and_a_note_says_so(trained):
    model, _ = trained
    other = simulated("textures" if "ship-1" in model.classes else "ships", 5, 3)
    predictions = model.predict(other)
    assert predictions.is_unknown.mean() > 0.8
    assert "look unknown" in predictions.notes[-1]


def test_it_is_saved_pickled_examined_and_the_same_alone(trained, tmp_path):
    model, test = trained
    model.save(tmp_path / "run")
    together = model.predict(test)
    for again in (sarlearn.load(tmp_path / "run", device="cpu"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(again.predict(test).probabilities, together.probabilities)
    np.testing.assert_allclose(model.predict(test.select([7])).probabilities[0], together.probabilities[7], atol=2e-3)
    assert len(sarlearn.suggest(model, 4)) == 4
    assert sarlearn.audit(model, test).sampled_chips == 60
    sarlearn.report(model, tmp_path / "report.html", test)
    assert "It relies on" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_missing_pixels_change_few_answers(trained):
    model, test = trained
    holed = test.with_images(np.where(np.arange(48) < 5, np.nan, image) for image in test.images)
    assert (model.predict(holed).labels == model.predict(test).labels).mean() > 0.85


def test_other_bands_are_refused_and_named_ones_are_put_in_order(trained):
    model, test = trained
    with pytest.raises(SarlearnError, match=r"has 1 band \(VV\), and the model takes 2 bands \(VV, VH\)"):
        model.predict(test.with_bands("VV"))
    np.testing.assert_array_equal(
        model.predict(test.with_bands("VH,VV")).probabilities, model.predict(test).probabilities
    )


@pytest.mark.parametrize("named", [True, False])
def test_the_model_remembers_which_bands_were_chosen(named):
    chips = simulated("ships", 3, 0) if named else Chips(simulated("ships", 3, 0).images, list("aaabbbccc"))
    model = sarlearn.train(labeled=chips, bands=2, **QUICK)
    np.testing.assert_array_equal(model.predict(chips).probabilities, model.predict(chips, bands=2).probabilities)


def test_real_and_imaginary_bands_are_their_magnitude():
    chips, random = simulated("ships", 4, 0), np.random.default_rng(0)
    waves = [image * np.exp(2j * np.pi * random.random(image.shape)) for image in chips.images]
    parts = Chips([np.stack([wave[0].real, wave[0].imag, wave[1].real, wave[1].imag]) for wave in waves], chips.labels)
    model = sarlearn.train(labeled=parts, **QUICK)
    assert model.record.bands.complex_pairs
    assert evaluate(model, parts).accuracy > 0.9
    assert not sarlearn.train(labeled=chips.with_images(np.log(chips.images)), **QUICK).record.bands.complex_pairs


@pytest.mark.parametrize("method", sorted(METHOD_SETTINGS.keys() - {"linear-probe"}))
def test_every_method_takes_bands_mixed_sizes_and_missing_pixels(method):
    chips = simulated("ships", 3, 0)
    chips = chips.with_images(np.where(np.eye(48), np.nan, image)[:, at:] for at, image in enumerate(chips.images))
    model = sarlearn.train(labeled=chips, unlabeled=simulated("ships", 2, 1), method=method, network="compact", **QUICK)
    assert np.isfinite(model.predict(chips).probabilities).all()


def test_brightness_counts_where_it_helps_and_another_gain_lowers_confidence():
    labeled, test = (Chips(speckle([1, 2] * 15, seed), ["dim", "bright"] * 15) for seed in (0, 1))
    model = sarlearn.train(labeled=labeled, **QUICK)
    assert evaluate(model, test).accuracy > 0.9
    assert model.predict(test.with_images(20 * image for image in test.images)).confidence.mean() < 0.75

    blind = sarlearn.train(labeled=labeled, brightness=False, **QUICK)
    louder = test.with_images(20 * image for image in test.images)
    np.testing.assert_allclose(blind.predict(louder).probabilities, blind.predict(test).probabilities, atol=5e-3)


def test_a_chips_size_does_not_tell_its_class():
    def cut(seed, count):
        chips = simulate_chips(2 * count, 1, "hard", seed, size=64, kind="ships")
        images = [image[:, 10:-10, 10:-10] if at % 2 else image for at, image in enumerate(chips.images)]
        return Chips(images, ["large", "small"] * count)

    assert evaluate(sarlearn.train(labeled=cut(0, 15), **QUICK), cut(1, 50)).accuracy < 0.7


def test_with_source_labels_only_or_one_label_the_chips_decide(source, pool):
    ships = sarlearn.train(simulate_chips(5, 3, size=48, kind="ships"), unlabeled=simulated("ships", 40, 1), **QUICK)
    assert ships.reads_whole_chips
    assert evaluate(ships, simulated("ships", 10, 2)).accuracy > 0.5
    textures = sarlearn.train(labeled=simulated("textures", 1, 0), unlabeled=simulated("textures", 15, 1), **QUICK)
    assert textures.reads_whole_chips
    for vehicles in ({"source": source}, {"labeled": pool.select([0, 16, 32])}):
        assert sarlearn.train(**vehicles, unlabeled=pool, **QUICK).record.relied_on == {"templates, propagated": 1}


def test_a_pool_of_another_kind_is_rejected_and_does_no_harm():
    labeled, test = simulated("ships", 5, 0), simulated("ships", 20, 2)
    model = sarlearn.train(labeled=labeled, unlabeled=[simulated("ships", 5, 1), simulated("textures", 20, 1)], **QUICK)
    assert sum("texture" in path for path in model.evidence.set_aside()) > 50
    assert evaluate(model, test).accuracy >= evaluate(sarlearn.train(labeled=labeled, **QUICK), test).accuracy - 0.04


def test_chips_like_those_labelled_unknown_are_flagged():
    labeled = simulated("textures", 6, 0).renamed({"texture-3": "unknown"})
    model = sarlearn.train(labeled=labeled, unlabeled=simulated("textures", 20, 1), **QUICK)
    result = evaluate(model, simulated("textures", 20, 2))
    assert result.unknown_rejected > 0.85
    assert result.known_kept > 0.85


def test_train_prints_the_classes_the_evidence_and_the_estimate(cli, tmp_path):
    chips = simulated("ships", 4, 0)
    np.savez(tmp_path / "ships.npz", chips=np.stack(chips.images), labels=chips.labels)
    status, out, _ = cli(
        "train", "--labeled", tmp_path / "ships.npz", "--bands", 1, "--out", tmp_path / "run", "--steps", 2
    )
    assert status == 0
    for part in ("ship-1 (4), ship-2 (4)", "It relies on", "Estimated accuracy"):
        assert part in out
    assert "Balanced accuracy" in cli("evaluate", tmp_path / "run", tmp_path / "ships.npz")[1]


def test_a_few_labels_with_dark_patches_do_not_make_a_pool_of_land_into_vehicles():
    land = sarlearn.simulate_chips(20, 3, kind="textures", size=64).with_bands(1)
    labeled = land.select([0, 20, 40])
    shaded = np.array(labeled.images)
    shaded[:, 28:36, 26:38] *= 8
    shaded[0, 6:26, 24:40] = shaded[1, 38:58, 24:40] = shaded[2, 24:40, 6:24] = 0.01
    model = sarlearn.train(labeled=(shaded, labeled.labels), unlabeled=land, network="none", quiet=True)
    assert model.reads_whole_chips
