"""Annotation files: COCO, VOC, YOLO, GeoJSON and CSV. Each gives marks, which are not yet tied to a scene file."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple
from xml.etree import ElementTree

import numpy as np
import rasterio
import shapely
import yaml

from sarlearn.data.labels import as_label
from sarlearn.errors import SarlearnError, require_path
from sarlearn.graph.edges import Array
from sarlearn.io.tables import Schema, as_number, heading, read_table
from sarlearn.scenes.georeference import to_wgs84

type Unit = Literal["pixels", "shares", "degrees", "pixels or degrees"]

_SCENE = ("scene", "sceneid", "image", "imagename", "imageid", "filename", "file", "path", "filepath", "imagepath")
_LABEL = ("label", "class", "classname", "category", "type", "shiptype", "vesseltype")
_COLUMNS = {
    "xmin": ("xmin", "x1", "left"),
    "ymin": ("ymin", "y1", "top"),
    "xmax": ("xmax", "x2", "right"),
    "ymax": ("ymax", "y2", "bottom"),
    "cx": ("cx", "xc", "xcenter", "xcentre", "centerx", "centrex"),
    "cy": ("cy", "yc", "ycenter", "ycentre", "centery", "centrey"),
    "x": ("x", "col", "column"),
    "y": ("y", "row"),
    "width": ("width", "w"),
    "height": ("height", "h"),
    "west": ("west", "lonmin", "minlon"),
    "south": ("south", "latmin", "minlat"),
    "east": ("east", "lonmax", "maxlon"),
    "north": ("north", "latmax", "maxlat"),
    "longitude": ("longitude", "lon", "lng", "long"),
    "latitude": ("latitude", "lat"),
}
_LAYOUTS: dict[tuple[str, ...], Unit] = {
    ("xmin", "ymin", "xmax", "ymax"): "pixels",
    ("cx", "cy", "width", "height"): "pixels",
    ("x", "y", "width", "height"): "pixels",
    ("west", "south", "east", "north"): "degrees",
    ("longitude", "latitude"): "degrees",
    ("cx", "cy"): "pixels",
    ("x", "y"): "pixels",
}
_ADVICE = "Give the columns scene, label, and either xmin, ymin, xmax, ymax; or x, y; or longitude, latitude."
_SCHEMA = Schema({"scene": _SCENE, "label": _LABEL} | _COLUMNS, ("xmin", "cx", "x", "west", "longitude"), _ADVICE)
_NAME_FILES = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")
_TABLES = (".csv", ".tsv")


class Mark(NamedTuple):
    where: str
    """Its place in the annotation files, for a message."""
    scenes: tuple[str, ...]
    """The names that its scene may have. With none, its place on Earth tells."""
    outline: Array | None = None
    """[points, 2]. None only says that the scene was annotated."""
    unit: Unit = "pixels"
    label: str | None = None
    size: tuple[int, int] | None = None
    """The width and the height that it takes the scene to have."""


def read_marks(path: Path) -> list[Mark]:
    """Those in one file, or in every annotation file of a folder."""
    require_path(path)
    readers = {".json": _json, ".geojson": _json, ".xml": _voc, ".txt": _yolo} | dict.fromkeys(_TABLES, _table)
    files = [path] if path.is_file() else [f for f in sorted(path.rglob("[!.]*")) if _holds_annotations(f, readers)]
    marks: list[Mark] = []
    for file in files:
        if file.suffix.lower() not in readers:
            raise SarlearnError(f"{file} is not COCO (.json), VOC (.xml), YOLO (.txt), GeoJSON or CSV. Convert it.")
        try:
            marks += readers[file.suffix.lower()](file)
        except SarlearnError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, yaml.YAMLError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise SarlearnError(f"The annotations in {file} are damaged: {cause}. Export them again.") from None
    if not marks:
        raise SarlearnError(f"There are no annotations in {path}. Give COCO, VOC, YOLO, GeoJSON or CSV.")
    return marks


def read_features(file: Path, content: Any) -> Iterator[tuple[Any, dict[str, Any], Unit]]:
    """Each geometry of a GeoJSON document, with its properties. In a coordinate system that it names, it is degrees."""
    name = ((content.get("crs") or {}).get("properties") or {}).get("name")
    crs = name and _named_system(name, file)
    for feature in content.get("features", [content]):
        if not (geometry := feature.get("geometry") if feature["type"] == "Feature" else feature):
            continue
        try:
            shape = shapely.geometry.shape(geometry)
        except shapely.errors.ShapelyError as error:
            raise ValueError(error) from None
        shape = shapely.transform(shape, lambda points: to_wgs84(crs, points)) if crs else shape
        unit: Unit = "degrees" if crs else "pixels or degrees"
        yield shape, {heading(key): value for key, value in (feature.get("properties") or {}).items()}, unit


def _named_system(name: str, file: Path) -> Any:
    """By its code alone, since GDAL would take any other text for a file or an address."""
    code = name.rpartition(":")[2]
    try:
        with rasterio.Env():
            return rasterio.CRS.from_epsg(4326 if code == "CRS84" else int(code))
    except ValueError:
        raise SarlearnError(f"{file} has an unknown coordinate system, {name}. Save it in EPSG:4326.") from None


def _holds_annotations(file: Path, readers: Mapping[str, object]) -> bool:
    name = file.name.casefold()
    is_other = name in _NAME_FILES or name.startswith("readme") or name.endswith(".aux.xml")
    return file.suffix.lower() in readers and file.is_file() and not is_other


def _corners(left: float, top: float, right: float, bottom: float) -> Array:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


def _json(file: Path) -> Iterator[Mark]:
    content = json.loads(file.read_bytes())
    if "type" in content and not content.keys() & {"images", "annotations"}:
        for number, (shape, properties, unit) in enumerate(read_features(file, content), 1):
            scene, label = (next(filter(None, map(properties.get, names)), None) for names in (_SCENE, _LABEL))
            is_many = shape.geom_type == "MultiPoint"
            for part in shapely.get_parts(shape) if is_many else [shape]:
                outline, scenes = shapely.get_coordinates(part), (str(scene),) if scene else ()
                yield Mark(f"feature {number} of {file}", scenes, outline, unit, as_label(label))
        return
    classes = {each["id"]: as_label(each["name"]) for each in content.get("categories", [])}
    names = {image["id"]: image["file_name"] for image in content["images"]}
    for image in content["images"]:
        size = (image["width"], image["height"]) if image.get("width") and image.get("height") else None
        yield Mark(f"image {image['id']} of {file}", (image["file_name"],), size=size)
    for number, each in enumerate(content["annotations"], 1):
        left, top, width, height = map(float, each["bbox"])
        outline, label = _corners(left, top, left + width, top + height), classes.get(each.get("category_id"))
        yield Mark(f"annotation {each.get('id', number)} of {file}", (names[each["image_id"]],), outline, label=label)


def _voc(file: Path) -> Iterator[Mark]:
    root = ElementTree.fromstring(file.read_bytes())
    if root.tag != "annotation":
        raise ValueError("it is not VOC, whose root is <annotation>")
    scenes = (file.stem, *filter(None, [root.findtext("filename", "").strip()]))
    width, height = (int(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
    yield Mark(str(file), scenes, size=(width, height) if width and height else None)
    for number, each in enumerate(root.iterfind("object"), 1):
        box = {edge.tag: edge.text or "" for edge in each.iterfind("bndbox/*")}
        outline = _corners(*(float(box[edge]) for edge in ("xmin", "ymin", "xmax", "ymax")))
        yield Mark(f"object {number} of {file}", scenes, outline, label=as_label(each.findtext("name")))


def _yolo(file: Path) -> Iterator[Mark]:
    names = _class_names(file.absolute().parents[:3])
    yield Mark(str(file), (file.stem,))
    for number, line in enumerate(file.read_text("utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        kind, *values = map(float, line.split())
        if len(values) in (4, 5):  # A fifth is a detector's score.
            x, y, width, height = values[:4]
            outline = _corners(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        elif len(values) > 5 and len(values) % 2 == 0:
            outline = np.reshape(values, (-1, 2))
        else:
            raise ValueError(f"line {number} is not a class and four numbers, as YOLO has")
        label = as_label(names.get(int(kind), kind))
        yield Mark(f"line {number} of {file}", (file.stem,), outline, "shares", label)


def _class_names(folders: Sequence[Path]) -> dict[int, str]:
    for file in filter(Path.is_file, (folder / name for folder in folders for name in _NAME_FILES)):
        text = file.read_text("utf-8-sig")
        names = yaml.safe_load(text)["names"] if file.suffix == ".yaml" else text.splitlines()
        return dict(names.items() if isinstance(names, dict) else enumerate(names))
    return {}


def _table(file: Path) -> Iterator[Mark]:
    columns, rows, _ = read_table(file, _SCHEMA)
    if not (layout := next((each for each in _LAYOUTS if columns.keys() >= set(each)), None)):
        raise SarlearnError(f"{file} lacks a column: of those for a place, it has {', '.join(columns)}. {_ADVICE}")
    for line, cells in rows:
        where, scenes = f"line {line} of {file}", (cells["scene"],) if cells.get("scene") else ()
        values = [as_number(cells[name]) for name in layout]
        if scenes and not any(cells[name] for name in layout):
            yield Mark(where, scenes)
            continue
        for name, value in zip(layout, values, strict=True):
            if value is None or math.isnan(value):
                raise SarlearnError(f"The {name} on {where} cannot be {cells[name]!r}. Give a number.")
        first, second = np.split(np.array(values, float), [2])
        if "width" in layout:
            first = first - second / 2 * ("cx" in layout)
            second = first + second
        outline = _corners(*first, *second) if len(second) else first[None]
        yield Mark(where, scenes, outline, _LAYOUTS[layout], as_label(cells.get("label")))
