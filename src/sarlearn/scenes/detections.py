"""What was found in scenes, and its CSV and GeoJSON files."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from sarlearn._runtime.files import Output, write_table
from sarlearn.errors import SarlearnError
from sarlearn.scenes.georeference import beside

COLUMNS = ("path", "xmin", "ymin", "xmax", "ymax", "score", "label", "confidence", "unknown_score", "is_unknown")
_PLACE = ("longitude", "latitude")
_HEADERS = [f"{','.join(columns)}\n".encode() for columns in (COLUMNS, COLUMNS + _PLACE)]
_TABLE = Output("a table of detections", lambda content: content.readline() in _HEADERS)
_START = '{"type": "FeatureCollection", "generator": "sarlearn", "features": [\n'
_GEOJSON = Output("a map of detections", lambda content: content.readline() == _START.encode())


class Detection(NamedTuple):
    """Its box is in the scene's pixels, from the top left corner."""

    path: str
    xmin: float
    ymin: float
    xmax: float
    ymax: float
    score: float
    """From 0 to 1: how likely it is that a target is there."""
    label: str
    confidence: float
    unknown_score: float
    is_unknown: bool
    longitude: float | None = None
    latitude: float | None = None
    corners: tuple[tuple[float, float], ...] = ()
    """The longitude and latitude of each corner of the box."""

    @property
    def box(self) -> tuple[float, float, float, float]:
        return self.xmin, self.ymin, self.xmax, self.ymax


@dataclass(frozen=True)
class Detections:
    """Scene by scene, with the best first."""

    rows: Sequence[Detection]
    scenes: Sequence[str]
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Detection]:
        return iter(self.rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As GeoJSON if the name ends in `.geojson` or `.json`, and else as CSV. Only such a file is replaced."""
        file = Path(path)
        output_for(file).require_place(file)
        if output_for(file) is _TABLE:
            columns = COLUMNS + _PLACE * any(row.corners for row in self)
            cells = (_properties(row) | {"is_unknown": str(row.is_unknown).lower()} for row in self)
            return write_table(file, columns, ([each[name] for name in columns] for each in cells))
        for row in self:
            if not row.corners:
                raise SarlearnError(f"GeoJSON needs places on Earth, and {row.path} has none. Write a .csv file.")
        features = ({"type": "Feature", "geometry": _geometry(row), "properties": _properties(row)} for row in self)
        with _GEOJSON.writing(file) as draft:
            draft.write_text(_START + ",\n".join(map(json.dumps, features)) + "\n]}\n", newline="\n")


def is_geojson(path: Path) -> bool:
    return path.suffix.lower() in (".geojson", ".json")


def output_for(path: Path) -> Output:
    if path.suffix.lower() in (".shp", ".gpkg", ".kml", ".kmz", ".xlsx"):
        raise SarlearnError(f"Detections are written as .csv or .geojson, so {path} cannot be. Choose one of those.")
    return _GEOJSON if is_geojson(path) else _TABLE


def _properties(row: Detection) -> dict[str, Any]:
    digits = dict.fromkeys(COLUMNS[1:5], 2) | dict.fromkeys(_PLACE, 7)
    values = zip(COLUMNS + _PLACE, row, strict=False)
    return {name: round(v, digits.get(name, 6)) if isinstance(v, float) else v for name, v in values}


def _geometry(row: Detection) -> dict[str, Any]:
    """As RFC 7946 has it: anticlockwise, and cut in two at the 180th meridian."""
    corners = beside(np.array(row.corners), row.corners[0][0])
    parts = [shapely.Polygon(corners)]
    if np.abs(corners[:, 0]).max() > 180:
        both = (corners, corners - [360 * np.sign(corners[0, 0]), 0])
        parts = [shapely.clip_by_rect(shapely.Polygon(each), -180, -90, 180, 90) for each in both]
    parts = [shapely.geometry.polygon.orient(shapely.transform(p, lambda xy: xy.round(8))) for p in parts if p.area]
    return dict(shapely.geometry.mapping(parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)))
