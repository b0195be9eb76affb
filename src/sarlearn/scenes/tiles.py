"""A scene as a detector sees it: one band from 0 to 1, at the detector's scale, a tile at a time."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sarlearn._runtime.batching import map_batches
from sarlearn.data.chips import Image
from sarlearn.graph.edges import Array
from sarlearn.parameters import SceneParameters
from sarlearn.preprocessing.bands import are_complex_parts, magnitudes
from sarlearn.representations.amplitudes import NEGATIVE_SHARE
from sarlearn.scenes.boxes import Found, centres, holds, sides
from sarlearn.scenes.reading import Scene

TILE = 1536
_SURVEYED_SIDE, _SURVEYED_ACROSS, _BLOCK = 256, 5, 16
_FRAME_SHADE = 0.93
_SHARED = 16
"""Both tiles report a target this near their common edge, so that neither can leave it to the other."""


class Finder(Protocol):
    margin: int
    """How far beyond a tile it must see."""

    def find(self, image: Tensor) -> Found:
        """In [height, width], with NaN where pixels are missing."""


class Brightness:
    """The root of each amplitude over its band's white, averaged over the bands. The scene's gain does not matter."""

    def __init__(self, scene: Scene, zoom: Array, parameters: SceneParameters) -> None:
        """`zoom` is the detector's pixels for each of the scene's, across and down."""
        self.scene, self.zoom, self.size = scene, zoom, np.ceil(zoom * [scene.width, scene.height]).astype(int)
        windows = list(_survey(scene))
        self.paired = len(windows[0]) % 2 == 0 and are_complex_parts(windows)
        sample = np.concatenate([window.reshape(len(window), -1) for window in windows], 1)
        self.decibels = not self.paired and (sample < 0).sum() > NEGATIVE_SHARE * np.isfinite(sample).sum()
        bands = zip(*(self._amplitudes(window) for window in windows), strict=True)
        whites = torch.tensor([_white(list(band), parameters) for band in bands])
        is_bytes = not (self.paired or self.decibels) and np.nanmax(sample, initial=0) == 255
        self.whites = (whites.clamp(max=255) if is_bytes else whites)[:, None, None]

    def window(self, left: int, top: int, right: int, bottom: int) -> Callable[[], Tensor]:
        """Reads at once, and leaves the arithmetic for any thread to do. The edges are at the detector's scale."""
        edges = np.round(np.array([[left, top], [right, bottom]]) / self.zoom).astype(int)
        (x, y), (end_x, end_y) = edges.tolist()
        pixels = self.scene.read(x, y, max(end_x - x, 1), max(end_y - y, 1))

        def image() -> Tensor:
            shades = (self._amplitudes(pixels) / self.whites).clamp_(0, 1).sqrt_()
            shades = shades[0] if len(shades) == 1 else shades.nanmean(0)
            # A white line from edge to edge is a frame that was drawn, and no return.
            rows, columns = (shades.mean(axis) > _FRAME_SHADE for axis in (1, 0))
            shades[rows], shades[:, columns] = torch.nan, torch.nan
            if shades.shape == (shape := (bottom - top, right - left)):
                return shades
            return functional.interpolate(shades[None, None], shape, mode="bilinear", antialias=True)[0, 0]

        return image

    def search(self, finder: Finder, advance: Callable[[float], None], threaded: bool) -> Found:
        """Each target once, in the scene's pixels. `advance` is told the share of the scene that each tile is."""
        columns, rows = (range(0, length, TILE) for length in self.size)
        cores = [np.minimum([x, y, x + TILE, y + TILE], np.tile(self.size, 2)) for y in rows for x in columns]
        outwards = np.array([-1, -1, 1, 1])

        def read(core: Array) -> tuple[Array, Array, Callable[[], Tensor]]:
            edges = (core + outwards * finder.margin).clip(0, np.tile(self.size, 2))
            return core, edges, self.window(*edges.tolist())

        def find(tile: tuple[Array, Array, Callable[[], Tensor]]) -> Found:
            core, edges, image = tile
            boxes, scores = finder.find(image())
            boxes = (boxes + np.tile(edges[:2], 2)).clip(0, np.tile(self.size, 2))
            owned = holds(core + outwards * _SHARED, centres(boxes)) & (sides(boxes) > 0).all(1)
            return Found(boxes / np.tile(self.zoom, 2), scores).select(owned)

        parts = []
        for core, part in zip(cores, map_batches(find, map(read, cores), threaded), strict=True):
            parts.append(part)
            advance(sides(core).prod() / self.size.prod())
        found = Found.join(parts).distinct()
        return Found(found.boxes.clip(0, [self.scene.width, self.scene.height] * 2), found.scores)

    def _amplitudes(self, pixels: Image) -> Tensor:
        values = torch.from_numpy(pixels.astype(np.float32, copy=False))
        return magnitudes(values) if self.paired else 10 ** (values / 20) if self.decibels else values


def _survey(scene: Scene) -> Iterator[Image]:
    """All of a small scene, or windows that are spread over a large one."""
    spans = []
    for length in (scene.width, scene.height):
        whole = length <= _SURVEYED_SIDE * _SURVEYED_ACROSS
        starts = [0] if whole else np.linspace(0, length - _SURVEYED_SIDE, 2 * _SURVEYED_ACROSS + 1)[1::2]
        spans.append([(int(start), length if whole else _SURVEYED_SIDE) for start in starts])
    return (scene.read(left, top, width, height) for top, height in spans[1] for left, width in spans[0])


def _white(windows: list[Tensor], parameters: SceneParameters) -> float:
    """Nearly the brightest amplitude, unless that is hardly brighter than the clutter."""
    blocks = torch.cat([functional.avg_pool2d(window[None], _BLOCK, ceil_mode=True).flatten() for window in windows])
    values = np.concatenate([window.numpy().ravel() for window in windows])
    values = values[:: len(values) // 2**18 * 2 + 1]
    if not (blocks > 0).any():  # Zeros and NaN are a scene's borders.
        return float(np.nanmax(values, initial=0)) or 1.0
    clutter = float(blocks[blocks > 0].quantile(0.25))
    return max(float(np.nanquantile(values, parameters.white_quantile)), parameters.least_white * clutter)
