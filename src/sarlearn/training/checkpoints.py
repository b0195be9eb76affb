"""The state of an unfinished run: one safetensors file, with the rest as JSON in its metadata."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import safe_open
from torch import Tensor

from sarlearn._runtime.progress import Reporter
from sarlearn.errors import SarlearnError
from sarlearn.model import run_folder, run_place
from sarlearn.model.migrations import checkpoint_goes_on
from sarlearn.model.record import FORMAT_VERSION, Identity
from sarlearn.networks import Network

SECONDS_BETWEEN_SAVES = 5.0
_WORK_TO_SAVING = 20
"""On a slow disk, saves are spaced so that training takes this many times as long as they do."""
_GROUPS = ("method", "optimiser", "snapshots", "best_weights")


@dataclass
class Outcome:
    """What training has given so far, besides the method's own state."""

    history: list[dict[str, Any]] = field(default_factory=list)
    snapshots: dict[str, Tensor] = field(default_factory=dict)
    """Every training chip's features and probabilities after each stage."""
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    """Those of the epoch that did best on the validation set; the latest of equals."""
    best_epoch: int | None = None
    network: Network | None = None
    """The trained network, once the loop has ended."""
    last_network: Network | None = None
    """The last epoch's, if the validation set chose another."""

    @property
    def steps(self) -> int:
        return int(self.history[-1]["step"]) if self.history else 0


@dataclass(frozen=True)
class State:
    """All that the rest of a run depends on, between two epochs."""

    method: dict[str, Tensor]
    optimiser: dict[str, Tensor]
    outcome: Outcome
    notes: list[str]


class Checkpoints:
    """Keeps the latest state in a run folder that this process has claimed."""

    def __init__(self, folder: Path, identity: Identity) -> None:
        self.path = folder / run_place.CHECKPOINT
        self.identity = identity
        self.due = 0.0
        self.saved_steps: int | None = None
        """As of this process's latest save."""

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Say how to go on after a failed write, and drop a checkpoint from which there is no going on."""
        try:
            yield
        except OSError as error:
            raise SarlearnError(
                f"Cannot write to {self.path.parent}: {error.strerror or error}. Make room there, or move the "
                "folder, then repeat the command with --resume."
            ) from None
        except Exception as error:
            # A run that diverged would do so again, and one that failed at once has no work to keep.
            if self.saved_steps is not None and (isinstance(error, SarlearnError) or self.saved_steps == 0):
                self.path.unlink(missing_ok=True)
            raise

    def is_due(self) -> bool:
        return time.monotonic() >= self.due

    def save(self, state: State) -> None:
        start, outcome = time.monotonic(), state.outcome
        groups = zip(_GROUPS, (state.method, state.optimiser, outcome.snapshots, outcome.best_weights), strict=True)
        fields = {
            "format_version": FORMAT_VERSION,
            "identity": self.identity.model_dump(),
            "history": outcome.history,
            "best_epoch": outcome.best_epoch,
            "notes": state.notes,
        }
        tensors = {f"{group}/{name}": tensor for group, members in groups for name, tensor in members.items()}
        run_folder.write_tensors(self.path, tensors, {"state": json.dumps(fields)})
        self.saved_steps, end = outcome.steps, time.monotonic()
        self.due = end + max(SECONDS_BETWEEN_SAVES, _WORK_TO_SAVING * (end - start))

    def load(self, reporter: Reporter) -> State | None:
        """The saved state, if there is one to go on from. It is refused if it came from other data or settings."""
        if not self.path.exists():
            return None
        with run_folder.reading(self.path), safe_open(self.path, "pt") as file:
            fields = json.loads(file.metadata()["state"])
            run_folder.require_known_format(fields, self.path)
            earlier = Identity(**fields["identity"])
            self.identity.require_same(earlier, self.path.parent)
            if fields["format_version"] == 1:
                alike = checkpoint_goes_on(earlier.settings, fields["notes"], reporter.notes)
            else:
                alike = earlier.collections == self.identity.collections
            if not alike:
                reporter.note("The checkpoint's chips were prepared in another way, so training starts afresh.")
                return None
            groups: dict[str, dict[str, Tensor]] = {group: {} for group in _GROUPS}
            for key in file.keys():  # noqa: SIM118 (not a dict)
                group, _, name = key.partition("/")
                groups[group][name] = file.get_tensor(key).clone()  # The file is about to be replaced.
            outcome = Outcome(fields["history"], groups["snapshots"], groups["best_weights"], fields["best_epoch"])
            return State(groups["method"], groups["optimiser"], outcome, fields["notes"])
