"""A run folder's file names, and whether a run is in a folder or may be put there. None of this needs PyTorch."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sarlearn._runtime.files import SCRATCH_PREFIX
from sarlearn.errors import SarlearnError

RECORD = "run.json"
WEIGHTS = "model.safetensors"
HISTORY = "history.json"
CHIPS = "chips.json"
EVIDENCE = "evidence.safetensors"
SET_ASIDE = "set_aside.csv"
SKIPPED = "skipped.csv"
CHECKPOINT = "checkpoint.safetensors"
DETECTOR = "detector.json"
LOCK = ".lock"


def require_free(folder: Path) -> None:
    """Check that a whole run can be put here."""
    _require_no_run(folder)
    if folder.exists() and any(folder.iterdir()):
        raise SarlearnError(f"{folder} is in use by another run. Choose a new folder.")


def require_trainable(folder: Path, resume: bool) -> None:
    """Check that training can start or go on here. Done before the chips are read, to answer at once."""
    if resume and is_finished(folder):
        return
    if (folder / LOCK).exists():
        with _locked(folder):
            pass
    if not (resume and (folder / CHECKPOINT).exists()):
        _require_no_run(folder)


def is_run(folder: Path) -> bool:
    """Finished or not."""
    return any((folder / name).is_file() for name in (RECORD, WEIGHTS, CHECKPOINT, DETECTOR))


def is_finished(folder: Path) -> bool:
    return (folder / RECORD).is_file()


@contextmanager
def claimed(folder: Path, resume: bool) -> Iterator[None]:
    """Hold the folder for one run. The system frees the lock when a process dies."""
    made = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with _locked(folder):
            try:
                if not (resume and (folder / CHECKPOINT).exists()):
                    _require_no_run(folder)  # Another run may have come while the chips were read.
                for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):
                    shutil.rmtree(scratch, ignore_errors=True)
                yield
            finally:
                tidy(folder)
    finally:
        if made:
            with suppress(OSError):
                folder.rmdir()  # Fails unless it is empty.


def tidy(folder: Path) -> None:
    """Remove the lock, and the checkpoint of a run that is finished."""
    for name in (CHECKPOINT, LOCK) if is_finished(folder) else (LOCK,):
        with suppress(OSError):
            (folder / name).unlink()


def require_finished(folder: Path, of_chips: bool = True) -> None:
    """Unless `of_chips`, a detector with no classifier will do."""
    if is_finished(folder) or ((folder / DETECTOR).is_file() and not of_chips):
        return
    if (folder / DETECTOR).is_file():
        raise SarlearnError(f"The run in {folder} finds one class, and has no classifier. Use `sarlearn detect`.")
    if (folder / CHECKPOINT).exists():
        raise SarlearnError(f"The run in {folder} is not finished. Repeat its `train` command with --resume.")
    cause = f"it has no {RECORD}" if folder.exists() else "it does not exist"
    raise SarlearnError(f"{folder} is not a run folder: {cause}. Give the folder that `sarlearn train` wrote.")


def _require_no_run(folder: Path) -> None:
    if (folder / CHECKPOINT).exists() and not is_finished(folder):
        raise SarlearnError(f"{folder} holds an unfinished run. Add --resume to go on with it, or choose a new folder.")
    if folder.exists() and not (folder.is_dir() and all(map(_is_leftover, folder.iterdir()))):
        raise SarlearnError(f"{folder} already exists, and a run is never written over. Choose a new folder.")
    parent = next(place for place in folder.resolve().parents if place.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
        raise SarlearnError(f"Cannot make {folder}: {parent} is not a folder that can be written. Choose another.")


def _is_leftover(path: Path) -> bool:
    """What a run leaves when it is killed before its first checkpoint."""
    return path.name == LOCK or path.name.startswith(SCRATCH_PREFIX)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        held = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise SarlearnError(f"{folder} is in use by another run. Wait for it, or choose a new folder.") from None
    with held:
        yield
