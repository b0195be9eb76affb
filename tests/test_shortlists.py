import numpy as np
import torch

import sarlearn
from sarlearn._runtime.shortlists import shortlists


def test_each_query_is_in_one_group_whose_shortlist_has_its_near_copy():
    generator = torch.Generator().manual_seed(0)
    items = torch.randn(3000, 2, 24, generator=generator)
    groups = shortlists(items[:, 1] + 0.1 * torch.randn(3000, 24, generator=generator), items, 1000)
    assert sorted(torch.cat([rows for rows, _ in groups]).tolist()) == list(range(3000))
    assert sum(int(torch.isin(rows, own).sum()) for rows, own in groups) > 0.95 * 3000


def test_a_pool_that_is_searched_by_shortlists_is_labelled_as_well(chains):
    pool, short = sarlearn.simulate_chips(100, 4, seed=5, size=64), {"shortlist": 190}
    model = sarlearn.train(
        labeled=pool.select(range(10, 400, 25)),
        unlabeled=pool,
        network="none",
        parameters={"graph": short, "copies": short},
    )
    assert np.mean(model.predict(chains).labels == chains.labels) > 0.97
