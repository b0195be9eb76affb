"""Giving each chip one role, once, and making a task of them."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sarlearn.data.chips import UNKNOWN, Chips, Image
from sarlearn.data.renderings import renderings_with_other_labels
from sarlearn.errors import SarlearnError, listing
from sarlearn.parameters import CopyParameters
from sarlearn.preprocessing.copies import copy_groups, fingerprints, has_copy
from sarlearn.preprocessing.preparation import Preparation, Scaling, prepare
from sarlearn.training.geometry import in_scaling
from sarlearn.training.task import Labelled, Task

_CHIPS_AT_ONCE = 4096
"""So that a large pool is in memory only once."""


class Placed(NamedTuple):
    """Chips, each with the number of its collection."""

    chips: Chips
    collections: NDArray[np.int64]
    fingerprints: NDArray[np.int8]

    @staticmethod
    def of(chips: Chips, collection: int) -> Placed:
        return Placed(chips, np.full(len(chips), collection), fingerprints(chips.images))

    @staticmethod
    def join(parts: Sequence[Placed]) -> Placed:
        chips, numbers, speckle = zip(*parts or [Placed.of(Chips([]), 0)], strict=True)
        return Placed(Chips.join(chips), np.concatenate(numbers), np.concatenate(speckle))

    def where(self, wanted: Callable[[str, str | None], bool]) -> Placed:
        """The chips whose digest and label are wanted, each once, in content order."""
        rows = zip(self.chips.hashes, self.chips.labels, strict=True)
        places = {digest: index for index, (digest, label) in enumerate(rows) if wanted(digest, label)}
        return self.select([places[digest] for digest in sorted(places)])

    def select(self, rows: Sequence[int] | NDArray[np.int64]) -> Placed:
        return Placed(self.chips.select(rows), self.collections[rows], self.fingerprints[rows])

    def each(self, compute: Callable[[Sequence[Image], int], Tensor]) -> Tensor:
        """Apply `compute` to each collection's images and its number, and put the results in order."""
        results = None
        for number in np.unique(self.collections).tolist():
            members = np.flatnonzero(self.collections == number)
            for rows in np.split(members, range(_CHIPS_AT_ONCE, len(members), _CHIPS_AT_ONCE)):
                part = compute([self.chips.images[at] for at in rows], number)
                results = part.new_empty(len(self.chips), *part.shape[1:]) if results is None else results
                results[torch.from_numpy(rows)] = part
        assert results is not None
        return results


def by_role(source: Placed, labeled: Placed, pool: Placed, validation: Placed) -> dict[str, Placed]:
    """Each chip once, in the role that says the most about it."""
    same_domain, both = set(labeled.chips.hashes), Placed.join([source, labeled])
    trained_on = set(both.chips.hashes)
    _require_one_label_each(both.chips)
    return {
        "source": source.where(lambda digest, label: label != UNKNOWN and digest not in same_domain),
        "labeled": labeled.where(lambda _, label: label != UNKNOWN),
        UNKNOWN: both.where(lambda _, label: label == UNKNOWN),
        "unlabeled": pool.where(lambda digest, _: digest not in same_domain),
        "validation": validation.where(lambda digest, _: digest not in trained_on),
    }


def without_near_copies(
    parts: dict[str, Placed], parameters: CopyParameters, note: Callable[[str], None]
) -> dict[str, Placed]:
    """One chip for each acquisition of the working domain and each label that it has, in the first role that has it.

    Copies would be each other's only neighbours, and would vouch for each other when a label is held out.
    """
    roles = ("labeled", UNKNOWN, "unlabeled")
    groups = iter(copy_groups(np.concatenate([parts[role].fingerprints for role in roles]), parameters).tolist())
    seen: set[tuple[int, str | None]] = set()
    kept = dict(parts)
    for role in roles:
        firsts = []
        for at, key in enumerate(zip(islice(groups, len(parts[role].chips)), parts[role].chips.labels, strict=True)):
            firsts += [] if key in seen else [at]
            seen |= {key, (key[0], None)}
        kept[role] = parts[role].select(firsts)
    if dropped := sum(len(parts[role].chips) - len(kept[role].chips) for role in roles):
        note(f"{dropped} chips are near copies of others, and count once.")
    if len((validation := parts["validation"]).chips):
        labelled = np.concatenate([parts[role].fingerprints for role in ("source", "labeled")])
        kept["validation"] = validation.select(np.flatnonzero(~has_copy(validation.fingerprints, labelled, parameters)))
    return kept


def make_task(
    classes: tuple[str, ...],
    parts: dict[str, Placed],
    preparations: Sequence[Preparation],
    device: torch.device,
    precision: torch.dtype,
    has_shadows: bool,
) -> Task:
    """`precision` is that in which the pool is held."""
    # `view` keeps this for the whole run, and needs no second copy of the fingerprints.
    placed = Placed.join([part._replace(fingerprints=part.fingerprints[:, :0]) for part in parts.values()])
    images = placed.each(lambda images, number: prepare(images, preparations[number], device, precision))

    def view(scaling: Scaling, rows: NDArray[np.int64]) -> Tensor:
        if scaling == preparations[0].scaling:
            return images[: len(rows)] if np.array_equal(rows, np.arange(len(rows))) else images[rows]
        others = [in_scaling(scaling, own, preparations[0]) for own in preparations]
        return placed.select(rows).each(lambda images, number: prepare(images, others[number], device))

    of_role = dict(zip(parts, images.split([len(part.chips) for part in parts.values()]), strict=True))

    def labelled(role: str) -> Labelled:
        numbers = [classes.index(label) for label in parts[role].chips.labels]
        return Labelled(of_role[role].float(), torch.tensor(numbers, dtype=torch.long, device=device))

    source, labeled, validation = map(labelled, ("source", "labeled", "validation"))
    return Task(classes, source, labeled, of_role[UNKNOWN], of_role["unlabeled"], validation, view, has_shadows)


def _require_one_label_each(chips: Chips) -> None:
    first: dict[str, int] = {}
    pairs = [(first.setdefault(digest, index), index) for index, digest in enumerate(chips.hashes)]
    same = [(twin, index) for twin, index in pairs if chips.labels[twin] != chips.labels[index]]
    clashes = [
        " and ".join(f"{chips.paths[at]} ({chips.labels[at]})" for at in pair)
        for pair in same or renderings_with_other_labels(chips)
    ]
    if clashes:
        raise SarlearnError(
            "The same chip has two labels. Remove the wrong copy. If the folders are renderings and not classes, "
            f"give a manifest of one rendering's paths and labels:{listing(clashes)}"
        )
