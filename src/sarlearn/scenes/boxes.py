"""Boxes in a scene's pixels, as [boxes, 4]: xmin, ymin, xmax and ymax. A point is a box with no area."""

from typing import NamedTuple

import numpy as np
import shapely

from sarlearn.graph.edges import Array, Indices

_SAME_TARGET, _PART_OF_TARGET = 0.5, 0.85
"""The intersection of two boxes on one target, over their union or else over the smaller."""


class Found(NamedTuple):
    boxes: Array
    scores: Array

    @staticmethod
    def join(parts: list[Found]) -> Found:
        return Found(*map(np.concatenate, zip(Found(np.zeros((0, 4)), np.zeros(0)), *parts, strict=True)))

    def select(self, chosen: np.ndarray) -> Found:
        return Found(self.boxes[chosen], self.scores[chosen])

    def distinct(self) -> Found:
        """Non-maximum suppression: each target's best box, best first."""
        ordered = self.select(np.argsort(-self.scores, kind="stable"))
        first, second = touching(ordered.boxes, ordered.boxes)
        a, b = ordered.boxes[first], ordered.boxes[second]
        is_part = intersections(a, b) > _PART_OF_TARGET * np.minimum(areas(a), areas(b))
        clash = (first < second) & (is_part | (overlaps(a, b) > _SAME_TARGET))
        kept = np.ones(len(ordered.scores), bool)
        for better, worse in zip(first[clash], second[clash], strict=True):
            kept[worse] &= not kept[better]
        return ordered.select(kept)


def centres(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sides(boxes: Array) -> Array:
    return boxes[..., 2:] - boxes[..., :2]


def areas(boxes: Array) -> Array:
    return np.asarray(sides(boxes).prod(-1))


def about(middles: Array, lengths: Array | float) -> Array:
    return np.concatenate([middles - lengths / 2, middles + lengths / 2], -1)


def holds(boxes: Array, points: Array) -> np.ndarray:
    return np.asarray(((boxes[..., :2] <= points) & (points <= boxes[..., 2:])).all(-1))


def intersections(first: Array, second: Array) -> Array:
    starts, ends = np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:], second[..., 2:])
    return np.asarray((ends - starts).clip(0).prod(-1))


def overlaps(first: Array, second: Array) -> Array:
    """Intersection over union.

    >>> overlaps(np.array([0, 0, 2, 2]), np.array([0, 0, 2, 1])).item()
    0.5
    """
    shared = intersections(first, second)
    return np.asarray(shared / np.maximum(areas(first) + areas(second) - shared, 1e-9))


def touching(first: Array, second: Array) -> tuple[Indices, Indices]:
    """The pairs of boxes that meet, in the order of the first."""
    ours, theirs = shapely.STRtree(shapely.box(*second.T)).query(shapely.box(*first.T))
    return ours, theirs
