"""A finder of targets and the classifier behind it, and their files in a run folder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel
from scipy.special import expit

from sarlearn._runtime.devices import choose_device, seeded, torch_defaults
from sarlearn._runtime.files import atomically
from sarlearn.data.chips import Chips
from sarlearn.errors import SarlearnError
from sarlearn.graph.edges import Array
from sarlearn.io.chip_files import CHIPS_IN_A_BATCH
from sarlearn.io.reading import PathLike
from sarlearn.model import run_folder, run_place
from sarlearn.model.input_adapter import InputAdapter, View
from sarlearn.model.record import FORMAT_VERSION
from sarlearn.model.trained import Model, load
from sarlearn.parameters import SceneParameters
from sarlearn.scenes.annotations import DEFAULT_CLASS, Mask
from sarlearn.scenes.boxes import Found, centres
from sarlearn.scenes.cfar import Cfar
from sarlearn.scenes.detections import Detection
from sarlearn.scenes.network import CentreNetwork
from sarlearn.scenes.reading import Scene
from sarlearn.scenes.tiles import Brightness, Finder

_WEIGHTS = "detector.safetensors"
_MOST_ZOOM = 16
_SAME_SCALE = 0.03


class DetectorRecord(BaseModel, frozen=True):
    """What a run's `detector.json` holds."""

    format_version: int = FORMAT_VERSION
    label: str = DEFAULT_CLASS
    """The class of every detection, if the run has no classifier."""
    spacing: float | None = None
    """Metres per pixel in the training scenes, if that is known."""
    zoom: float = 1.0
    """By which they were enlarged for the network."""
    bands: tuple[str, ...] | None = None
    parameters: SceneParameters = SceneParameters()
    steps: int = 0
    seed: int = 0
    annotated_scenes: int = 0
    pool_scenes: int = 0
    targets: int = 0
    has_classifier: bool = False
    checksums: dict[str, str] = {}


