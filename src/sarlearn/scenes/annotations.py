"""Tying annotations and masks to scenes, and bringing them to the scenes' pixels."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np
import shapely

from sarlearn.data.class_names import spellings
from sarlearn.errors import SarlearnError, require_path
from sarlearn.graph.edges import Array
from sarlearn.scenes.annotation_files import Mark, read_features, read_marks
from sarlearn.scenes.boxes import centres, holds, sides
from sarlearn.scenes.reading import Scene, open_scene

DEFAULT_CLASS = "target"
"""For annotations that name no class at all."""

_FEWEST_PIXELS_ACROSS = 2


class Targets(NamedTuple):
    """Those of one scene."""

    boxes: Array
    labels: list[str | None]

    @property
    def are_points(self) -> np.ndarray:
        return np.asarray((sides(self.boxes) == 0).all(1))


def read_annotations(path: Path, scenes: Sequence[str], note: Callable[[str], None]) -> dict[str, Targets]:
    """The targets of each scene that the annotations list, or that one of their places lies in."""
    marks, names = read_marks(path), _Names(scenes)
    named: defaultdict[str, list[Mark]] = defaultdict(list)
    for mark in filter(lambda mark: mark.scenes, marks):
        named[names.scene_of(mark)].append(mark)
    loose = [mark for mark in marks if not mark.scenes]
    classes = spellings(mark.label for mark in marks)
    annotated, placed = {}, np.zeros(len(loose), bool)
    for name in scenes if loose else filter(named.__contains__, scenes):
        with open_scene(name) as scene:
            for mark in named[name]:
                _require_size(mark, scene)
            own = [mark for mark in named[name] if mark.outline is not None] + loose
            boxes, in_pixels = _boxes(own, scene)
            size = np.array([scene.width, scene.height] * 2, float)
        inside = holds(size * [0, 0, 1, 1], centres(boxes))
        names_scene = np.array([bool(mark.scenes) for mark in own], bool)
        ambiguous = in_pixels & ~names_scene & (len(scenes) > 1)
        for at in np.flatnonzero(ambiguous):
            raise SarlearnError(f"No scene is named in {own[at].where}, and there are several. Add a `scene` column.")
        for at in np.flatnonzero(~inside & (in_pixels | names_scene)):
            raise SarlearnError(
                f"The target in {own[at].where} lies outside {name}, which is {scene.width} x {scene.height} pixels. "
                "Check its scene, the order of x and y, and its units."
            )
        placed |= inside[len(own) - len(loose) :]
        if named[name] or inside.any():
            labels = [classes.get(own[at].label or "") if classes else DEFAULT_CLASS for at in np.flatnonzero(inside)]
            annotated[name] = Targets(boxes[inside].clip(0, size), labels)
    if not annotated:
        raise SarlearnError(
            f"Nothing in {path} names these scenes or lies in them. Check their names, and the order of "
            "longitude and latitude."
        )
    if not placed.all():
        note(f"{(~placed).sum()} of the {len(loose)} places in {path} lie in no scene, and are left out.")
    return annotated


class Mask:
    """The polygons of a GeoJSON file, in which nothing is to be detected."""

    def __init__(self, path: Path) -> None:
        require_path(path)
        try:
            features = list(read_features(path, json.loads(path.read_bytes())))
        except SarlearnError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise SarlearnError(f"The mask {path} is not valid GeoJSON: {error}. Export it again.") from None
        polygons = [shape for shape, _, _ in features if shape.area > 0]
        if not polygons:
            raise SarlearnError(f"The mask {path} has no polygon. Give the areas to leave out, as GeoJSON.")
        self.tree = shapely.STRtree(polygons)
        self.extent = Mark(str(path), (), shapely.total_bounds(polygons).reshape(2, 2), features[0][2])

    def covers(self, scene: Scene, points: Array) -> np.ndarray:
        covered, shifts = np.zeros(len(points), bool), [0]
        if _is_in_degrees(self.extent, scene) and len(points):
            assert scene.georeference
            points, shifts = scene.georeference.places(points), [-360, 0, 360]
        for shift in shifts:
            covered[self.tree.query(shapely.points(np.add(points, [shift, 0])), "intersects")[0]] = True
        return covered


class _Names:
    """A scene is known by the end of its path, with or without its file ending, in any case."""

    def __init__(self, scenes: Sequence[str]) -> None:
        self.scenes, self.by_name = scenes, defaultdict(list)
        for scene in scenes:
            for name in dict.fromkeys([Path(scene).name.casefold(), Path(scene).stem.casefold()]):
                self.by_name[name].append(scene)

    def scene_of(self, mark: Mark) -> str:
        """Empty if only one scene was given, and the mark is another's."""
        for written in (PureWindowsPath(name.casefold()) for name in mark.scenes):  # It takes either kind of slash.
            found = self.by_name.get(written.name) or self.by_name.get(written.stem, [])
            for count in range(2, len(written.parts) + 1):
                nearer = [s for s in found if PureWindowsPath(s.casefold()).parts[-count:] == written.parts[-count:]]
                found = nearer or found
            if len(found) > 1:
                raise SarlearnError(f"The scene of {mark.where} may be {' or '.join(found[:3])}. Give its folder too.")
            if found:
                return str(found[0])
        if len(self.scenes) > 1:
            raise SarlearnError(
                f"The scene {mark.scenes[-1]}, which {mark.where} names, is missing from the scenes. Add it, or take "
                "it out of the annotations."
            )
        return ""


