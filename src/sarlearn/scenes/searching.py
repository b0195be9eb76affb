"""`detect`: searching many scenes, here or on a cluster."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from sarlearn._runtime.batching import map_batches
from sarlearn._runtime.cluster import Cluster
from sarlearn._runtime.devices import exact_arithmetic, torch_defaults
from sarlearn._runtime.progress import Reporter
from sarlearn.errors import SarlearnError, listing
from sarlearn.io.reading import PathLike
from sarlearn.model.input_adapter import View
from sarlearn.model.trained import Model
from sarlearn.scenes.annotations import Mask
from sarlearn.scenes.detections import Detection, Detections, is_geojson, output_for
from sarlearn.scenes.detector import Detector, load_detector
from sarlearn.scenes.reading import ScenesLike, find_scenes, open_scene

type RunLike = Detector | Model | PathLike

MIN_SCORE = 0.5
_PIXELS_IN_A_JOB = 2**25
_SIDE_BY_SIDE_PIXELS = 2**23
"""Smaller scenes get a core each. A larger one shares out its tiles."""


class _Search(NamedTuple):
    min_score: float
    mask: Mask | None
    view: View
    skip_bad: bool

    def of(self, detector: Detector, path: str, advance: Callable[[float], None]) -> list[Detection] | str:
        """A scene's detections, or why it is skipped."""
        try:
            with exact_arithmetic(), open_scene(path, self.view.get("bands") or detector.record.bands) as scene:
                return detector.search(scene, self.min_score, self.mask, self.view, advance)
        except SarlearnError as error:
            if self.skip_bad:
                return str(error)
            raise

    def on_worker(self, run: Path, paths: Sequence[str], device: str) -> list[list[Detection] | str]:
        detector = load_detector(run, device)
        return [self.of(detector, path, lambda _: None) for path in paths]


@torch_defaults()
def detect(
    run: RunLike,
    scenes: ScenesLike,
    out: PathLike | None = None,
    *,
    min_score: float = MIN_SCORE,
    mask: PathLike | None = None,
    skip_bad: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    quiet: bool = False,
    **view: Unpack[View],
) -> Detections:
    """Find the targets in scenes of any size, and name them.

    Args:
        run: Any run folder, `Model` or `Detector`.
        scenes: A scene file, a folder of them, or a list of those.
        out: A `.csv` or `.geojson` file to write. What would prevent that is reported before the search.
        min_score: The least score that is reported.
        mask: A GeoJSON file of polygons to leave out, such as land.
        skip_bad: Go on past scenes that cannot be read, and list them in the notes.
        workers: Share the scenes among this many local Dask workers.
        scheduler: Share them on this Dask cluster, whose workers must see the run and the scenes.
        device: For a run folder: `cpu` or `cuda`. By default, CUDA if there is one.
        quiet: Show no progress.
        **view: `shadow`, `spacing`, `scale` and `bands`, for scenes that differ from what the run was trained on.
    """
    if not 0 <= min_score <= 1:
        raise SarlearnError(f"The least score runs from 0 to 1. It cannot be {min_score}.")
    if not all(0 < value < np.inf for value in (view.get("spacing"), view.get("scale")) if value is not None):
        raise SarlearnError("The spacing and the scale must be numbers above 0.")
    if out is not None:
        output_for(Path(out)).require_place(Path(out))
    paths, search = find_scenes(scenes), _Search(min_score, None if mask is None else Mask(Path(mask)), view, skip_bad)
    pixels = {path: _pixels_of(path, out is not None and is_geojson(Path(out)), skip_bad) for path in paths}
    lock, done = threading.Lock(), 0.0
    with Reporter(quiet).progress(max(1, round(sum(pixels.values()) / 1e6))) as show:

        def advance(path: str, share: float) -> None:
            nonlocal done
            with lock:
                done += share * pixels[path]
                show("Megapixels", round(done / 1e6))

        if workers or scheduler:
            results = _on_cluster(Cluster(workers, scheduler), run, search, pixels, device, advance)
        else:
            detector = as_detector(run, device)
            threaded = max(pixels.values()) < _SIDE_BY_SIDE_PIXELS and _is_thread_safe(detector)
            results = list(map_batches(lambda path: search.of(detector, path, partial(advance, path)), paths, threaded))
    faults = [result for result in results if isinstance(result, str)]
    if len(faults) == len(paths):
        raise SarlearnError(f"No scene could be searched:{listing(faults)}")
    found = Detections(
        [row for result in results if not isinstance(result, str) for row in result],
        [path for path, result in zip(paths, results, strict=True) if not isinstance(result, str)],
        [f"{len(faults)} scenes were skipped:{listing(faults, 100)}"] if faults else [],
    )
    if out is not None:
        found.save(out)
    return found


def as_detector(run: RunLike, device: str) -> Detector:
    return run if isinstance(run, Detector) else Detector(run) if isinstance(run, Model) else load_detector(run, device)


def _is_thread_safe(detector: Detector) -> bool:
    model, network = detector.model, detector.network
    on_cpu = (network is None or network.head.weight.is_cpu) and (model is None or model.module.known_scores.is_cpu)
    return on_cpu and (model is None or model.module.thread_safe)


def _pixels_of(path: str, needs_place: bool, skip_bad: bool) -> int:
    try:
        with open_scene(path, bands=1) as scene:
            pass
    except SarlearnError:
        if skip_bad:
            return 0
        raise
    if needs_place:
        scene.require_georeference("GeoJSON needs places on Earth", "Write a .csv file, which is in pixels")
    return int(scene.width * scene.height)


def _on_cluster(
    cluster: Cluster,
    run: RunLike,
    search: _Search,
    pixels: dict[str, int],
    device: str,
    advance: Callable[[str, float], None],
) -> list[list[Detection] | str]:
    if isinstance(run, Detector | Model):
        raise SarlearnError("Workers load the run themselves. Save it, and give its folder.")
    given = {str(Path(path).absolute()): path for path in pixels}
    room = min(_PIXELS_IN_A_JOB, sum(pixels.values()) // (cluster.workers or 8) + 1)
    numbers = (np.cumsum(list(pixels.values())) - list(pixels.values())) // room
    jobs = [tuple(np.array(list(given))[numbers == number].tolist()) for number in np.unique(numbers)]
    results: dict[str, list[Detection] | str] = {}
    for job, answers in cluster.map(partial(search.on_worker, Path(run).absolute()), jobs, device):
        if isinstance(answers, Exception):
            raise SarlearnError(str(answers)) from answers
        for path, answer in zip(map(given.__getitem__, job), answers, strict=True):
            results[path] = answer if isinstance(answer, str) else [row._replace(path=path) for row in answer]
            advance(path, 1)
    return [results[path] for path in pixels]
