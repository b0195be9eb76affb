"""The errors that users are meant to read."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class SarlearnError(ValueError):
    """Something is wrong with the input. The message gives the cause and the remedy."""


class BadChipError(ValueError):
    """Why a file holds no chip, in words that follow its path. It becomes a `Fault`."""


class Fault(NamedTuple):
    """A file that gave no chip, and why."""

    path: str
    cause: str

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class BadFilesError(SarlearnError):
    """Some files cannot be read. `faults` has all of them."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__(faults)
        self.faults = tuple(dict.fromkeys(faults))

    def __str__(self) -> str:
        return (
            "Cannot read these files. Replace them or move them away, or go on without them with --skip-bad:"
            + listing(self.faults, 100)
        )


def require_path(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise SarlearnError(f"{path} is a link to {path.readlink()}, which leads nowhere. Check the link.")
    if not path.exists():
        raise SarlearnError(f"{path} does not exist (looked for {path.absolute()}). Check the path.")


def listing(lines: Sequence[object], most: int = 20) -> str:
    """Indented lines for a message, cut short when there are many."""
    rest = [f"and {len(lines) - most} more"] if len(lines) > most else []
    return "".join(f"\n  {line}" for line in [*lines[:most], *rest])
