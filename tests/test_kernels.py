"""Each kernel, in its plain form and its quick one, against a direct calculation."""

import pytest
import torch
from torch.testing import assert_close

from sarlearn._runtime.kernels import at_ranks, best_products, dot_rows, half_steps_above, in_parts, runs_on_cpu

pytestmark = pytest.mark.usefixtures("both_forms")
NEAR = {"atol": 2e-4, "rtol": 1e-4}


@pytest.mark.parametrize("count", [1, 3, 200])
def test_dot_rows_is_a_matrix_product_at_any_size_and_in_any_layout(count):
    rows, others = torch.randn(count, 25, 256)[..., 32:], torch.randn(224, 100).T
    assert_close(dot_rows(rows, others), rows @ others.T, **NEAR)


@pytest.mark.parametrize("groups", [1, 16])
def test_best_products_stay_negative_when_all_are(groups):
    rows, others = torch.rand(groups, 25, 224), -torch.rand(groups, 288, 224).half()
    assert_close(best_products(rows, others), (rows @ others.float().mT).amax(1), **NEAR)
    assert_close(best_products(rows, others[0]), (rows @ others[0].float().T).amax(1), **NEAR)


@pytest.mark.parametrize("kind", [torch.uint8, torch.float32])
@pytest.mark.parametrize("ranks", [[40, 7, 0], [35], [3, 3]])
@pytest.mark.parametrize("largest", [True, False])
def test_at_ranks_agrees_with_sorting_and_leaves_the_rows_alone(kind, ranks, largest):
    rows = torch.randint(200, 256, (4, 100)).to(kind)
    before = rows.clone()
    assert torch.equal(
        at_ranks(rows, torch.tensor([ranks]), 40, largest), rows.sort(descending=largest).values[:, ranks]
    )
    assert torch.equal(rows, before)


@pytest.mark.parametrize("kind", [torch.uint8, torch.float32])
def test_a_tie_is_half_a_step(kind):
    images, knots = torch.tensor([[[0, 1, 2, 255]], [[0, 1, 2, 255]]]), torch.tensor([[1, 255], [0, 0]])
    assert half_steps_above(images.to(kind), knots.to(kind)).tolist() == [[[0, 1, 2, 3]], [[2, 4, 4, 4]]]


def test_in_parts_splits_only_where_that_is_quicker():
    sizes, rows = [], torch.arange(5)
    assert in_parts(2, lambda a, b: sizes.append(len(a)) or a + b, rows, rows).tolist() == [0, 2, 4, 6, 8]
    assert sizes == ([2, 2, 1] if runs_on_cpu(rows) else [5])
