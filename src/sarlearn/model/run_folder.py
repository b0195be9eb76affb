"""The run folder on disk. It holds JSON, CSV and safetensors only, so reading it runs no code."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from sarlearn._runtime.files import atomically, write_table
from sarlearn.errors import Fault, SarlearnError
from sarlearn.model import migrations
from sarlearn.model.evidence import Evidence, TrainingChip
from sarlearn.model.record import FORMAT_VERSION, Record
from sarlearn.model.run_place import CHIPS, EVIDENCE, HISTORY, RECORD, SET_ASIDE, SKIPPED, WEIGHTS, require_finished


def write(folder: Path, record: Record, weights: Mapping[str, Tensor], evidence: Evidence) -> None:
    """Write a run's files into a folder. The record comes last, since it marks the run as finished."""
    write_tensors(folder / WEIGHTS, weights)
    write_tensors(folder / EVIDENCE, evidence.tensors)
    checksums = {name: checksum(folder / name) for name in (WEIGHTS, EVIDENCE)}
    record = record.model_copy(update={"format_version": FORMAT_VERSION, "checksums": checksums})
    write_table(folder / SET_ASIDE, ["path"], ([path] for path in evidence.set_aside()))
    if record.skipped:
        write_table(folder / SKIPPED, Fault._fields, record.skipped)
    texts = {
        HISTORY: _one_a_line(evidence.history),
        CHIPS: _one_a_line([chip._asdict() for chip in evidence.chips]),
        RECORD: json.dumps(record.model_dump(), indent=2) + "\n",
    }
    for name, text in texts.items():
        with atomically(folder / name) as draft:
            draft.write_text(text)


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    taken: set[int] = set()
    with atomically(path) as draft:
        draft.touch()
        mode = draft.stat().st_mode
        try:
            save_file({key: _unshared(tensor, taken) for key, tensor in tensors.items()}, draft, metadata)
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from None
        draft.chmod(mode)  # Some versions of safetensors leave a file that only its owner can read.


def _unshared(tensor: Tensor, taken: set[int]) -> Tensor:
    """safetensors refuses tensors that share memory. Copying them all would double that of a large run."""
    tensor = tensor.cpu().contiguous()
    address = tensor.untyped_storage().data_ptr()
    if address in taken:
        return tensor.clone()
    taken.add(address)
    return tensor


def read_record(folder: Path) -> Record:
    require_finished(folder)
    with reading(folder / RECORD):
        fields = json.loads((folder / RECORD).read_bytes())
        require_known_format(fields, folder)
        return Record(**migrations.migrate_record(fields) if fields["format_version"] == 1 else fields)


def require_known_format(fields: Mapping[str, Any], path: Path) -> None:
    if fields["format_version"] > FORMAT_VERSION:
        raise SarlearnError(
            f"{path} has format {fields['format_version']}, and this sarlearn reads up to {FORMAT_VERSION}. "
            "Upgrade sarlearn."
        )


def read_weights(folder: Path, record: Record) -> dict[str, Tensor]:
    weights = _read_tensors(folder / WEIGHTS, record)
    return migrations.migrate_weights(weights) if record.format_version == 1 else weights


def read_evidence(folder: Path, record: Record) -> Evidence:
    with reading(folder / HISTORY):
        history = json.loads((folder / HISTORY).read_bytes())
    with reading(folder / CHIPS):
        chips = [TrainingChip(**fields) for fields in json.loads((folder / CHIPS).read_bytes())]
    evidence = Evidence(chips, _read_tensors(folder / EVIDENCE, record), history)
    if record.format_version == 1:
        return migrations.migrate_evidence(evidence, record.classes, record.parameters)
    return evidence


def read_checked(path: Path, checksums: Mapping[str, str]) -> dict[str, Tensor]:
    with reading(path):
        if checksum(path) != checksums[path.name]:
            raise ValueError("its checksum is not the one that was recorded")
        return load_file(path)


def _read_tensors(path: Path, record: Record) -> dict[str, Tensor]:
    if record.format_version > 1:
        return read_checked(path, record.checksums)
    with reading(path):
        tensors = load_file(path)
        # Format 1 has no checksum, but most damage shows as NaN.
        if path.name == WEIGHTS and any(tensor.isnan().any() for tensor in tensors.values()):
            raise ValueError("some weights are not numbers")
        return tensors


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
