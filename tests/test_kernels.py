import pytest
import torch

from sarlearn.kernels import at_ranks, dot_rows


@pytest.mark.parametrize("count", [1, 3, 200])
def test_dot_rows_is_a_matrix_product_at_any_size_and_in_any_layout(count):
    rows, others = torch.randn(count, 25, 256)[..., 32:], torch.randn(224, 100).T
    torch.testing.assert_close(dot_rows(rows, others), rows @ others.T, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("largest", [True, False])
def test_at_ranks_agrees_with_sorting(largest):
    rows, ranks = torch.randint(20, (4, 100)).float(), [40, 7, 0]
    assert torch.equal(at_ranks(rows, ranks, largest), rows.sort(descending=largest).values[:, ranks])
