"""The run folder on disk. It holds JSON, CSV and safetensors only, so reading it runs no code."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from sarlearn.errors import SarlearnError
from sarlearn.files import atomically, write_table
from sarlearn.model.evidence import Evidence, TrainingChip
from sarlearn.model.record import FORMAT_VERSION, Record

RECORD = "run.json"
WEIGHTS = "model.safetensors"
HISTORY = "history.json"
CHIPS = "chips.json"
EVIDENCE = "evidence.safetensors"
SET_ASIDE = "set_aside.csv"


def require_free(folder: Path) -> None:
    """Check that a run can be written here. Done before training too, so that no work is lost."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise SarlearnError(f"{folder} already exists, and a run is never written over. Choose a new folder.")
    parent = next(place for place in folder.resolve().parents if place.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
        raise SarlearnError(f"Cannot make {folder}: {parent} is not a folder that can be written. Choose another.")


def write(
    folder: Path,
    record: Record,
    weights: Mapping[str, Tensor],
    history: list[dict[str, Any]],
    evidence: Evidence,
) -> None:
    require_free(folder)
    with atomically(folder) as draft:
        draft.mkdir()
        (draft / RECORD).write_text(json.dumps(record.model_dump(), indent=2) + "\n")
        (draft / HISTORY).write_text(_one_a_line(history))
        (draft / CHIPS).write_text(_one_a_line([chip._asdict() for chip in evidence.chips]))
        for name, tensors in ((WEIGHTS, weights), (EVIDENCE, evidence.tensors)):
            (draft / name).write_bytes(save({key: t.cpu().contiguous().clone() for key, t in tensors.items()}))
        write_table(draft / SET_ASIDE, ["path"], ([path] for path in evidence.set_aside()))


def read_record(folder: Path) -> Record:
    if not (folder / RECORD).is_file():
        cause = f"it has no {RECORD}" if folder.exists() else "it does not exist"
        raise SarlearnError(f"{folder} is not a run folder: {cause}. Give the folder that `sarlearn train` wrote.")
    with reading(folder / RECORD):
        fields = json.loads((folder / RECORD).read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise SarlearnError(
                f"{folder} has format {fields['format_version']}, and this sarlearn reads up to {FORMAT_VERSION}. "
                "Upgrade sarlearn."
            )
        return Record(**fields)


def read_weights(folder: Path) -> dict[str, Tensor]:
    with reading(folder / WEIGHTS):
        return load_file(folder / WEIGHTS)


def read_past(folder: Path) -> tuple[list[dict[str, Any]], Evidence]:
    with reading(folder / HISTORY):
        history = json.loads((folder / HISTORY).read_bytes())
    with reading(folder / CHIPS):
        chips = [TrainingChip(**fields) for fields in json.loads((folder / CHIPS).read_bytes())]
    with reading(folder / EVIDENCE):
        return history, Evidence(chips, load_file(folder / EVIDENCE))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a damaged file raises into an error that names it."""
    try:
        yield
    except SarlearnError:
        raise
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise SarlearnError(f"{path} is missing or damaged ({error}). Restore it, or train again.") from None


def _one_a_line(entries: list[dict[str, Any]]) -> str:
    return "[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n"
