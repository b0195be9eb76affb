"""Drawing detections on their scenes."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from torch.nn import functional

from sarlearn._runtime.files import Output
from sarlearn.data.bands import Bands
from sarlearn.errors import SarlearnError
from sarlearn.io.reading import PathLike
from sarlearn.parameters import SceneParameters
from sarlearn.reports.fonts import cover_text
from sarlearn.scenes.detections import Detection, Detections
from sarlearn.scenes.reading import Scene, open_scene
from sarlearn.scenes.tiles import TILE, Brightness

_PICTURE = Output.marked("a picture of detections", b"\x89PNG", b"Software\0sarlearn detections")
_LONGEST, _SHORTEST, _DPI = 2400, 900, 100
_COLOURS = (
    "#ffd400",
    "#00d5ff",
    "#ff5fa2",
    "#4cff6a",
    "#ff8c1a",
    "#b388ff",
    "#00ffc3",
    "#c6ff00",
    "#6ea8ff",
    "#ffb3a7",
)
_UNKNOWN_COLOUR = "#ff3030"
_MOST_CAPTIONS = 60
_SMALLEST_MARK = 10


def picture_files(scenes: list[str], out: Path) -> list[Path]:
    """Where each scene's picture goes. Raises SarlearnError if one cannot be written there."""
    if out.suffix.lower() == ".png" and len(scenes) > 1:
        raise SarlearnError(f"There are {len(scenes)} scenes, and {out} is one picture. Give a folder for them.")
    stems = [Path(scene).stem for scene in scenes]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
    files = [out] if out.suffix.lower() == ".png" else [out / f"{stem}.png" for stem in stems]
    for file in files:
        _PICTURE.require_place(file)
    return files


def draw_detections(found: Detections, out: PathLike, bands: Bands | None = None) -> list[Path]:
    """Draw one scene into a `.png` file, or each of several into a folder. A large scene is shrunk."""
    files, by_scene = picture_files(list(found.scenes), Path(out)), defaultdict(list)
    colours = {name: _COLOURS[at % len(_COLOURS)] for at, name in enumerate(sorted({row.label for row in found}))}
    for row in found:
        by_scene[row.path].append(row)
    for path, file in zip(found.scenes, files, strict=True):
        with open_scene(path, bands) as scene, _PICTURE.writing(file) as draft:
            figure = _figure(scene, by_scene[path], colours)
            cover_text(figure)
            figure.savefig(draft, format="png", metadata={"Software": "sarlearn detections"})
    return files


def _figure(scene: Scene, rows: list[Detection], colours: dict[str, str]) -> Figure:
    longest = max(scene.width, scene.height)
    zoom = np.clip(longest, _SHORTEST, _LONGEST) / longest
    figure = Figure((max(scene.width * zoom, 64) / _DPI, max(scene.height * zoom, 64) / _DPI), _DPI, facecolor="black")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    extent = (0, scene.width, scene.height, 0)
    axes.imshow(_overview(scene, math.ceil(longest / _LONGEST)), "gray", vmin=0, vmax=1, extent=extent)
    boxes, shown = [], {}
    for row in rows:
        name, colour = ("unknown", _UNKNOWN_COLOUR) if row.is_unknown else (row.label, colours[row.label])
        shown[name], width, height = colour, row.xmax - row.xmin, row.ymax - row.ymin
        grow = max(0, _SMALLEST_MARK / zoom - min(width, height)) / 2
        corner = row.xmin - grow, row.ymin - grow
        boxes.append(Rectangle(corner, width + 2 * grow, height + 2 * grow, fill=False, edgecolor=colour))
        if len(rows) <= _MOST_CAPTIONS:
            plate = {"facecolor": "black", "alpha": 0.6, "pad": 1, "linewidth": 0}
            at = corner[0], max(corner[1] - 3 / zoom, 14 / zoom)
            axes.text(*at, f"{name} {row.score:.2f}", color=colour, size=8, va="bottom", bbox=plate, parse_math=False)
    axes.add_collection(PatchCollection(boxes, match_original=True), autolim=False)
    if len(rows) > _MOST_CAPTIONS:
        keys = [Patch(color=shown[name]) for name in sorted(shown)]
        for text in axes.legend(keys, sorted(shown), loc="upper right").get_texts():
            text.set_parse_math(False)
    return figure


def _overview(scene: Scene, step: int) -> np.ndarray:
    """The scene as a detector sees it, averaged over squares of `step` pixels."""
    view, side = Brightness(scene, np.ones(2), SceneParameters()), TILE // step * step

    def tile(left: int, top: int) -> torch.Tensor:
        image = view.window(left, top, min(left + side, scene.width), min(top + side, scene.height))()
        return functional.avg_pool2d(image.nan_to_num()[None], step, ceil_mode=True)[0]

    tops, lefts = range(0, scene.height, side), range(0, scene.width, side)
    return np.block([[tile(left, top).numpy() for left in lefts] for top in tops])
