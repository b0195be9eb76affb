"""The facts about a run that are kept in its `run.json`."""

import platform
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from sarlearn.errors import Fault, SarlearnError, listing
from sarlearn.model.heads import HeadRecord
from sarlearn.parameters import Parameters
from sarlearn.preprocessing.bands import BandLayout
from sarlearn.preprocessing.preparation import Preparation

FORMAT_VERSION = 2


class Identity(BaseModel):
    """What makes two runs the same run."""

    settings: dict[str, Any]
    chip_counts: dict[str, int]
    data_fingerprint: str
    collections: list[dict[str, Any]] = []
    """How each collection was prepared, with the working domain's first."""

    def require_same(self, earlier: Identity, folder: Path) -> None:
        changes = list(_changes(earlier.settings, self.settings))
        if earlier.data_fingerprint != self.data_fingerprint:
            changes += [
                f"the data has changed: {role} had {earlier.chip_counts.get(role, 0)} chips, and now has {count}"
                for role, count in self.chip_counts.items()
                if earlier.chip_counts.get(role, 0) != count
            ] or ["the data has changed: some chips have other pixels, labels or spacings"]
        if changes:
            raise SarlearnError(
                f"Cannot resume {folder}: it was started with other data or settings. Give the same ones as "
                f"before, or train into a new folder:{listing(changes)}"
            )


class Record(Identity):
    format_version: int = FORMAT_VERSION
    classes: tuple[str, ...]
    preparation: Preparation
    bands: BandLayout = BandLayout()
    heads: list[HeadRecord]
    relied_on: dict[str, float] = {}
    """The share of the model that each source of evidence has."""
    spacing: float | None = None
    """Metres per pixel that chips are brought to. None means that it is not known, and nothing is resampled."""
    seed: int
    steps: int
    """The optimiser steps that were taken."""
    chosen_epoch: int | None
    """The epoch that the validation set chose. None means the last, with no validation set."""
    device: str
    versions: dict[str, str]
    notes: list[str]
    working_folder: str | None = None
    """Where training ran: the chips' paths are as they were typed there."""
    skipped: list[Fault] = []
    """The bad files that training went past."""
    checksums: dict[str, str] = {}
    """The SHA-256 of each tensor file."""

    @property
    def parameters(self) -> Parameters:
        return Parameters(**self.settings["parameters"])

    def model_post_init(self, _: object) -> None:
        self.preparation = self.preparation.but(clutter=self.parameters.clutter)


def _changes(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """In words, of the settings that both have. A parameter is named in full, as `parameters.graph.leak`."""
    for name, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(name), dict):
            yield from _changes(old[name], value, f"{prefix}{name}.")
        elif old.get(name, value) != value:
            yield f"{prefix}{name} was {old[name]}, and is now {value}"


def library_versions() -> dict[str, str]:
    libraries = ("sarlearn", "torch", "numpy", "PIL", "safetensors")
    return {"python": platform.python_version()} | {name: import_module(name).__version__ for name in libraries}
