"""Reading the chips that a path stands for, a batch at a time."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack

from sarlearn.data import limits
from sarlearn.data.bands import Bands, as_bands
from sarlearn.data.chips import UNKNOWN, Chips, Image
from sarlearn.data.class_names import PUBLIC_CLASSES, class_key, spellings
from sarlearn.data.labels import as_label
from sarlearn.data.metadata import Metadata
from sarlearn.data.shapes import as_axes
from sarlearn.errors import BadFilesError, Fault, SarlearnError, listing, require_path
from sarlearn.io import manifests
from sarlearn.io.folders import list_file, list_folder
from sarlearn.io.formats import FORMAT_NAMES, read_file
from sarlearn.io.formats.contents import Contents, Request
from sarlearn.io.formats.side_files import band_files
from sarlearn.io.layouts import mixtures
from sarlearn.io.listing import Entry, Listing
from sarlearn.io.selection import ChipFilter, Values

CHIPS_IN_A_BATCH = 256
_PIXELS_IN_A_BATCH = CHIPS_IN_A_BATCH * 256 * 256
_STACKS_KEPT_OPEN = 8


class ReadOptions(TypedDict, total=False):
    depression: Values
    """Degrees, to the nearest one: `17`, `[15, 17]` or `"14-16"`."""
    serial: Values
    """`"9563"`, or `"BMP2:9563"` to leave the other classes whole."""
    classes: Values
    domain: Values
    """`real` or `synth`."""
    rename: Mapping[str, str] | None
    """New class names for old ones. `classes` and `serial` go by the new."""
    class_level: int | None
    """The folder that names the class: 1 is the top one, and -1 holds the chips."""
    variable: str | None
    """The array to read from .mat, .npz and HDF5 files."""
    axes: str | None
    """The order of an array's axes, where its shape leaves that open: `"CHW"`, `"NHW"`, `"HWN"` and so on."""
    bands: Bands | None
    """The bands to keep: numbers from 1, or names such as `"VV"` where the file has them."""
    skip_bad: bool
    """Go on past files that cannot be read, and list them in `skipped`."""


class ChipFiles:
    """A folder, file or manifest, and how to read it. It goes wherever a path does, and is read only when used."""

    def __init__(self, path: str | os.PathLike[str], **options: Unpack[ReadOptions]) -> None:
        for name in sorted(options.keys() - ReadOptions.__annotations__.keys()):
            raise TypeError(f"There is no option {name!r}. Choose from {', '.join(ReadOptions.__annotations__)}.")
        self.path = Path(path)
        self.options = options
        bands, axes = options.get("bands"), options.get("axes")
        self.bands = None if bands is None else as_bands(bands)
        self.axes = None if axes is None else as_axes(axes)
        self.selection = ChipFilter(
            options.get("depression"), options.get("serial"), options.get("classes"), options.get("domain")
        )

    def __repr__(self) -> str:
        return f"<ChipFiles: {self.path}>"

    def read(self, labels: bool = True, strict: bool = True) -> Chips:
        chips = Chips.join(list(self.batches(labels, strict)))
        return chips.renamed(spellings(chips.labels))

    def batches(self, labels: bool = True, strict: bool = True) -> Iterator[Chips]:
        """The last batch has the notes and the skipped files, and may have no chips.

        Without `labels` they are dropped. Unless `strict`, a doubtful layout is a note and not an error.
        """
        return _Pass(self, labels, strict).batches()


class _Chip(NamedTuple):
    image: Image
    label: str | None
    path: str
    metadata: Metadata


