"""`cut`: from scenes to chips and their manifest."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import rasterio

from sarlearn._runtime.devices import torch_defaults
from sarlearn._runtime.files import atomically, spreadsheet_encoding, write_table
from sarlearn._runtime.progress import Reporter
from sarlearn.data.bands import Bands
from sarlearn.data.chips import Image
from sarlearn.errors import SarlearnError
from sarlearn.io.formats.gdal import no_georeference_expected
from sarlearn.io.reading import PathLike
from sarlearn.scenes.annotations import Targets, read_annotations
from sarlearn.scenes.boxes import centres, sides
from sarlearn.scenes.detector import Detector, corners_about
from sarlearn.scenes.reading import Scene, ScenesLike, find_scenes, open_scene
from sarlearn.scenes.searching import MIN_SCORE, RunLike, detect
from sarlearn.settings import LARGEST_CHIP_SIZE, SMALLEST_CHIP_SIZE, USUAL_CHIP_SIZE

MANIFEST = "chips.csv"
_COLUMNS = ("path", "label", "scene", "xmin", "ymin", "xmax", "ymax", "longitude", "latitude", "shadow")


@torch_defaults()
def cut(
    scenes: ScenesLike,
    out: PathLike,
    annotations: PathLike | None = None,
    *,
    run: RunLike | None = None,
    size: int | None = None,
    min_score: float = MIN_SCORE,
    mask: PathLike | None = None,
    bands: Bands | None = None,
    quiet: bool = False,
) -> Path:
    """Cut a chip about each target into the new folder `out`, and return the path of their manifest.

    Args:
        annotations: COCO, VOC, YOLO, GeoJSON or CSV. Without them, the detector's candidates are cut, with no labels.
        run: Its detector finds the candidates, in place of CFAR.
        size: The side of every chip, in pixels. By default it holds nearly every target, with room for a shadow.
        min_score: The least score of a candidate.
        mask: A GeoJSON file of polygons in which no candidate is taken.
        bands: Keep only these bands.
        quiet: Print no notes and no progress.
    """
    folder, paths, reporter = Path(out), find_scenes(scenes), Reporter(quiet)
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise SarlearnError(f"{folder} already exists, and is never written over. Choose a new folder.")
    if size is not None and not SMALLEST_CHIP_SIZE <= size <= LARGEST_CHIP_SIZE:
        raise SarlearnError(
            f"A chip's side runs from {SMALLEST_CHIP_SIZE} to {LARGEST_CHIP_SIZE}. It cannot be {size}."
        )
    if annotations is not None and (run is not None or mask is not None):
        raise SarlearnError(
            "--run and --mask are for finding candidates, and the annotations give the targets. Drop one."
        )
    if annotations is not None:
        targets = read_annotations(Path(annotations), paths, reporter.note)
    else:
        found = detect(run or Detector(), paths, min_score=min_score, mask=mask, bands=bands, quiet=quiet)
        boxes: dict[str, list[tuple[float, ...]]] = {}
        for row in found:
            boxes.setdefault(row.path, []).append(row.box)
        targets = {path: Targets(np.array(own), [None] * len(own)) for path, own in boxes.items()}
    if not any(len(each.boxes) for each in targets.values()):
        raise SarlearnError("There is no target to cut. Give annotations that have some, or a lower --min-score.")
    side, rows = size or chip_side(targets.values()), list[list[object]]()
    with atomically(folder) as draft, reporter.progress(len(targets)) as show:
        (draft / "chips").mkdir(parents=True)
        for done, (path, own) in enumerate(targets.items(), 1):
            with open_scene(path, bands) as scene:
                rows += _cut_scene(scene, own, side, draft, len(rows))
            show("Scenes", done)
        write_table(draft / MANIFEST, _COLUMNS, rows, spreadsheet_encoding(rows))
    reporter.note(f"Cut {len(rows)} chips of {side} x {side} pixels from {len(targets)} scenes.")
    return folder / MANIFEST


def chip_side(targets: Iterable[Targets]) -> int:
    """One side for all, so that a chip's own size tells nothing."""
    lengths = np.concatenate([sides(each.boxes[~each.are_points]).max(1) for each in targets])
    if not len(lengths):
        return 2 * USUAL_CHIP_SIZE
    needed = max(3 * np.median(lengths), 1.25 * np.quantile(lengths, 0.95))
    return int(np.clip(16 * np.ceil(needed / 16), USUAL_CHIP_SIZE, LARGEST_CHIP_SIZE))


def _cut_scene(scene: Scene, targets: Targets, side: int, folder: Path, before: int) -> Iterator[list[object]]:
    georeference, middles = scene.georeference, centres(targets.boxes)
    places = (
        georeference.places(middles).round(7).tolist() if georeference and len(middles) else [[None] * 2] * len(middles)
    )
    for at in np.argsort(middles[:, 1], kind="stable"):  # From the top down, as files are stored.
        corner = corners_about(targets.boxes[[at]], side)[0]
        name = f"chips/{before + at + 1:06}.tif"
        _write_chip(folder / name, scene.chips([corner], side, side).images[0], scene, corner)
        yield [
            name,
            targets.labels[at],
            scene.path,
            *targets.boxes[at].round(2).tolist(),
            *places[at],
            scene.metadata.shadow,
        ]


def _write_chip(path: Path, image: Image, scene: Scene, corner: list[int]) -> None:
    bands, side = image.reshape(-1, *image.shape[-2:]), image.shape[-1]
    crs, transform = scene.georeference.local_grid(corner[0], corner[1], side) if scene.georeference else (None, None)
    missing = np.nan if np.isnan(bands).any() else None
    with no_georeference_expected():
        file = rasterio.open(
            path, "w", "GTiff", side, side, len(bands), crs, transform, bands.dtype, missing, photometric="MINISBLACK"
        )
    with file:
        file.write(bands)
        if scene.metadata.band_names:
            file.descriptions = scene.metadata.band_names
