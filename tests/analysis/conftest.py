import numpy as np
import pytest

import sarlearn


@pytest.fixture(scope="session")
def chains():
    """Four classes, each a chain of 40 poses. Chip 40 * k + i is pose i of class k."""
    return sarlearn.simulate_chips(40, 4, "clean", seed=3)


@pytest.fixture(scope="session")
def train_on_chains(chains):
    """Trains `graph` with these chips labelled, as they truly are unless `answers` differs, and the rest as pool."""

    def train(labelled, answers=None, **settings):
        labels = [(answers or {}).get(at, chains.labels[at]) for at in labelled]
        given = sarlearn.Chips(np.array(chains.images)[labelled], labels, np.array(chains.paths)[labelled].tolist())
        return sarlearn.train(labeled=given, unlabeled=chains, steps=2, batch_size=8, quiet=True, **settings)

    return train