class _Pass:
    """One reading of the files, and its tallies."""

    def __init__(self, files: ChipFiles, labels: bool, strict: bool) -> None:
        self.origin, self.options, self.selection = str(files.path), files.options, files.selection
        self.bands, self.axes = files.bands, files.axes
        self.labels, self.strict = labels, strict
        self.new_names = {class_key(old): new for old, new in (self.options.get("rename") or {}).items()}
        self.listing = _list(files.path, self.options.get("class_level"))
        self.faults, self.notes = self.listing.faults, self.listing.notes
        self.unlabelled = 0
        self.chosen = 0
        self.left_out: Counter[tuple[str | None, Metadata]] = Counter()
        self.misfiled: list[str] = []
        self.files_by_note: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def batches(self) -> Iterator[Chips]:
        skip_bad = self.options.get("skip_bad", False)
        batch: list[_Chip] = []
        pixels = 0
        for chip in self._chips():
            self.chosen += 1
            self.unlabelled += chip.label is None
            _require_few_enough(self.chosen, self.origin)
            if self.faults and not skip_bad:
                continue  # Only the list of bad files is still wanted.
            batch.append(chip)
            pixels += chip.image.size
            if len(batch) == CHIPS_IN_A_BATCH or pixels >= _PIXELS_IN_A_BATCH:
                yield self._gather(batch)
                batch, pixels = [], 0
        if self.faults and not skip_bad:
            raise BadFilesError(self.faults)
        if not self.chosen:
            raise SarlearnError(self._why_none())
        last = self._gather(batch)
        last.skipped, last.notes = tuple(self.faults), (*self.notes, *self._tallies())
        yield last

    def _gather(self, batch: list[_Chip]) -> Chips:
        images, labels, paths, metadata = zip(*batch, strict=True) if batch else ((), (), (), ())
        # The images are checked already, and bands that were chosen must not be merged as grey.
        chips = Chips([], origin=self.origin)
        chips.images, chips.paths, chips.metadata = images, paths, metadata
        chips.labels = labels if self.labels else (None,) * len(batch)
        chips.from_manifest = self.listing.is_manifest
        return chips

    def _chips(self) -> Iterator[_Chip]:
        entries = []
        for entry in self.listing.entries:
            if self.selection.wants_domain(entry.metadata):
                entries.append(entry)
            else:
                self._leave_out(entry.label, entry.metadata)
        _require_few_enough(len(entries), self.origin)
        if not self.listing.is_manifest:
            for problem in mixtures(entries, self.origin):
                self._object(problem)
        for key, problem in self.listing.twin_folders.items() if self.labels else ():
            if key not in self.new_names:
                self._object(problem)
        read_stack = lru_cache(_STACKS_KEPT_OPEN)(read_file)
        for entry in entries:
            yield from self._chips_in(entry, read_file if entry.position is None else read_stack)

    def _chips_in(self, entry: Entry, read: Callable[[Request], Contents]) -> Iterator[_Chip]:
        try:
            contents = read(Request(entry.path, self.options.get("variable"), self.axes, entry.position is not None))
            count = len(contents.stack)
            if entry.position is not None and entry.position >= count:
                raise ValueError(f"it has no chip #{entry.position}: its {count} chips count from #0")
        except ValueError as error:
            self.faults.append(Fault(entry.path, str(error)))
            return
        for note in contents.notes:
            self.files_by_note[note][entry.path] = None
        metadata = entry.stated.over(contents.metadata).over(entry.metadata)
        for index in range(count) if entry.position is None else [entry.position]:
            path = entry.path if count == 1 else f"{entry.path}#{index}"
            label = self._label(entry, contents.labels[index] if contents.labels else None)
            if self.selection and not self.selection.wants(label, metadata):
                self._leave_out(label, metadata)
                continue
            try:
                image, known = contents.chip(index, metadata, self.bands)
            except ValueError as error:
                self.faults.append(Fault(path, str(error)))
            else:
                yield _Chip(image, label, path, known)

    def _label(self, entry: Entry, header: str | None) -> str | None:
        if entry.metadata.in_pool or not (self.labels or self.selection.needs_labels):
            return None
        label = entry.label
        # A folder named `unknown` is the user's verdict, and not a rival class.
        if header and not self.listing.labels_are_stated and label != UNKNOWN:
            if label and class_key(label) != class_key(header) and class_key(label) in PUBLIC_CLASSES:
                self.misfiled.append(entry.path)
            label = next(
                (name for name in (label, *entry.folders) if name and class_key(name) == class_key(header)), header
            )
        elif label is None and self.listing.class_ambiguity:
            self._object(self.listing.class_ambiguity, self.selection.needs_labels)
        return None if label is None else as_label(self.new_names.get(class_key(label), label))

    def _object(self, problem: str, fatal: bool = False) -> None:
        if self.strict or fatal:
            raise SarlearnError(problem)
        if problem not in self.notes:
            self.notes.append(problem)

    def _leave_out(self, label: str | None, metadata: Metadata) -> None:
        self.left_out[label, metadata._replace(azimuth=None, spacing=None)] += 1

    def _tallies(self) -> Iterator[str]:
        if self.left_out:
            yield f"{self.origin}: chose {self.chosen} chips ({self.selection}), and left out {self.left_out.total()}."
        if self.labels and self.unlabelled and self.listing.label_advice:
            yield self.listing.label_advice
        if self.misfiled and self.labels:
            yield (
                f"{self.origin}: {len(self.misfiled)} chips lie in the folder of another class than their header's, "
                f"such as {self.misfiled[0]}. The header's class is used."
            )
        for note, (first, *others) in self.files_by_note.items():
            yield f"{first}{f' and {len(others)} more files' if others else ''}: {note}."
        if self.faults:
            yield f"{self.origin}: skipped {len(self.faults)} bad files:{listing(self.faults, 5)}"

    def _why_none(self) -> str:
        if self.left_out:
            present: dict[str, set[object]] = {
                "depression": {metadata.depression and round(metadata.depression) for _, metadata in self.left_out},
                "serial": {metadata.serial for _, metadata in self.left_out},
                "class": {label for label, _ in self.left_out},
                "domain": {metadata.domain for _, metadata in self.left_out},
            }
            # Files of another domain were not opened, so nothing else is known of them.
            opened = any(self.selection.wants_domain(metadata) for _, metadata in self.left_out)
            lines = [
                f"{name}: {', '.join(sorted(str(value) for value in present[name] - {None})) or 'not known'}"
                for name in (self.selection.given if opened else ["domain"])
            ]
            return f"No chip in {self.origin} has {self.selection}. Its headers and names give:{listing(lines)}"
        if self.faults:
            return f"Every file in {self.origin} is bad:{listing(self.faults)}"
        advice = f"Give a folder with chips at any depth ({FORMAT_NAMES}), a chip file, or a CSV manifest."
        return " ".join([f"There are no chips in {self.origin}.", advice, *self.notes])


def _list(path: Path, class_level: int | None) -> Listing:
    require_path(path)
    if path.is_dir() and not band_files(str(path)):
        return list_folder(path, class_level)
    return manifests.list_manifest(path) if path.suffix.lower() in manifests.SUFFIXES else list_file(path)


def _require_few_enough(count: int, origin: str) -> None:
    if count > limits.MOST_CHIPS:
        raise SarlearnError(f"{origin} has more than {limits.MOST_CHIPS:,} chips, which is the limit. Give a part.")
