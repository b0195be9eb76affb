"""One reader a format. A file is known by its first bytes, and a reader is imported when its format is met."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import BinaryIO, NamedTuple

from sarlearn.errors import BadChipError
from sarlearn.io.formats.contents import Contents, Reader, Request
from sarlearn.io.formats.side_files import band_files, has_envi_header


class _Format(NamedTuple):
    name: str
    signature: bytes
    module: str


_FORMATS = (
    _Format("PNG", rb"\x89PNG", "pictures"),
    _Format("JPEG", rb"\xff\xd8\xff", "pictures"),
    _Format("BMP", rb"BM.{4}\0{4}", "pictures"),
    _Format("TIFF", rb"II[*+]\0|MM\0[*+]", "tiff"),
    _Format("MSTAR", rb"\s*\[PhoenixHeader", "phoenix"),
    _Format("MAT", rb"MATLAB 7\.3", "hdf5"),
    _Format("MAT", rb"MATLAB \d", "matlab"),
    _Format("NPY", rb"\x93NUMPY", "numpy_files"),
    _Format("NPZ", rb"PK\x03\x04", "numpy_files"),
    _Format("HDF5", rb"\x89HDF", "hdf5"),
    _Format("SICD", rb"NITF0|NSIF0", "sicd"),
)
_SIGNATURES = re.compile(b"|".join(b"(%s)" % each.signature for each in _FORMATS), re.DOTALL)
_ENVI = _Format("ENVI", b"", "envi")
"""It has no signature, and is known by the header beside it."""
# Raw MSTAR files end in a number.
_SUFFIXES = re.compile(r"\.(png|jpe?g|bmp|tiff?|mat|h5|hdf5|np[yz]|ni?tf|sicd|\d{3,4})$", re.IGNORECASE)
_REMEDIES = (
    (
        (".pt", ".pth", ".pkl", ".pickle"),
        "it is a PyTorch or pickle file, which is never loaded since it can run code; "
        "save its arrays with numpy.savez(file, images=..., labels=...)",
    ),
    ((".xlsx", ".xlsm", ".xls", ".ods"), "it is a spreadsheet; to use it as a manifest, save it as 'CSV UTF-8'"),
    ((".hdr",), "it is an ENVI header; give the file of pixels beside it"),
    ((".img",), "it has no ENVI header (.hdr) beside it"),
    ((".dim",), "it is SNAP's header; give the .data folder beside it"),
)

FORMAT_NAMES = ", ".join(dict.fromkeys(each.name for each in (*_FORMATS, _ENVI)))


def is_chip_file(path: str) -> bool:
    """Whether its name or else its content says so. A damaged chip keeps its name, and must not go unnoticed."""
    if _SUFFIXES.search(path):
        return True
    with open(path, "rb") as file:  # noqa: PTH123
        found = format_of(file, path)
    return found is not None and found.name != "NPZ"  # Any archive or office document starts as that does.


def read_file(request: Request) -> Contents:
    """The chips in a file. Raises BadChipError with the cause when it has none."""
    with decoding():
        if files := band_files(request.path):
            from sarlearn.io.formats.envi import read_bands

            name, contents = _ENVI.name, read_bands(files)
        else:
            name, contents = _read(request)
    return contents._replace(metadata=contents.metadata._replace(format=name))


@contextmanager
def decoding() -> Iterator[None]:
    """Decoders raise errors of every kind on damaged bytes. Each becomes a BadChipError."""
    try:
        yield
    except BadChipError:
        raise
    except Exception as error:
        system_cause = error.strerror if isinstance(error, OSError) else None
        raise BadChipError(
            system_cause or f"it is truncated or corrupt ({str(error) or type(error).__name__})"
        ) from None


def _read(request: Request) -> tuple[str, Contents]:
    with open(request.path, "rb") as file:  # noqa: PTH123 (a Path for each of many files is slow)
        found = format_of(file, request.path)
        if remedy := _remedy(request.path, found):
            raise BadChipError(remedy)
        if found is None:
            raise BadChipError(
                f"it is not an image in a known format ({FORMAT_NAMES})" if file.read(1) else "it is empty"
            )
        return found.name, _reader(found.module)(file, request)


def _remedy(path: str, found: _Format | None) -> str | None:
    """For a file that users bring and that is never read."""
    is_foreign = found is None or found.name == "NPZ"
    return next((text for suffixes, text in _REMEDIES if is_foreign and path.lower().endswith(suffixes)), None)


def format_of(file: BinaryIO, path: str) -> _Format | None:
    match = _SIGNATURES.match(file.read(32))
    file.seek(0)
    if match and match.lastindex:
        return _FORMATS[match.lastindex - 1]
    return _ENVI if has_envi_header(path) else None


@cache
def _reader(module: str) -> Reader:
    reader: Reader = import_module(f"{__name__}.{module}").read
    return reader
