"""Between a scene's pixels and places on Earth. Pixel coordinates are x and y from the top left corner."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import rasterio
import rasterio.warp
from rasterio.control import GroundControlPoint
from rasterio.transform import GCPTransformer

from sarlearn.errors import BadChipError
from sarlearn.graph.edges import Array
from sarlearn.io.formats.sicd import Sicd

WGS84 = rasterio.CRS.from_epsg(4326)

_DEGREES_BEYOND = 0.05
_OLDEST_PROJECTED_SICD = b"urn:SICD:1.1.0"


class Georeference(ABC):
    """Points are [points, 2]. A place is a longitude from -180 to 180 and a latitude, in WGS 84."""

    def __init__(self, height: int, width: int) -> None:
        self.size = np.array([width, height], float)

    @abstractmethod
    def places(self, pixels: Array) -> Array: ...

    @abstractmethod
    def _pixels(self, places: Array) -> Array: ...

    def pixels(self, places: Array) -> Array:
        """NaN for places that are far from the scene, where its projection means nothing."""
        steps = np.linspace(0, 1, 5)
        grid = self.places(np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2) * self.size)
        middle = grid[len(grid) // 2]
        offsets, reach = (np.abs(beside(points, middle[0]) - middle) for points in (places, grid))
        near = (offsets <= 1.5 * reach.max(0) + _DEGREES_BEYOND).all(1)
        pixels = np.full((len(places), 2), np.nan)
        if near.any():
            pixels[near] = self._pixels(places[near])
        return pixels

    def local_grid(self, left: float, top: float, side: int) -> tuple[Any, Any]:
        """The coordinate system and the affine transform of a square of the scene."""
        corners = self.places(np.array([[left, top], [left + side, top], [left, top + side]], float))
        origin, across, down = beside(corners, corners[0, 0])
        (a, d), (b, e) = (across - origin) / side, (down - origin) / side
        return WGS84, rasterio.Affine(a, b, origin[0], d, e, origin[1])


class MapGrid(Georeference):
    def __init__(self, raster: Any) -> None:
        super().__init__(raster.height, raster.width)
        self.crs, self.transform = raster.crs, raster.transform

    def places(self, pixels: Array) -> Array:
        matrix = np.reshape(self.transform, (3, 3))[:2]
        return to_wgs84(self.crs, pixels @ matrix[:, :2].T + matrix[:, 2])

    def _pixels(self, places: Array) -> Array:
        matrix = np.reshape(self.transform, (3, 3))[:2]
        points = _from_wgs84(self.crs, places, matrix[0] @ [*self.size / 2, 1])
        return np.asarray(np.linalg.solve(matrix[:, :2], (points - matrix[:, 2]).T).T)

    def local_grid(self, left: float, top: float, side: int) -> tuple[Any, Any]:
        a, b, c, d, e, f = self.transform[:6]
        return self.crs, rasterio.Affine(a, b, c + a * left + b * top, d, e, f + d * left + e * top)


class ControlPoints(Georeference):
    """GDAL's polynomial through the ground control points, as rasterio's `xy` has it."""

    def __init__(self, raster: Any) -> None:
        super().__init__(raster.height, raster.width)
        points, self.crs = raster.gcps
        self.east, positions = points[0].x, np.array([(point.x, point.y) for point in points])
        positions = beside(positions, self.east) if self.crs.is_geographic else positions
        self.points = [GroundControlPoint(p.row, p.col, *at) for p, at in zip(points, positions, strict=True)]

    def places(self, pixels: Array) -> Array:
        with GCPTransformer(self.points) as transformer:
            return to_wgs84(self.crs, np.column_stack(transformer.xy(pixels[:, 1], pixels[:, 0], offset="ul")))

    def _pixels(self, places: Array) -> Array:
        def estimate(places: Array) -> Array:
            with GCPTransformer(self.points) as transformer:
                rows, columns = transformer.rowcol(*_from_wgs84(self.crs, places, self.east).T, op=np.asarray)
            return np.column_stack([columns, rows])

        # GDAL fits each direction by itself, so one is only roughly the other's inverse.
        first = estimate(places)
        return np.asarray(2 * first - estimate(self.places(first)))


class SicdGeometry(Georeference):
    """sarkit's projection to the height of the scene's centre point."""

    def __init__(self, sicd: Sicd) -> None:
        import lxml.etree
        import sarkit.sicd

        super().__init__(sicd.rows, sicd.columns)
        namespace, text = sicd.xml.tag[1:].partition("}")[0], sicd.text
        if namespace not in sarkit.sicd.VERSION_INFO:  # From 1.0 on, the fields that projection reads are the same.
            text = text.replace(namespace.encode(), _OLDEST_PROJECTED_SICD)
        self.xml = lxml.etree.fromstring(text, lxml.etree.XMLParser(resolve_entities=False)).getroottree()
        self.height = float(sicd.field("GeoData/SCP/LLH/HAE"))
        # A SICD counts the centres of the pixels of the image that it may have been cut from.
        self.offset = np.array([int(sicd.field(f"ImageData/First{axis}")) for axis in ("Row", "Col")]) - 0.5

    def places(self, pixels: Array) -> Array:
        import sarkit.sicd
        import sarkit.wgs84

        metres = sarkit.sicd.rowcol_to_xrowycol(self.xml, pixels[:, ::-1] + self.offset)
        centred = sarkit.sicd.image_to_constant_hae_surface(self.xml, metres, self.height, delta_hae_max=0.01)[0]
        return np.asarray(sarkit.wgs84.cartesian_to_geodetic(centred)[:, [1, 0]])

    def _pixels(self, places: Array) -> Array:
        import sarkit.sicd
        import sarkit.wgs84

        geodetic = np.column_stack([places[:, ::-1], np.full(len(places), self.height)])
        metres = sarkit.sicd.scene_to_image(self.xml, sarkit.wgs84.geodetic_to_cartesian(geodetic))[0]
        return np.asarray((sarkit.sicd.xrowycol_to_rowcol(self.xml, metres) - self.offset)[:, ::-1])


def georeference_of(source: Any) -> Georeference:
    """That of a raster or a SICD. Raises BadChipError with the reason if it has none that leads to the Earth."""
    if isinstance(source, Sicd):
        kind: Any = SicdGeometry
    elif source.crs and not source.transform.is_identity:
        kind = MapGrid
    elif source.gcps[0] and source.gcps[1]:
        kind = ControlPoints
    else:
        is_placed = source.gcps[0] or not source.transform.is_identity
        raise BadChipError("it does not name its coordinate system" if is_placed else "it has no georeference")
    try:
        found: Georeference = kind(source)
        if np.abs(found.places(found.size[None] / 2)[0, 1]) <= 90:
            return found
    except Exception:  # Neither rasterio nor sarkit exports the types of these errors.
        pass
    raise BadChipError("its coordinate system is unknown, or does not lead to a place on Earth")


def to_wgs84(crs: Any, points: Array) -> Array:
    return beside(points if crs == WGS84 else np.column_stack(rasterio.warp.transform(crs, WGS84, *points.T)), 0)


def beside(places: Array, longitude: float) -> Array:
    """The same places, with longitudes that are within half a turn of this one.

    >>> beside(np.array([[-179.0, 5.0]]), 179).tolist()
    [[181.0, 5.0]]
    """
    return np.asarray(places - np.round((places - longitude) / 360) * [360, 0])


def _from_wgs84(crs: Any, places: Array, east: float) -> Array:
    """In degrees, on the side of the 180th meridian that `east` is on."""
    points = places if crs == WGS84 else np.column_stack(rasterio.warp.transform(WGS84, crs, *places.T))
    return beside(points, east) if crs.is_geographic else points
