"""TIFF and GeoTIFF, in their own type. Each page is a chip, and its samples are bands. Overviews and masks are not."""

from typing import BinaryIO

import numpy as np
import tifffile

from sarlearn.data.limits import check_size
from sarlearn.data.metadata import Metadata
from sarlearn.data.pixels import Image, with_alpha
from sarlearn.data.shapes import USUAL_BANDS, Hints, as_stack, find_axes, sizes
from sarlearn.errors import BadChipError
from sarlearn.io.formats.complaints import complaints_of
from sarlearn.io.formats.contents import Contents, Request
from sarlearn.io.formats.side_files import has_gdal_side_files

_GDAL_TAGS = ("GeoKeyDirectoryTag", "GDAL_METADATA", "GDAL_NODATA")
_ORIENTATIONS = {2: (1, -1), 3: (-1, -1), 4: (-1, 1), 5: (1, 1), 6: (-1, 1), 7: (-1, -1), 8: (1, -1)}
"""The steps along the stored rows and columns. From 5 on, the two are then swapped."""
_FIRST_TRANSPOSED = 5


def read(file: BinaryIO, request: Request) -> Contents:
    with complaints_of("tifffile") as errors, tifffile.TiffFile(file) as tiff:
        # Counting the pages notices a circular chain, which iterating would follow for ever.
        every_page = [tiff.pages[index].aspage() for index in range(len(tiff.pages))]
        pages = [page for page in every_page if not (page.is_reduced or page.is_mask)]
        # tifffile logs a broken chain of pages, and would go on with those before the break.
        if errors or not pages:
            raise BadChipError(f"it is truncated or corrupt ({errors[0] if errors else 'it has no page'})")
        for page in pages:
            check_size(page.imagelength, page.imagewidth, len(pages) * page.imagedepth, bands=page.samplesperpixel)
            ends = (start + count for start, count in zip(page.dataoffsets, page.databytecounts, strict=True))
            if max(ends) > tiff.filehandle.size:
                raise BadChipError("it is truncated: its pixels run past its end")
        first = pages[0]
        # Of an ImageJ stack that was cut short, tifffile gives what is left.
        stated = (tiff.imagej_metadata or {}).get("images", 1)
        if stated > len(pages) and stated * first.size > tiff.series[0].size:
            raise BadChipError(f"it is truncated: it lacks some of its {stated} images")
        if _is_one_array(tiff, pages):
            stack = list(_array(tiff.series[0], request))
        else:
            stack = [_bands(page) for page in pages]
            if request.axes == "CHW" and len(stack) > 1:
                stack = [_pages_as_bands(stack)]
        if errors:
            raise BadChipError(f"it is truncated or corrupt ({errors[0]})")
        metadata = Metadata()
        has_mask = any(page.is_mask for page in every_page)
        if has_mask or any(tag in first.tags for tag in _GDAL_TAGS) or has_gdal_side_files(request.path):
            stack, metadata = _with_gdal(request.path, stack, len(pages) == len(stack) == 1)
        orientation = first.tags.valueof("Orientation", 1)
        if orientation >= _FIRST_TRANSPOSED and metadata.spacing:
            metadata = metadata._replace(spacing=metadata.spacing[::-1])
        is_picture = first.photometric == tifffile.PHOTOMETRIC.PALETTE or (
            first.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
            and all(chip.dtype == np.uint8 and chip.shape[:-2] == (3,) for chip in stack)
        )
        shown = [_as_shown(chip, first, orientation) for chip in stack]
        return Contents(shown, metadata=metadata, is_picture=is_picture)


def _is_one_array(tiff: tifffile.TiffFile, pages: list[tifffile.TiffPage]) -> bool:
    """Whether the pages are slices of an array, as ImageJ and tifffile write one. They may list only the first."""
    first = pages[0]
    if first.samplesperpixel > 1 or not (first.is_imagej or first.is_shaped or first.is_ome):
        return False
    if len(pages) == 1 and not first.is_imagej and "truncated" not in first.description:
        return False
    return len(tiff.series) == 1 and len(tiff.series[0].shape) > 2


def _array(series: tifffile.TiffPageSeries, request: Request) -> Image:
    stated = request.axes
    if stated is None and len(series.axes) <= 4 and series.axes.endswith("CYX") and series.shape[-3] <= USUAL_BANDS:
        stated = "NCHW"[-len(series.axes) :]
    elif stated is None and series.kind != "shaped" and len(series.axes) == 3:
        stated = "NHW"
    axes = find_axes(series.shape, Hints(stated, is_stack=request.is_stack or series.shape[0] > USUAL_BANDS))
    count, bands, height, width = sizes(series.shape, axes)
    check_size(height, width, count, bands=bands)
    return as_stack(series.asarray(maxworkers=1), axes)


def _bands(page: tifffile.TiffPage) -> Image:
    if page.imagedepth > 1:
        raise BadChipError("it holds a volume; save each chip as a page")
    pixels = page.asarray(maxworkers=1)
    if "S" not in page.axes:
        return pixels
    bands = np.moveaxis(pixels, page.axes.index("S"), 0)
    if not page.extrasamples or page.extrasamples[-1] == tifffile.EXTRASAMPLE.UNSPECIFIED:
        return bands
    # tifffile calls any four bands RGBA. Past 8 bits, the fourth is alpha only if it looks like a mask.
    is_alpha = bands.dtype == np.uint8 or len(np.unique(bands[-1])) <= 2
    return with_alpha(bands[:-1], bands[-1]) if is_alpha else bands


def _pages_as_bands(pages: list[Image]) -> Image:
    if {page.shape for page in pages} != {pages[0].shape[-2:]}:
        raise BadChipError("its pages are not single bands of one size, as --axes CHW says")
    return np.stack(pages)


def _with_gdal(path: str, stack: list[Image], is_one_page: bool) -> tuple[list[Image], Metadata]:
    from sarlearn.io.formats import gdal

    with gdal.open_raster(path, "GTiff") as raster:
        metadata = gdal.metadata_of(raster)
        if is_one_page:
            return [gdal.masked(stack[0], raster)], metadata
        # GDAL sees the first page. Its no-data value holds for all of them.
        if raster.nodata is not None:
            stack = [np.ma.masked_where(chip == raster.nodata, chip) for chip in stack]
        return stack, metadata._replace(band_names=None)


def _as_shown(pixels: Image, page: tifffile.TiffPage, orientation: int) -> Image:
    """Brighter is larger, and the first row is the top."""
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        indices = pixels.reshape(pixels.shape[-2:])
        missing = np.broadcast_to(np.ma.getmaskarray(indices), (3, *indices.shape))
        pixels = np.ma.masked_where(missing, page.colormap[:, np.asarray(indices)])
    elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        pixels = ~pixels if pixels.dtype.kind in "bui" else -pixels
    if orientation not in _ORIENTATIONS:
        return pixels
    down, across = _ORIENTATIONS[orientation]
    pixels = pixels[..., ::down, ::across]
    return pixels.swapaxes(-2, -1) if orientation >= _FIRST_TRANSPOSED else pixels
