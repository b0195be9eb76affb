"""Describing a collection, before anything is trained on it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sarlearn._runtime.devices import torch_defaults
from sarlearn.data.chips import Chips
from sarlearn.data.class_names import spellings
from sarlearn.data.metadata import Metadata
from sarlearn.data.pixels import Image, band_count
from sarlearn.errors import SarlearnError
from sarlearn.io.reading import ChipsLike, stream_chips
from sarlearn.preprocessing.bands import overview
from sarlearn.preprocessing.copies import copy_groups, fingerprints
from sarlearn.preprocessing.extent import cut_off_warning
from sarlearn.preprocessing.look_direction import find_shadows
from sarlearn.preprocessing.preparation import Preparation
from sarlearn.settings import Shadow, make_settings

_SAMPLE = 200


@dataclass(frozen=True)
class Duplicate:
    """Chips that are copies of each other."""

    paths: list[str]
    labels: list[str | None]

    @property
    def conflicts(self) -> bool:
        return len(set(self.labels) - {None}) > 1


@dataclass(frozen=True)
class Inspection:
    """Each dict counts chips. Chips of which a fact is not known are missing from its counts."""

    chips: int
    classes: dict[str, int]
    unlabeled: int
    sizes: dict[str, int]
    """Height x width, as in the files."""
    bands: dict[str, int]
    """By their number, with their names where the files give them: `1`, or `2 (VV, VH)`."""
    with_missing_pixels: int
    formats: dict[str, int]
    types: dict[str, int]
    """Pixel types as read. Complex pixels are read as their float magnitudes."""
    shadow: Shadow | None
    """Where shadows point, which is away from the radar. None if that is not clear."""
    depressions: dict[str, int]
    azimuth_range: tuple[float, float] | None
    serials: dict[str, int]
    domains: dict[str, int]
    spacings: dict[str, int]
    duplicates: list[Duplicate]
    conflicting_duplicates: list[Duplicate]
    """Those of the duplicates that have different labels."""
    near_copies: list[Duplicate]
    """Groups that are one acquisition in several forms: compressed, mirrored, turned or shifted."""
    skipped: list[dict[str, str]]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@torch_defaults()
def inspect(chips: ChipsLike, *, chip_size: int | None = None, skip_bad: bool = False) -> Inspection:
    """Describe chips. A layout that `train` would refuse is described too, with the reason in `notes`."""
    settings = make_settings({"chip_size": chip_size})
    preparation = Preparation.of(settings)
    labels: list[str | None] = []
    paths: list[str] = []
    metadata: list[Metadata] = []
    places = defaultdict(list)
    forms = []
    speckle = []
    bands: list[str] = []
    with_missing_pixels = 0
    sample = Chips([])
    for batch in stream_chips(chips, strict=False, skip_bad=skip_bad):
        for index, digest in enumerate(batch.hashes, len(paths)):
            places[digest].append(index)
        speckle.append(fingerprints(batch.images))
        labels += batch.labels
        paths += batch.paths
        metadata += batch.metadata
        forms += [(image.shape[-2:], image.dtype) for image in batch.images]
        bands += map(_bands, batch.images, batch.metadata, strict=True)
        with_missing_pixels += sum(image.dtype.kind == "f" and bool(np.isnan(image).any()) for image in batch.images)
        # The lowest digests are a fair sample of bounded size, and the one that training looks at.
        sample = Chips.join([sample, batch]) if len(sample) else batch
        sample = sample.in_content_order().select(range(min(_SAMPLE, len(sample))))
    if not paths:
        raise SarlearnError("No chips were given. Give a path, Chips or an array of images.")
    names = spellings(labels)
    labels = [label and names[label] for label in labels]

    def repeated(groups: Iterable[list[int]]) -> list[Duplicate]:
        return [Duplicate([paths[at] for at in same], [labels[at] for at in same]) for same in groups if len(same) > 1]

    duplicates = repeated(places.values())
    distinct, near = np.array([same[0] for same in places.values()]), defaultdict(list)
    for at, group in zip(
        distinct, copy_groups(np.concatenate(speckle)[distinct], settings.parameters.copies), strict=True
    ):
        near[group].append(int(at))
    azimuths = [each.azimuth for each in metadata if each.azimuth is not None]
    plain = sample.with_images(map(overview, sample.images))
    stated = {each.shadow for each in metadata}
    shadow = stated.pop() if len(stated) == 1 else None
    return Inspection(
        chips=len(paths),
        classes=_tally(labels),
        unlabeled=labels.count(None),
        sizes=_tally((shape for shape, _ in forms), "{0[0]} x {0[1]}"),
        bands=_tally(bands),
        with_missing_pixels=with_missing_pixels,
        formats=_tally(each.format for each in metadata),
        types={dtype.name: count for dtype, count in Counter(dtype for _, dtype in forms).most_common()},
        shadow=shadow or find_shadows(plain, preparation, settings.parameters.geometry).side,
        depressions=_tally(None if each.depression is None else round(each.depression) for each in metadata),
        azimuth_range=(min(azimuths), max(azimuths)) if azimuths else None,
        serials=_tally(each.serial for each in metadata),
        domains=_tally(each.domain for each in metadata),
        spacings=_tally((each.spacing for each in metadata), "{0[0]:.3g} x {0[1]:.3g}"),
        duplicates=duplicates,
        conflicting_duplicates=[duplicate for duplicate in duplicates if duplicate.conflicts],
        near_copies=repeated(near.values()),
        skipped=[fault._asdict() for fault in sample.skipped],
        notes=[*sample.notes, *filter(None, [cut_off_warning(plain, preparation)])],
    )


def _bands(image: Image, metadata: Metadata) -> str:
    names = f" ({', '.join(metadata.band_names)})" if metadata.band_names else ""
    return f"{band_count(image)}{names}"


def _tally(values: Iterable[Any], template: str = "{}") -> dict[str, int]:
    counts: Counter[str] = Counter()
    for value, count in sorted(Counter(value for value in values if value is not None).items()):
        counts[template.format(value)] += count
    return dict(counts)
