from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sarlearn import Chips, SarlearnError, open_set_split, read_chips

PARTS = ("labeled", "unlabeled", "validation", "test")
SMALL = {"labels_per_class": 3, "pool_size": 20, "validation_per_class": 4, "test_per_class": 5}


def collection(seed=0):
    """Forty chips in each of the classes a to d."""
    return Chips(np.random.default_rng(seed).random((160, 2, 2)), list("abcd") * 40)


def contents(split):
    return {part: getattr(split, part).hashes for part in PARTS}


@given(
    seed=st.integers(0, 2**32),
    share=st.floats(0, 1),
    sizes=st.fixed_dictionaries({name: st.integers(0, 2 * size - 1) for name, size in SMALL.items()}),
    copies=st.lists(st.integers(0, 159), max_size=60),
    held_out=st.sampled_from(["none", "the same", "others"]),
)
def test_no_chip_is_in_two_parts_even_if_the_collection_repeats_it(seed, share, sizes, copies, held_out):
    chips = collection().select([*range(160), *copies])
    testing = {"none": None, "the same": chips, "others": collection(1)}[held_out]
    split = open_set_split(chips, ["a", "c"], held_out=testing, in_class_share=share, seed=seed, **sizes)
    dealt = [digest for digests in contents(split).values() for digest in digests]
    each = sizes["labels_per_class"] + sizes["validation_per_class"] + sizes["test_per_class"]
    assert len(set(dealt)) == len(dealt) == 2 * each + sizes["pool_size"]
    assert sum(label in "ac" for label in split.unlabeled.labels) == round(share * sizes["pool_size"])


def test_only_the_pool_holds_other_classes_and_the_test_comes_from_the_held_out_chips():
    split = open_set_split(collection(), ["a", "b"], held_out=collection(1), in_class_share=0.5, **SMALL)
    assert [Counter(getattr(split, part).labels) for part in ("labeled", "validation", "test")] == [
        {"a": count, "b": count} for count in (3, 4, 5)
    ]
    assert sum(label in "cd" for label in split.unlabeled.labels) == 10
    assert {*split.test.hashes, *split.validation.hashes} <= set(collection(1).hashes)


def test_the_seed_decides_the_split_and_the_order_of_the_chips_does_not():
    def split(chips, seed):
        return contents(open_set_split(chips, ["a", "b"], seed=seed, **SMALL))

    assert split(collection(), 3) == split(collection().select(reversed(range(160))), 3)
    assert split(collection(), 3)["labeled"] != split(collection(), 4)["labeled"]


def test_the_share_changes_only_the_pool():
    half, whole = (contents(open_set_split(collection(), ["a", "b"], in_class_share=s, **SMALL)) for s in (0.5, 1))
    assert [part for part in PARTS if half[part] != whole[part]] == ["unlabeled"]


def test_training_gets_neither_the_test_nor_the_pools_labels():
    parts = open_set_split(collection(), ["a", "b"], **SMALL).for_training()
    assert "test" not in parts
    assert set(parts["unlabeled"].labels) == {None}


def test_a_saved_split_reads_back(folders, tmp_path):
    chips = read_chips(folders / "pool")
    split = open_set_split(chips, chips.classes[:2], in_class_share=0.4, **SMALL | {"pool_size": 10})
    split.save(tmp_path)
    saved = {path.stem: read_chips(path) for path in tmp_path.iterdir()}
    assert {part: set(chips.hashes) for part, chips in saved.items()} == {p: set(h) for p, h in contents(split).items()}
    assert Counter(saved["test"].labels) == Counter(split.test.labels)
    assert set(saved["unlabeled"].labels) == {None}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"known_classes": ["a", "z"]}, "has no class z"),
        ({"in_class_share": 1.5}, "from 0 to 1"),
        ({"pool_size": -1}, "negative"),
        ({"labels_per_class": 41}, "needs 41 chips of a for labels"),
        ({"known_classes": list("abcd"), "in_class_share": 0.5}, "needs 10 chips of other classes"),
    ],
)
def test_an_impossible_split_gives_its_cause(change, message):
    with pytest.raises(SarlearnError, match=message):
        open_set_split(collection(), **{"known_classes": ["a", "b"]} | SMALL | change)
