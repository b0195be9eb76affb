import csv
import json

import numpy as np
import PIL.Image
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

import sarlearn
from sarlearn import Detector, SarlearnError
from sarlearn.scenes import tiles
from sarlearn.scenes.boxes import Found, about, centres, overlaps
from sarlearn.scenes.detections import COLUMNS


def middles(found):
    return sorted(centres(np.array([row.box for row in found]).reshape(-1, 4)).tolist())


def rows_of(table):
    with table.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_run_from_scenes_finds_and_names_targets(cli, scene_run, harbour):
    given = scene_run, harbour / "scenes", "--annotations", harbour / "truth.geojson"
    result = json.loads(cli("evaluate", *given, "--json")[1])
    assert result["targets"] == 54
    assert min(result[name] for name in ("average_precision", "recall", "accuracy")) > 0.85
    assert result["average_precision_iou50"] > 0.5
    assert "Average precision of centre hits" in cli("evaluate", *given)[1]
    assert sarlearn.load(scene_run).record.chip_counts["unlabeled"] > 20


def test_detect_writes_a_table_a_map_and_pictures(cli, scene_run, harbour, tmp_path):
    for _ in range(2):  # Its own files may be replaced.
        for name in ("found.csv", "found.geojson"):
            given = harbour / "scenes" / "scene-6.tif", "--out", tmp_path / name, "--picture", tmp_path / "found.png"
            assert cli("detect", scene_run, *given)[0] == 0
    rows, features = rows_of(tmp_path / "found.csv"), json.loads((tmp_path / "found.geojson").read_text())["features"]
    assert list(rows[0]) == list(features[0]["properties"]) == [*COLUMNS, "longitude", "latitude"]
    ring = np.array(features[0]["geometry"]["coordinates"][0])
    np.testing.assert_allclose(ring[:4].mean(0), [float(rows[0]["longitude"]), float(rows[0]["latitude"])], atol=1e-6)
    assert np.ptp(np.array(PIL.Image.open(tmp_path / "found.png"))[..., :3], axis=2).max() > 100
    (tmp_path / "mine.csv").write_text("notes\n")
    assert "would be lost" in cli("detect", scene_run, harbour / "scenes", "--out", tmp_path / "mine.csv")[2]


def test_workers_find_the_same(scene_run, harbour):
    pytest.importorskip("distributed")
    alone, shared = (sarlearn.detect(scene_run, harbour / "scenes", workers=count) for count in (None, 2))
    assert [row.path for row in shared] == [row.path for row in alone]
    np.testing.assert_allclose(middles(shared), middles(alone), atol=0.01)


def test_a_scene_at_another_spacing_is_brought_to_the_runs(scene_run, harbour, tmp_path):
    with rasterio.open(harbour / "scenes" / "scene-6.tif") as scene:
        finer = scene.profile | {"height": 800, "transform": scene.transform @ rasterio.Affine.scale(1, 0.5)}
        with rasterio.open(tmp_path / "finer.tif", "w", **finer) as file:
            file.write(30 * scene.read().repeat(2, 1))
    plain, stretched = (sarlearn.detect(scene_run, path) for path in (scene.name, tmp_path / "finer.tif"))
    np.testing.assert_allclose(middles(stretched), np.multiply(middles(plain), [1, 2]), atol=4)


def test_one_class_is_enough(cli, write_scene, tmp_path):
    scene, marks = write_scene(targets=[(100, 60), (220, 150)]), tmp_path / "points.csv"
    marks.write_text("x,y,label\n103,58,=ship\n220,150,=ship\n")
    (tmp_path / "small.toml").write_text("[parameters.scenes]\ncrop_side = 64\nwidth = 8\n")
    options = "--config", tmp_path / "small.toml", "--steps", 150, "--out", tmp_path / "run"
    assert "Its one class is =ship" in cli("train", "--scenes", scene, "--annotations", marks, *options)[1]
    found = sarlearn.detect(tmp_path / "run", scene, tmp_path / "found.csv")
    np.testing.assert_allclose(middles(found), [[100, 60], [220, 150]], atol=4)
    assert rows_of(tmp_path / "found.csv")[0]["label"] == "'=ship"
    assert "Use `sarlearn detect`" in cli("predict", tmp_path / "run", scene, "--out", tmp_path / "p.csv")[2]
    (tmp_path / "run" / "detector.safetensors").write_bytes(b"spoilt")
    assert "damaged" in cli("detect", tmp_path / "run", scene, "--out", tmp_path / "found.csv")[2]


def test_a_run_from_chips_uses_cfar_and_throws_out_its_false_alarms(cli, chains, tmp_path):
    sarlearn.simulate_scenes(data := tmp_path / "data", count=1, kind="vehicles", size=480, targets=12, classes=4)
    with rasterio.open(scene := data / "scenes" / "scene-1.tif", "r+") as file:
        pixels = file.read(1)
        empty = pixels.reshape(6, 80, 6, 80).max((1, 3)) < 0.3
        for row, column in 80 * np.argwhere(empty)[::4] + 30:
            pixels[row : row + 14, column : column + 14] *= 20
        file.write(pixels, 1)
    model = sarlearn.train(labeled=chains, network="none", out=tmp_path / "run", quiet=True)
    alone, behind = (sarlearn.evaluate_detector(run, scene, data / "truth.geojson") for run in (Detector(), model))
    assert alone.precision < 0.8
    assert min(behind.precision, behind.recall, behind.accuracy) > 0.9
    assert "`sarlearn detect`" in cli("predict", tmp_path / "run", scene, "--out", tmp_path / "p.csv")[2]
    assert "`sarlearn detect`" in cli("predict", tmp_path / "run", scene, "--out", tmp_path / "p.geojson")[2]


