"""Coordinates against rasterio's and sarkit's own."""

import json

import numpy as np
import pytest
import rasterio
import rasterio.warp
import shapely
from rasterio.control import GroundControlPoint

import sarlearn
from sarlearn.scenes.reading import open_scene

PIXELS = np.array([[0, 0], [100.5, 60.5], [299, 12], [40, 199.0]])


def control_points(west):
    grid = [(row, column) for row in (0, 100, 200) for column in (0, 100, 200, 300)]
    wrapped = ((west + 1e-4 * column + 2e-5 * row + 180) % 360 - 180 for row, column in grid)
    return [GroundControlPoint(r, c, x, 10 - 1e-4 * r + 1e-9 * c * c) for (r, c), x in zip(grid, wrapped, strict=True)]


GRIDS = {
    "utm": {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 2, 5e5, 2, -10, 5.8e6)},
    "degrees": {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, 4, 0, -1e-4, 52)},
    "control points": {"crs": "EPSG:4326", "gcps": control_points(20)},
}
ACROSS_180 = {
    "utm": {"crs": "EPSG:32660", "transform": rasterio.Affine(10, 0, 827_928, 0, -10, 1_107_500)},
    "degrees": {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, 179.99, 0, -1e-4, 10)},
    "control points": {"crs": "EPSG:4326", "gcps": control_points(179.9888)},
}


@pytest.mark.parametrize("grid", GRIDS)
def test_places_are_rasterios_and_lead_back_to_their_pixels(write_scene, grid):
    profile = GRIDS[grid]
    on_map = rasterio.transform.xy(profile.get("transform") or profile["gcps"], *PIXELS.T[::-1], offset="ul")
    expected = np.column_stack(rasterio.warp.transform(profile["crs"], "EPSG:4326", *on_map))
    with open_scene(str(write_scene(**profile))) as scene:
        np.testing.assert_allclose(scene.georeference.places(PIXELS), expected, atol=1e-9, rtol=0)
        np.testing.assert_allclose(scene.georeference.pixels(expected), PIXELS, atol=0.02)
        assert 6 < min(scene.metadata.spacing) <= max(scene.metadata.spacing) < 12


@pytest.mark.parametrize("grid", ACROSS_180)
def test_a_target_on_the_180th_meridian_is_cut_in_two(write_scene, tmp_path, grid):
    scene = write_scene(targets=[(100, 60), (250, 150)], **ACROSS_180[grid])
    found = sarlearn.detect(sarlearn.Detector(), scene, tmp_path / "map.geojson")
    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    on, beyond = (
        shapely.geometry.shape(f["geometry"]) for f in sorted(features, key=lambda f: f["properties"]["xmin"])
    )
    assert sorted(part.bounds[0] > 0 for part in on.geoms) == [False, True]
    assert on.area == pytest.approx(beyond.area, rel=0.3)
    assert -180 < beyond.centroid.x < -179.98
    assert beyond.exterior.is_ccw
    (tmp_path / "ais.csv").write_text("lon,lat\n" + "\n".join(f"{row.longitude},{row.latitude}" for row in found))
    for annotations in ("ais.csv", "map.geojson"):
        assert sarlearn.evaluate_detector(sarlearn.Detector(), scene, tmp_path / annotations).recall == 1


@pytest.mark.real_data
def test_a_sicd_is_placed_as_sarkit_places_it(real_data):
    sicd, wgs84 = pytest.importorskip("sarkit.sicd"), pytest.importorskip("sarkit.wgs84")
    path = real_data / "formats" / "sicd" / "cropped_sicd_110.nitf"
    with path.open("rb") as file, sicd.NitfReader(file) as reader:
        xml, pixels = reader.metadata.xmltree, reader.read_image()
    first = [int(xml.findtext(f"{{*}}ImageData/{{*}}First{axis}")) for axis in ("Row", "Col")]
    metres = sicd.rowcol_to_xrowycol(xml, np.add([[1, 3]], first))
    height = float(xml.findtext("{*}GeoData/{*}SCP/{*}LLH/{*}HAE"))
    expected = wgs84.cartesian_to_geodetic(sicd.image_to_constant_hae_surface(xml, metres, height)[0])[:, [1, 0]]
    with open_scene(str(path)) as scene:
        np.testing.assert_allclose(scene.georeference.places(np.array([[3.5, 1.5]])), expected, atol=1e-6, rtol=0)
        np.testing.assert_allclose(scene.georeference.pixels(expected), [[3.5, 1.5]], atol=0.05)
        np.testing.assert_allclose(scene.read(1, 2, 3, 2)[0], np.hypot(pixels["real"], pixels["imag"])[2:4, 1:4], 1e-6)
        assert scene.metadata.shadow == "down"


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ({"compress": "lzw"}, "no georeference"),
        ({"transform": rasterio.Affine(2, 0, 9, 0, -2, 9)}, "does not name its coordinate system"),
        ({"transform": rasterio.Affine(2, 0, 9, 0, -2, 9), "crs": 'LOCAL_CS["yard",UNIT["metre",1]]'}, "is unknown"),
    ],
)
def test_geojson_is_refused_for_a_scene_with_no_place(write_scene, tmp_path, profile, cause):
    scene = write_scene(**profile)
    with pytest.raises(sarlearn.SarlearnError, match=rf"scene.tif has no place: .*{cause}.* Write a .csv"):
        sarlearn.detect(sarlearn.Detector(), scene, tmp_path / "map.geojson")
    assert len(sarlearn.detect(sarlearn.Detector(), scene, tmp_path / "map.csv")) == 1
    assert "longitude" not in (tmp_path / "map.csv").read_text()
