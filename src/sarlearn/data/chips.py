"""A collection of chips in memory."""

import copy
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike

from sarlearn.data.bands import Bands, as_bands, choose_bands
from sarlearn.data.class_names import respell
from sarlearn.data.labels import UNKNOWN, as_label, label_values
from sarlearn.data.metadata import Metadata
from sarlearn.data.pixels import Image, as_image
from sarlearn.errors import BadChipError, Fault, SarlearnError

__all__ = ["UNKNOWN", "Chips", "Image", "as_image"]


class Chips:
    """Chips of any sizes, each with a path and a label. None means unlabelled.

    An image is height x width, or bands x height x width if it has several. Missing pixels are NaN.

    >>> chips = Chips(np.zeros((3, 8, 8)), labels=["t72", None, "bmp2"])
    >>> len(chips), chips.classes
    (3, ('bmp2', 't72'))
    """

    skipped: tuple[Fault, ...] = ()
    """The bad files that `skip_bad` went past."""
    notes: tuple[str, ...] = ()
    """What else the user should know of how the chips were read."""
    from_manifest = False
    """There an empty label is meant. Elsewhere, among labelled chips, it is more likely a slip."""

    def __init__(
        self,
        images: Iterable[ArrayLike | PIL.Image.Image],
        labels: Iterable[object] | None = None,
        paths: Iterable[str] | None = None,
        origin: str = "the given chips",
        metadata: Iterable[Metadata] | None = None,
    ) -> None:
        arrays = list(images)
        self.origin = origin
        self.paths = tuple(f"chip {index}" for index in range(len(arrays))) if paths is None else tuple(paths)
        given = [None] * len(arrays) if labels is None else label_values(labels)
        self.labels = tuple(as_label(label) for label in given)
        self.metadata = (Metadata(),) * len(arrays) if metadata is None else tuple(metadata)
        if len(self.metadata) != len(arrays):
            raise SarlearnError(
                f"There are {len(arrays)} chips and {len(self.metadata)} metadata. Give one for every chip."
            )
        if not len(arrays) == len(self.labels) == len(self.paths):
            raise SarlearnError(
                f"There are {len(arrays)} chips, {len(self.labels)} labels and {len(self.paths)} paths. "
                "Give one of each for every chip."
            )
        self.images = tuple(_checked(array, path) for array, path in zip(arrays, self.paths, strict=True))

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        return f"<Chips: {len(self)} from {self.origin}, classes {list(self.classes)}>"

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({label for label in self.labels if label and label != UNKNOWN}))

    @cached_property
    def hashes(self) -> tuple[str, ...]:
        """A digest of each chip's pixel values, whatever file or type they were stored in."""
        return tuple(_digest(image) for image in self.images)

    def select(self, indices: Iterable[int]) -> Chips:
        chosen = list(indices)
        part = copy.copy(self)
        part.metadata = tuple(self.metadata[index] for index in chosen)
        part.images = tuple(self.images[index] for index in chosen)
        part.labels = tuple(self.labels[index] for index in chosen)
        part.paths = tuple(self.paths[index] for index in chosen)
        if "hashes" in vars(self):
            part.hashes = tuple(self.hashes[index] for index in chosen)
        return part

    def in_content_order(self) -> Chips:
        """Sorted by pixel digest: an order that owes nothing to names, folders or classes."""
        return self.select(sorted(range(len(self)), key=self.hashes.__getitem__))

    def with_labels(self, labels: Iterable[object]) -> Chips:
        labelled = copy.copy(self)
        labelled.labels = tuple(map(as_label, label_values(labels)))
        if len(labelled.labels) != len(self):
            raise SarlearnError(
                f"There are {len(self)} chips and {len(labelled.labels)} labels. Give one label for every chip."
            )
        return labelled

    def without_labels(self) -> Chips:
        bare = copy.copy(self)
        bare.labels = (None,) * len(self)
        return bare

    def split_off_blanks(self) -> tuple[Chips, Chips]:
        """The other chips, and those that a manifest or a folder named `unlabeled` leaves unlabelled."""
        meant = np.array([self.from_manifest or bool(each.in_pool) for each in self.metadata], dtype=bool)
        blank = meant & np.array([label is None for label in self.labels], dtype=bool)
        return self.select(np.flatnonzero(~blank).tolist()), self.select(np.flatnonzero(blank).tolist())

    def with_images(self, images: Iterable[Image]) -> Chips:
        """The same chips in another form, such as resampled. They keep the `hashes` of their pixels as read."""
        changed = copy.copy(self)
        changed.hashes, changed.images = self.hashes, tuple(images)
        return changed

    def with_bands(self, bands: Bands) -> Chips:
        """With only these bands, in this order: numbers from 1, or names such as `"VV"` where the file had them."""
        wanted, images, metadata = as_bands(bands), [], []
        for path, image, known in zip(self.paths, self.images, self.metadata, strict=True):
            try:
                image, known = choose_bands(image, known, wanted)
            except BadChipError as error:
                raise SarlearnError(f"Cannot use {path}: {error}.") from None
            images.append(image)
            metadata.append(known)
        changed = copy.copy(self)
        changed.images, changed.metadata = tuple(images), tuple(metadata)
        vars(changed).pop("hashes", None)  # So that they are those of the same bands chosen while reading.
        return changed

    def renamed(self, names: Mapping[str, str]) -> Chips:
        """With new class names for old ones. An old name matches in any spelling."""
        named = copy.copy(self)
        named.labels = tuple(map(as_label, respell(self.labels, names)))
        return named

    @staticmethod
    def join(parts: Sequence[Chips]) -> Chips:
        whole = Chips([], origin=", ".join(dict.fromkeys(part.origin for part in parts)))
        whole.images = tuple(image for part in parts for image in part.images)
        whole.labels = tuple(label for part in parts for label in part.labels)
        whole.paths = tuple(path for part in parts for path in part.paths)
        whole.metadata = tuple(metadata for part in parts for metadata in part.metadata)
        whole.skipped = tuple(dict.fromkeys(fault for part in parts for fault in part.skipped))
        whole.notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
        whole.from_manifest = all(part.from_manifest for part in parts)
        if all("hashes" in vars(part) for part in parts):
            whole.hashes = tuple(digest for part in parts for digest in part.hashes)
        return whole


def _checked(pixels: ArrayLike | PIL.Image.Image, path: str) -> Image:
    try:
        return as_image(pixels)
    except ValueError as error:
        raise SarlearnError(f"Cannot use {path}: {error}.") from None


def _digest(image: Image) -> str:
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image, dtype="<f4").data)
    return digest.hexdigest()[:32]