@dataclass(frozen=True)
class Detector:
    """With no `network` it uses CFAR, and the `model` throws out the false alarms. `Detector(model)` makes that one."""

    model: Model | None = None
    network: CentreNetwork | None = None
    record: DetectorRecord = field(default_factory=DetectorRecord)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes if self.model else (self.record.label,)

    def save(self, folder: PathLike) -> None:
        """Write a run folder, whole or not at all. It is never written over an earlier run."""
        run_place.require_free(Path(folder))
        with atomically(Path(folder)) as draft:
            if self.model:
                self.model.save(draft)
            if self.network:
                run_folder.write_tensors(draft / _WEIGHTS, self.network.state_dict())
                facts = {"checksums": {_WEIGHTS: run_folder.checksum(draft / _WEIGHTS)}}
                record = self.record.model_copy(update=facts | {"has_classifier": self.model is not None})
                (draft / run_place.DETECTOR).write_text(record.model_dump_json(indent=2) + "\n", "utf-8")

    def search(
        self, scene: Scene, min_score: float, mask: Mask | None, view: View, advance: Callable[[float], None]
    ) -> list[Detection]:
        """One open scene's detections. `detect` is the way to call this."""
        if self.model:  # So that other bands are refused before the search.
            InputAdapter(self.model.record, **_for_chips(view, self.model)).adapt(scene.chips([(0, 0)], 64, 64))
        zoom = self.zoom_for(scene, view)
        found = self.candidates(scene, zoom, advance)
        found = found.select(found.scores >= min_score)
        if mask:
            found = found.select(~mask.covers(scene, centres(found.boxes)))
        if not len(found.scores):
            return []
        rows = zip(
            found.boxes.tolist(), *self._classified(scene, found, zoom, view), _places(scene, found), strict=True
        )
        detections = [Detection(scene.path, *box, *answers, *place) for box, *answers, place in rows]
        return sorted((each for each in detections if each.score >= min_score), key=lambda each: -each.score)

    def candidates(self, scene: Scene, zoom: Array, advance: Callable[[float], None] | None = None) -> Found:
        values = self.record.parameters
        finder: Finder = self.network or Cfar(values.cfar_sizes, values.cfar_deviations, values)
        if self.model and not self.network:
            values = self.model.record.parameters.scenes
            finder = Cfar([self._target_side()], values.classified_deviations, values)
        threaded = self.network is None or self.network.head.weight.is_cpu
        return Brightness(scene, zoom * self.record.zoom, values).search(finder, advance or (lambda _: None), threaded)

    def zoom_for(self, scene: Scene, view: View) -> Array:
        """What brings a scene to the training scale, across and down."""
        trained = self.record.spacing if self.network or not self.model else self.model.record.spacing
        stated = view.get("spacing")
        if stated and not trained and (self.model or self.network):
            raise SarlearnError("This run does not know the spacing of what it was trained on. Give --scale instead.")
        spacing = scene.metadata.spacing or (stated, stated)
        zoom = np.array(spacing[::-1]) / trained if trained and spacing[0] else np.ones(2)
        zoom = zoom / (view.get("scale") or 1)
        if not np.all((zoom >= 1 / _MOST_ZOOM) & (zoom <= _MOST_ZOOM)):
            raise SarlearnError(
                f"{scene.path} would have to be enlarged {zoom[0]:.3g} times to match the run, which is too far. "
                "Check its spacing, and any --spacing or --scale."
            )
        return np.where(np.abs(zoom - 1) < _SAME_SCALE, 1.0, zoom)

    def _target_side(self) -> int:
        assert self.model
        preparation = self.model.record.preparation
        return preparation.whole_side if self.model.reads_whole_chips else preparation.chip_size

    def _classified(self, scene: Scene, found: Found, zoom: Array, view: View) -> list[list[object]]:
        """The columns from `score` to `is_unknown`."""
        scores, count, model = found.scores, len(found.scores), self.model
        if model is None:
            return [
                scores.tolist(),
                [self.record.label] * count,
                scores.tolist(),
                (1 - scores).tolist(),
                [False] * count,
            ]
        size = np.ceil(max(model.module.windows(model.record.preparation)) / zoom).astype(int)
        batches = np.split(found.boxes, range(CHIPS_IN_A_BATCH, count, CHIPS_IN_A_BATCH))
        chips = (chips_about(scene, boxes, size) for boxes in batches)
        answers = model.predict_batches(chips, explain=False, **_for_chips(view, model))
        if self.network is None:
            # Halfway from the known chips' threshold to their ceiling, which is about where clutter starts.
            known, ceiling = model.unknown_threshold(0.95), model.unknown_threshold(1)
            scores = scores * expit(8 * (0.5 - (answers.unknown_score - known) / max(ceiling - known, 1e-3)))
        columns = scores, answers.labels, answers.confidence, answers.unknown_score, answers.is_unknown
        return [column.tolist() for column in columns]


@torch_defaults()
def load_detector(folder: PathLike, device: str | torch.device | None = None) -> Detector:
    """Load any run folder for `detect`, whether it was trained on scenes or on chips."""
    path = Path(folder)
    if not (path / run_place.DETECTOR).is_file():
        return Detector(load(path, device=device))
    with run_folder.reading(path / run_place.DETECTOR):
        record = DetectorRecord.model_validate_json((path / run_place.DETECTOR).read_bytes())
    run_folder.require_known_format(dict(record), path)
    with seeded(torch.device("cpu"), 0):
        network = CentreNetwork(record.parameters).eval().requires_grad_(False)
    network.load_state_dict(run_folder.read_checked(path / _WEIGHTS, record.checksums))
    model = load(path, device=device) if record.has_classifier else None
    return Detector(model, network.to(choose_device(device)), record)


def corners_about(boxes: Array, size: np.ndarray | int) -> list[list[int]]:
    """The left and top edges of windows of this size with the boxes in their middles."""
    return list(np.round(centres(boxes) - size / 2).astype(int).tolist())


def chips_about(scene: Scene, boxes: Array, size: np.ndarray) -> Chips:
    return scene.chips(corners_about(boxes, size), *size.tolist())


def _for_chips(view: View, model: Model) -> View:
    """The scene's bands are chosen as it is read."""
    return view | {"bands": None, "spacing": view.get("spacing") if model.record.spacing else None}


def _places(scene: Scene, found: Found) -> list[tuple[object, ...]]:
    if scene.georeference is None:
        return [()] * len(found.boxes)
    points = np.column_stack([centres(found.boxes), found.boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]]])
    places = scene.georeference.places(points.reshape(-1, 2)).reshape(-1, 5, 2).tolist()
    return [(*middle, tuple(map(tuple, corners))) for middle, *corners in places]
