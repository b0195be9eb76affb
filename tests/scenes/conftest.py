import numpy as np
import pytest
import rasterio

import sarlearn
from sarlearn.io.formats.gdal import no_georeference_expected


@pytest.fixture(scope="session")
def harbour(tmp_path_factory):
    """Six simulated scenes of ships, of which three are annotated. Tests must not change them."""
    folder = tmp_path_factory.mktemp("harbour") / "data"
    sarlearn.simulate_scenes(folder, count=6, annotated=3, size=400, targets=9)
    return folder


@pytest.fixture(scope="session")
def scene_run(tmp_path_factory, harbour):
    run = tmp_path_factory.mktemp("detectors") / "run"
    small = {"scenes": {"crop_side": 96, "width": 16}}
    given = harbour / "scenes", harbour / "annotations.geojson"
    sarlearn.train_detector(*given, out=run, steps=250, parameters=small, representation="shape", quiet=True)
    return run


@pytest.fixture
def write_scene(tmp_path):
    """Writes speckle with a bright 20 x 8 target centred on each given x and y, and returns its path."""

    def write(name="scene.tif", targets=((100, 60),), shape=(200, 300), change=None, **profile):
        pixels = np.random.default_rng(0).rayleigh(size=shape).astype(np.float32)
        for x, y in targets:
            pixels[y - 4 : y + 4, x - 10 : x + 10] *= 10
        pixels = change(pixels) if change else pixels
        bands = pixels.reshape(-1, *shape)
        profile = profile or {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5.8e6)}
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with (
            no_georeference_expected(),
            rasterio.open(
                tmp_path / name, "w", "GTiff", *shape[::-1], len(bands), dtype=bands.dtype, **profile
            ) as file,
        ):
            file.write(bands)
        return tmp_path / name

    return write
