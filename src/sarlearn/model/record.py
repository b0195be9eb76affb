"""The facts about a run that are kept in its `run.json`."""

import platform
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from sarlearn.chips.preparing import Preparation

FORMAT_VERSION = 1


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    classes: tuple[str, ...]
    preparation: Preparation
    settings: dict[str, Any]
    seed: int
    steps: int
    """The optimiser steps that were taken."""
    chosen_epoch: int | None
    """The epoch that the validation set chose. None means the last, with no validation set."""
    chip_counts: dict[str, int]
    data_fingerprint: str
    device: str
    versions: dict[str, str]
    notes: list[str]


def library_versions() -> dict[str, str]:
    libraries = ("sarlearn", "torch", "numpy", "PIL", "safetensors")
    return {"python": platform.python_version()} | {name: import_module(name).__version__ for name in libraries}
