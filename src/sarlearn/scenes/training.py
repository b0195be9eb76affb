"""`train --scenes`: a detector from a few annotated scenes and any number of others, and a classifier behind it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sarlearn._runtime.devices import choose_device, torch_defaults
from sarlearn._runtime.progress import Reporter
from sarlearn.api import train
from sarlearn.data.bands import Bands, as_bands
from sarlearn.data.chips import UNKNOWN, Chips
from sarlearn.errors import SarlearnError
from sarlearn.graph.edges import Array
from sarlearn.io.reading import ChipsLike, PathLike, read_groups
from sarlearn.methods import choose_method
from sarlearn.model import run_place
from sarlearn.parameters import SceneParameters
from sarlearn.scenes.annotations import DEFAULT_CLASS, Targets, read_annotations
from sarlearn.scenes.boxes import about, areas, centres, holds, intersections, sides
from sarlearn.scenes.crops import Patch
from sarlearn.scenes.cutting import chip_side
from sarlearn.scenes.detector import Detector, DetectorRecord, chips_about
from sarlearn.scenes.fitting import fit_network
from sarlearn.scenes.reading import Scene, ScenesLike, find_scenes, open_scene
from sarlearn.scenes.searching import MIN_SCORE, detect
from sarlearn.scenes.tiles import Brightness
from sarlearn.settings import read_config

_PATCH_SIDE, _WHOLE_SIDE = 512, 1024
_MOST_PATCHES, _MOST_POOL_PATCHES, _MOST_POOL_CHIPS = 3000, 400, 5000
_POINT_REACH, _POINT_BOX = 8, 24


@torch_defaults()
def train_detector(
    scenes: ScenesLike,
    annotations: PathLike,
    *,
    source: ChipsLike | None = None,
    labeled: ChipsLike | None = None,
    unlabeled: ChipsLike | None = None,
    bands: Bands | None = None,
    out: PathLike | None = None,
    config: PathLike | None = None,
    device: str | torch.device | None = None,
    quiet: bool = False,
    **choices: Any,
) -> Detector:
    """Learn what a target looks like. With two classes or more, a classifier is also trained, on chips of the targets.

    Args:
        scenes: A scene file, a folder of them, or a list of those. Those that the annotations do not list are the pool.
        annotations: COCO, VOC, YOLO, GeoJSON or CSV. Every target of a scene that they list must be marked.
        source: More chips for the classifier, as are `labeled` and `unlabeled`. The other arguments are as for `train`.
        **choices: Settings. `steps` is the detector's, `seed` is for both, and the rest are the classifier's.
    """
    choices = ({} if config is None else read_config(Path(config))) | {
        k: v for k, v in choices.items() if v is not None
    }
    settings, place, reporter = choose_method(choices)[1], choose_device(device), Reporter(quiet)
    values, paths = settings.parameters.scenes, find_scenes(scenes)
    if out is not None:
        run_place.require_free(Path(out))
    given = read_groups([(source, True), (labeled, True), (unlabeled, False)])
    targets = read_annotations(Path(annotations), paths, reporter.note)
    classes = {label for each in targets.values() for label in each.labels} - {None, UNKNOWN}
    if not any(each.labels for each in targets.values()):
        raise SarlearnError(f"{annotations} marks no target in these scenes. A detector needs some to learn from.")
    pool = [path for path in paths if path not in targets]
    record = DetectorRecord(
        label=min(map(str, classes), default=DEFAULT_CLASS),
        bands=None if bands is None else as_bands(bands),
        parameters=values,
        steps=settings.steps if "steps" in choices and settings.steps else values.steps,
        seed=settings.seed,
        annotated_scenes=len(targets),
        pool_scenes=len(pool),
        targets=sum(len(each.labels) for each in targets.values()),
    )
    reporter.note(f"{record.targets} targets are marked in {len(targets)} scenes, and {len(pool)} scenes are the pool.")
    gatherer = _Gatherer(record, targets, settings.spacing)
    annotated, others = gatherer.patches(list(targets), _MOST_PATCHES), gatherer.patches(pool, _MOST_POOL_PATCHES)
    with reporter.progress(record.steps) as show:
        network = fit_network(annotated, others, record.steps, settings, place, lambda done: show("detector", done))
    detector = Detector(None, network, gatherer.record)

    if len(classes) > 1 or any(given[0] + given[1]):
        marked, found = gatherer.chips(detector, pool)
        # One class only says what a target is. The given chips then name its kinds.
        own = marked if len(classes) > 1 else marked.without_labels()
        own.from_manifest = True  # So that targets with no class join the pool.
        choices.pop("steps", None)
        chips = given[0], [own, *given[1]], [found, *given[2]]
        detector = replace(detector, model=train(*chips, device=place, quiet=quiet, **choices))
    if out is not None:
        detector.save(out)
    return detector


class _Gatherer:
    """Reads what training needs from the scenes, at one scale."""

    def __init__(self, record: DetectorRecord, targets: Mapping[str, Targets], stated: float | None) -> None:
        self.record, self.targets, self.random = record, dict(targets), np.random.default_rng(record.seed)
        self.stated, spacings, lengths = stated, {}, []
        for path, own in targets.items():
            with open_scene(path, record.bands) as scene:
                spacings[path] = scene.metadata.spacing or (stated and (stated, stated))
                if own.are_points.any():
                    self.targets[path] = _with_boxes(own, scene, record.parameters)
        known = [np.sqrt(np.prod(each)) for each in spacings.values() if each]
        spacing = float(np.median(known)) if known else None
        for path, own in self.targets.items():
            lengths += list((sides(own.boxes) * (np.flip(each) / spacing if (each := spacings[path]) else 1)).max(1))
        usual = np.median(lengths)
        zoom = min(2.0, np.clip(usual, *record.parameters.usual_targets) / usual)
        self.record = record.model_copy(update={"spacing": spacing, "zoom": float(zoom)})

    def patches(self, paths: Sequence[str], most: int) -> list[Patch]:
        chosen, detector, patches = (
            self.random.permutation(paths)[:most].tolist(),
            Detector(record=self.record),
            list[Patch](),
        )
        for path in chosen:
            with open_scene(path, self.record.bands) as scene:
                zoom = detector.zoom_for(scene, {"spacing": self.stated}) * self.record.zoom
                boxes = self.targets[path].boxes * np.tile(zoom, 2) if path in self.targets else np.zeros((0, 4))
                boxes = about(centres(boxes), sides(boxes).clip(2))
                patches += self._patches_of(Brightness(scene, zoom, self.record.parameters), boxes, most // len(chosen))
        # In an order that owes nothing to names.
        return sorted(patches, key=lambda patch: patch.shades.numpy().tobytes())

    def _patches_of(self, view: Brightness, boxes: Array, most: int) -> Iterator[Patch]:
        """A small scene whole. Of a large one, windows about targets, and as many anywhere."""
        windows = np.array([[0, 0, *view.size]])
        if view.size.max() > _WHOLE_SIDE:
            on_targets = centres(self.random.permutation(boxes))[: (most + 1) // 2]
            count = min(most - len(on_targets), max(len(on_targets), 2 * view.size.prod() // _PATCH_SIDE**2))
            middles = np.vstack([on_targets, self.random.random((count, 2)) * view.size])
            windows = about(middles[middles[:, 1].argsort()], _PATCH_SIDE).clip(0, np.tile(view.size, 2)).astype(int)
        for window in windows:
            shades = (255 * view.window(*window.tolist())().nan_to_num()).round().byte()
            shown, own = intersections(boxes, window) / areas(boxes), boxes - np.tile(window[:2], 2)
            yield Patch(shades, own[shown >= 0.5].clip(0, np.tile(sides(window), 2)), own[(shown > 0) & (shown < 0.5)])

    def chips(self, detector: Detector, pool: Sequence[str]) -> tuple[Chips, Chips]:
        """Those of the marked targets, and of what the detector finds in the pool."""
        side, marked, found = chip_side(self.targets.values()), [], []
        rows = detect(detector, pool, min_score=MIN_SCORE, spacing=self.stated, quiet=True).rows if pool else []
        rows = sorted(rows, key=lambda row: -row.score)[:_MOST_POOL_CHIPS]
        boxes = {path: np.array([row.box for row in rows if row.path == path]) for path in pool}
        for path, own in ({path: each.boxes for path, each in self.targets.items()} | boxes).items():
            if len(own):
                with open_scene(path, self.record.bands) as scene:
                    size = np.ceil(side / detector.zoom_for(scene, {"spacing": self.stated})).astype(int)
                    chips = chips_about(scene, own, size)
                chips.origin, chips.paths = "The scenes", tuple(f"{path}@{x:.0f},{y:.0f}" for x, y in centres(own))
                if path in self.targets:
                    marked.append(chips.with_labels(self.targets[path].labels))
                else:
                    found.append(chips)
        return Chips.join(marked), Chips.join(found)


def _with_boxes(targets: Targets, scene: Scene, parameters: SceneParameters) -> Targets:
    """Each point takes the box of CFAR's best candidate near it, or else the usual box."""
    candidates = Detector(record=DetectorRecord(parameters=parameters)).candidates(scene, np.ones(2)).boxes
    boxes, near = targets.boxes.copy(), about(centres(candidates), sides(candidates) + 2 * _POINT_REACH)
    for at in np.flatnonzero(targets.are_points):
        boxes[at] = next(iter(candidates[holds(near, boxes[at, :2])]), boxes[at])
    left = Targets(boxes, targets.labels).are_points
    boxes[left] = about(boxes[left, :2], np.median(sides(boxes[~left]), 0) if not left.all() else _POINT_BOX)
    return Targets(boxes, targets.labels)