def _boxes(marks: Sequence[Mark], scene: Scene) -> tuple[Array, np.ndarray]:
    """Each mark's box, which is NaN if it lies far away; and which marks were given in the scene's own units."""
    if not marks:
        return np.zeros((0, 4)), np.zeros(0, bool)
    outlines = [np.asarray(mark.outline) for mark in marks]
    counts, points = np.array([len(outline) for outline in outlines]), np.concatenate(outlines)
    in_degrees = np.array([_is_in_degrees(mark, scene) for mark in marks])
    points[np.repeat([mark.unit == "shares" for mark in marks], counts)] *= scene.width, scene.height
    if scene.georeference and in_degrees.any():
        points[in_degrees.repeat(counts)] = scene.georeference.pixels(points[in_degrees.repeat(counts)])
    starts = counts.cumsum() - counts
    boxes = np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)])
    for at in np.flatnonzero(
        (counts > 1) & ~in_degrees & (sides(boxes).max(1) <= 1) & (boxes.max(1) <= 1.001)
    ).tolist():
        raise SarlearnError(
            f"The box in {marks[at].where} is under a pixel wide. Give pixels, not shares of the scene."
        )
    return boxes, ~in_degrees


def _is_in_degrees(mark: Mark, scene: Scene) -> bool:
    """GeoJSON is in degrees by its standard, but people also draw it on plain pictures."""
    if mark.unit in ("pixels", "shares"):
        return False
    outline = np.asarray(mark.outline)
    could_be = bool((np.abs(outline) <= (360, 90)).all())
    if mark.unit == "pixels or degrees" and scene.georeference is None:
        if not could_be or (outline.min() >= 0 and np.ptp(outline, axis=0).min() >= _FEWEST_PIXELS_ACROSS):
            return False
    elif not could_be:
        raise SarlearnError(
            f"The coordinates in {mark.where} are not a longitude and a latitude, so their system is unknown. "
            "Save them in EPSG:4326 with the longitude first, or give pixels in a CSV file."
        )
    scene.require_georeference(f"The coordinates in {mark.where} are degrees", "Give them in pixels")
    return True


def _require_size(mark: Mark, scene: Scene) -> None:
    if mark.size not in (None, (scene.width, scene.height)):
        raise SarlearnError(
            f"{scene.path} is {scene.width} x {scene.height} pixels, and {mark.where} takes it to be "
            f"{' x '.join(map(str, mark.size or ()))}. Give the scene that was annotated."
        )
