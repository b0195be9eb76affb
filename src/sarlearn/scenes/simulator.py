"""Made-up scenes with a place on Earth. They prove that code works; they are no measure of accuracy."""

import json
from pathlib import Path
from typing import Literal

import numpy as np
import rasterio

from sarlearn._runtime.files import atomically
from sarlearn.data.simulator import simulate_ground
from sarlearn.errors import SarlearnError
from sarlearn.io.reading import PathLike
from sarlearn.scenes.georeference import to_wgs84

_CRS, _EAST, _NORTH = rasterio.CRS.from_epsg(32631), 500_000, 5_800_000
_METRES = {"ships": 10.0, "vehicles": 0.2}


def simulate_scenes(
    out: PathLike,
    count: int = 8,
    annotated: int = 4,
    kind: Literal["ships", "vehicles"] = "ships",
    size: int = 512,
    targets: int = 8,
    classes: int = 3,
    seed: int = 0,
) -> None:
    """Write GeoTIFFs in UTM into the new folder `out`, under `scenes/`.

    `annotations.geojson` marks the targets of the first `annotated` scenes, and `truth.geojson` those of all. The
    classes are those of `simulate_chips`. Ships lie off a coast, which `land.geojson` covers.
    """
    if kind not in _METRES:
        raise SarlearnError(f"The simulator has no scenes of {kind!r}. Choose from {', '.join(_METRES)}.")
    if Path(out).exists():
        raise SarlearnError(f"{out} already exists, and is never written over. Choose a new folder.")
    metres, marks, land = _METRES[kind], [], []
    with atomically(Path(out)) as draft:
        (draft / "scenes").mkdir(parents=True)
        for number in range(count):
            ground = simulate_ground(kind, size, targets, classes, np.random.default_rng([seed, number]))
            name, transform = (
                f"scene-{number + 1}.tif",
                rasterio.Affine(metres, 0, _EAST + number * size * metres, 0, -metres, _NORTH),
            )
            bands = ground.pixels
            with rasterio.open(
                draft / "scenes" / name, "w", "GTiff", size, size, len(bands), _CRS, transform, "float32"
            ) as file:
                file.write(bands)
                file.descriptions = ("VV", "VH") if kind == "ships" else (None,)
            marks.append([_feature(box, transform, scene=name, label=label) for box, label in ground.targets])
            land += [_feature((0, 0, ground.coast, size), transform)] if ground.coast else []
        files = {"annotations": sum(marks[:annotated], []), "truth": sum(marks, []), "land": land}  # noqa: RUF017
        for name, features in files.items():
            if features:
                (draft / f"{name}.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def _feature(box: tuple[float, ...], transform: rasterio.Affine, **properties: str) -> dict[str, object]:
    left, top, right, bottom = box
    rows, columns = [top, bottom, bottom, top, top], [left, left, right, right, left]
    ring = to_wgs84(_CRS, np.column_stack(rasterio.transform.xy(transform, rows, columns, offset="ul")))
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [ring.tolist()]},
        "properties": properties,
    }
