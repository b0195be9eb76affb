"""SICD: complex pixels and their XML description, in a NITF file."""

import math
from itertools import accumulate
from typing import BinaryIO
from xml.etree import ElementTree

import numpy as np

from sarlearn.data.chips import Image
from sarlearn.data.limits import check_size
from sarlearn.data.metadata import Metadata, as_number, as_spacing
from sarlearn.errors import BadChipError
from sarlearn.io.formats.complaints import complaints_of
from sarlearn.io.formats.contents import Contents, Request


def read(file: BinaryIO, request: Request) -> Contents:
    sicd = Sicd(file)
    check_size(sicd.rows, sicd.columns)
    return Contents([sicd.magnitudes(slice(0, sicd.rows), slice(0, sicd.columns))], metadata=sicd.metadata())


class Sicd:
    """sarkit's NitfReader refuses all but a few SICD versions, so this uses the NITF parser beneath it."""

    def __init__(self, file: BinaryIO) -> None:
        try:
            import jbpy
            from sarkit.sicd import PIXEL_TYPES
        except ImportError:
            raise BadChipError("reading SICD needs the sarkit extra: pip install sarkit") from None
        with complaints_of("jbpy"):
            nitf = jbpy.Jbp().load(file)  # type: ignore[no-untyped-call, arg-type]
        self.file, size = file, file.seek(0, 2)
        self.segments = [segment["Data"] for segment in nitf["ImageSegments"]]
        extensions = [segment["DESDATA"] for segment in nitf["DataExtensionSegments"]]
        if any(part.get_offset() + part.size > size for part in (*self.segments, *extensions)):
            raise BadChipError("it is truncated: it is shorter than its header says")
        texts = (self._bytes(part.get_offset(), part.size) for part in extensions)
        self.text = next((text for text in texts if b"urn:SICD" in text[:1000]), b"<none/>")
        self.xml = ElementTree.fromstring(self.text)
        if not self.xml.tag.endswith("}SICD"):
            raise BadChipError("it is a NITF file, but not a SICD")
        self.rows, self.columns = int(self.field("ImageData/NumRows")), int(self.field("ImageData/NumCols"))
        self.dtype = PIXEL_TYPES[self.field("ImageData/PixelType")]["dtype"].newbyteorder(">")
        if sum(segment.size for segment in self.segments) != self.rows * self.columns * self.dtype.itemsize:
            raise BadChipError(
                f"its image is compressed, or is not the {self.rows} x {self.columns} pixels that it describes"
            )

    def field(self, path: str) -> str:
        return self.xml.findtext("/".join(f"{{*}}{step}" for step in path.split("/")), "").strip()

    def metadata(self) -> Metadata:
        grazing, twist = as_number(self.field("SCPCOA/GrazeAng")), as_number(self.field("SCPCOA/TwistAng"))
        spacing = as_spacing(self.field("Grid/Row/SS"), self.field("Grid/Col/SS"))
        if spacing and grazing and self.field("Grid/ImagePlane") == "SLANT":
            # On the ground, as a GeoTIFF's spacing is.
            spacing = as_spacing(spacing[0] / _cosine(grazing), spacing[1] / _cosine(twist or 0))
        # The standard has range grow from row to row.
        return Metadata(depression=grazing, spacing=spacing, shadow="down")

    def magnitudes(self, rows: slice, columns: slice) -> Image:
        line, size = self.columns * self.dtype.itemsize, self.dtype.itemsize
        firsts = accumulate((segment.size // line for segment in self.segments), initial=0)
        starts = [
            segment.get_offset() + (row - first) * line + columns.start * size
            for segment, first in zip(self.segments, firsts, strict=False)
            for row in range(max(rows.start, first), min(rows.stop, first + segment.size // line))
        ]
        data = b"".join(self._bytes(start, (columns.stop - columns.start) * size) for start in starts)
        return _magnitudes(np.frombuffer(data, self.dtype).reshape(len(starts), -1), self.xml)

    def _bytes(self, start: int, count: int) -> bytes:
        self.file.seek(start)
        return self.file.read(count)


def _cosine(degrees: float) -> float:
    return math.cos(math.radians(degrees))


def _magnitudes(pixels: Image, sicd: ElementTree.Element) -> Image:
    if pixels.dtype.names is None:
        return np.asarray(np.abs(pixels))
    if "real" in pixels.dtype.names:
        real, imaginary = (np.asarray(pixels[part], np.float32) for part in ("real", "imag"))
        return np.hypot(real, imaginary)
    table = np.arange(256, dtype=np.float32)
    for entry in sicd.iterfind("{*}ImageData/{*}AmpTable/{*}Amplitude"):
        table[int(entry.attrib["index"])] = float(entry.text or "")
    codes = np.asarray(pixels["amp"], np.uint8)
    return table[codes]