def test_a_target_on_the_edge_of_a_tile_is_found_once(write_scene, monkeypatch):
    targets = [[96, 96], [96, 40], [185, 150], [250, 96]]
    monkeypatch.setattr(tiles, "TILE", 96)
    np.testing.assert_allclose(
        middles(sarlearn.detect(Detector(), write_scene(targets=targets))), sorted(targets), atol=2
    )


def right_of(pixels, value):
    rows, columns = np.indices(pixels.shape)
    return np.where(columns > 200 + rows / 3 + 8 * np.sin(rows / 25), value, pixels).astype(np.float32)


FORMS = {
    "a black border": lambda pixels: right_of(pixels, 0),
    "no-data": lambda pixels: right_of(pixels, np.nan),
    "a coast": lambda pixels: right_of(pixels, 6 * pixels),
    "a white frame": lambda pixels: np.pad(pixels[2:-2, 2:-2], 2, constant_values=30),
    "decibels": lambda pixels: 20 * np.log10(pixels) - 20,
    "complex pixels": lambda pixels: (pixels * np.exp(7j * pixels[::-1] ** 2)).astype(np.complex64),
    "two bands": lambda pixels: np.stack([pixels, pixels / 50]),
    "16 bits": lambda pixels: (100 * pixels).astype(np.uint16),
}


@pytest.mark.parametrize("form", FORMS)
def test_only_the_target_is_found_in_a_scene_with(write_scene, form):
    found = sarlearn.detect(Detector(), write_scene(shape=(500, 500), change=FORMS[form]))
    np.testing.assert_allclose(middles(found), [[100, 60]], atol=2)


def test_a_mask_leaves_out_its_polygons(write_scene, tmp_path):
    scene = write_scene(targets=[(100, 60), (220, 150)])
    first = min(sarlearn.detect(Detector(), scene), key=lambda row: row.xmin)
    (tmp_path / "land.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [first.corners]}))
    np.testing.assert_allclose(
        middles(sarlearn.detect(Detector(), scene, mask=tmp_path / "land.geojson")), [[220, 150]], atol=2
    )


def test_a_damaged_scene_is_named_or_skipped(write_scene, tmp_path):
    good, bad = write_scene("scenes/good.tif"), write_scene("scenes/bad.tif")
    bad.write_bytes(bad.read_bytes()[:50_000])
    with pytest.raises(SarlearnError, match=r"bad.tif: it is truncated"):
        sarlearn.detect(Detector(), good.parent, tmp_path / "found.csv")
    found = sarlearn.detect(Detector(), good.parent, skip_bad=True)
    assert (found.scenes, "bad.tif" in found.notes[0]) == ([str(good)], True)


def test_cut_chips_keep_their_place_spacing_and_bands(cli, harbour, tmp_path):
    assert (
        cli("cut", harbour / "scenes", "--annotations", harbour / "annotations.geojson", "--out", tmp_path / "a")[0]
        == 0
    )
    chips, row = sarlearn.read_chips(tmp_path / "a" / "chips.csv"), rows_of(tmp_path / "a" / "chips.csv")[0]
    assert (len(chips), len(chips.classes), len({image.shape for image in chips.images})) == (27, 3, 1)
    assert (chips.metadata[0].spacing, chips.metadata[0].band_names) == ((10, 10), ("VV", "VH"))
    with rasterio.open(tmp_path / "a" / row["path"]) as chip:
        assert chip.lnglat() == pytest.approx((float(row["longitude"]), float(row["latitude"])), abs=2e-4)
    assert "never written over" in cli("cut", harbour / "scenes", "--out", tmp_path / "a")[2]


def test_with_no_annotations_cut_gives_a_pool(harbour, tmp_path):
    pool = sarlearn.read_chips(sarlearn.cut(harbour / "scenes", tmp_path / "pool", mask=harbour / "land.geojson"))
    assert (50 <= len(pool) <= 58, pool.classes) == (True, ())


@given(st.lists(st.tuples(*[st.floats(1, 60)] * 5), max_size=25))
def test_suppression_keeps_the_best_box_and_no_two_on_one_target(rows):
    values = np.array(rows).reshape(-1, 5)
    kept = Found(about(values[:, :2], values[:, 2:4]), values[:, 4]).distinct()
    assert kept.scores.max(initial=0) == values[:, 4].max(initial=0)
    assert np.triu(overlaps(kept.boxes[:, None], kept.boxes), 1).max(initial=0) <= 0.5
    assert len(kept.distinct().scores) == len(kept.scores)
