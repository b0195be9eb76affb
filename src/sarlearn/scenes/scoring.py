"""Scoring a detector on annotated scenes."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sarlearn.data.class_names import class_key
from sarlearn.errors import SarlearnError
from sarlearn.graph.edges import Array, Indices
from sarlearn.io.reading import PathLike
from sarlearn.scenes.annotations import DEFAULT_CLASS, Mask, Targets, read_annotations
from sarlearn.scenes.boxes import about, centres, holds, overlaps, sides, touching
from sarlearn.scenes.detections import Detection
from sarlearn.scenes.reading import ScenesLike, find_scenes, open_scene
from sarlearn.scenes.searching import MIN_SCORE, RunLike, detect

_LEAST_SCORE = 0.002
_POINT_REACH = 8
"""A target that is marked by a point is hit by a box that comes within this many pixels of it."""


@dataclass(frozen=True)
class SceneEvaluation:
    """A centre hit is a detection whose centre lies in a true box that no better one has taken. Shares are 0 to 1."""

    scenes: int
    targets: int
    detections: int
    """Those that reach `min_score`. Precision, recall and accuracy count only these, by centre hits."""
    min_score: float
    precision: float
    recall: float
    average_precision: float
    """Of centre hits, over all scores, with the precision interpolated at every recall."""
    average_precision_iou50: float | None
    """The same for an intersection over union of 0.5. None if some targets are marked by points."""
    mean_score: float
    """It is near the precision if the scores are true."""
    accuracy: float | None
    """The share of the found targets that got the right class. None if the annotations or the run name none."""
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def evaluate_detector(
    run: RunLike, scenes: ScenesLike, annotations: PathLike, *, min_score: float = MIN_SCORE, **options: Any
) -> SceneEvaluation:
    """Score a run on the scenes that the annotations list. The other arguments are as for `detect`."""
    if not 0 <= min_score <= 1:
        raise SarlearnError(f"The least score runs from 0 to 1. It cannot be {min_score}.")
    paths, notes = find_scenes(scenes), list[str]()
    targets = read_annotations(Path(annotations), paths, notes.append)
    if len(targets) < len(paths):
        notes.append(f"{len(paths) - len(targets)} scenes are not in the annotations, and are left out.")
    found = detect(run, list(targets), min_score=min(min_score, _LEAST_SCORE), **options)
    mask = options.get("mask") and Mask(Path(options["mask"]))
    targets = {path: _outside(mask, targets[path], path) if mask else targets[path] for path in found.scenes}
    if not (count := sum(len(each.boxes) for each in targets.values())):
        raise SarlearnError(f"{annotations} marks no target in these scenes, so there is nothing to score.")
    rows = sorted(found, key=lambda row: -row.score)
    by_centre, by_overlap = (_matches(rows, targets, test) for test in (_is_centre_hit, _overlaps_by_half))
    sure = [(row, at) for row, at in zip(rows, by_centre, strict=True) if row.score >= min_score]
    named = [(row.label, targets[row.path].labels[at]) for row, at in sure if at >= 0]
    right = [class_key(ours) == class_key(true) for ours, true in named if true and DEFAULT_CLASS not in (ours, true)]
    has_points = any(each.are_points.any() for each in targets.values())
    return SceneEvaluation(
        scenes=len(targets),
        targets=count,
        detections=len(sure),
        min_score=min_score,
        precision=len(named) / max(1, len(sure)),
        recall=len(named) / count,
        average_precision=average_precision(by_centre >= 0, count),
        average_precision_iou50=None if has_points else average_precision(by_overlap >= 0, count),
        mean_score=sum(row.score for row, _ in sure) / max(1, len(sure)),
        accuracy=float(np.mean(right)) if right else None,
        notes=[*notes, *found.notes],
    )


def average_precision(hits: np.ndarray, targets: int) -> float:
    """From whether each detection, best first, is a hit.

    >>> round(average_precision(np.array([True, False, True]), targets=2), 3)
    0.833
    """
    precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
    return float((np.maximum.accumulate(precisions[::-1])[::-1] * hits).sum() / targets)


def _matches(rows: list[Detection], targets: Mapping[str, Targets], test: Callable[[Array, Array], Any]) -> Indices:
    """For each detection, best first: the target of its scene that it takes, or -1."""
    taken, by_scene = np.full(len(rows), -1), defaultdict(list)
    for at, row in enumerate(rows):
        by_scene[row.path].append(at)
    for path, places in by_scene.items():
        ours, true = np.array([rows[at].box for at in places]), targets[path].boxes
        first, second = touching(_grown(ours), true)
        passes, free = test(ours[first], true[second]), np.ones(len(true), bool)
        for pair in np.lexsort([-overlaps(ours[first], true[second]), first]):
            if passes[pair] and free[second[pair]] and taken[places[first[pair]]] < 0:
                taken[places[first[pair]]], free[second[pair]] = second[pair], False
    return taken


def _grown(boxes: Array) -> Array:
    return about(centres(boxes), sides(boxes) + 2 * _POINT_REACH)


def _is_centre_hit(ours: Array, true: Array) -> np.ndarray:
    return np.where(sides(true).any(1), holds(true, centres(ours)), holds(_grown(ours), true[:, :2]))


def _overlaps_by_half(ours: Array, true: Array) -> np.ndarray:
    return overlaps(ours, true) >= 0.5


def _outside(mask: Mask, targets: Targets, path: str) -> Targets:
    with open_scene(path, bands=1) as scene:
        kept = np.flatnonzero(~mask.covers(scene, centres(targets.boxes)))
    return Targets(targets.boxes[kept], [targets.labels[at] for at in kept])
