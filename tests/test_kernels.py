"""Each kernel, in its plain form and its quick one, against a direct calculation."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from sarlearn.kernels import in_parts, runs_on_cpu
from sarlearn.kernels.products import best_products, dot_rows, dot_rows_by_group, mix_rows, transposed
from sarlearn.kernels.ranking import at_ranks, half_steps_above, places_of_largest
from sarlearn.kernels.sliding import slide
from sarlearn.networks.compact import compact

pytestmark = pytest.mark.usefixtures("both_forms")
NEAR = {"atol": 2e-4, "rtol": 1e-4}


@pytest.mark.parametrize("count", [1, 3, 200])
def test_dot_rows_is_a_matrix_product_at_any_size_and_in_any_layout(count):
    rows, others = torch.randn(count, 25, 256)[..., 32:], torch.randn(224, 100).T
    assert_close(dot_rows(rows, others), rows @ others.T, **NEAR)


@pytest.mark.parametrize(("count", "others"), [(1, 32), (200, 32), (200, 25)])
def test_each_group_of_rows_meets_its_own_others(count, others):
    rows, filters = torch.randn(count, 9, 80), torch.randn(9, others, 80)
    assert_close(dot_rows_by_group(rows, filters), torch.einsum("rgl,gol->rgo", rows, filters), **NEAR)


@pytest.mark.parametrize("groups", [1, 16])
def test_best_products_stay_negative_when_all_are(groups):
    rows, others = torch.rand(groups, 25, 224), -torch.rand(groups, 288, 224).half()
    assert_close(best_products(rows, others), (rows @ others.float().mT).amax(1), **NEAR)
    assert_close(best_products(rows, others[0]), (rows @ others[0].float().T).amax(1), **NEAR)


def test_mix_rows_adds_up_rows_that_repeat():
    images, rows, weights = torch.randn(3, 6, 5), torch.randint(6, (3, 4, 8)), torch.randn(3, 4, 8)
    expected = (images[torch.arange(3)[:, None, None], rows] * weights[..., None]).sum(2)
    assert_close(mix_rows(images, rows, weights), expected)


@pytest.mark.parametrize("shape", [(1, 1), (7, 1), (1, 7), (3, 17, 40), (2, 3, 64, 128)])
def test_transposed(shape):
    images = torch.randn(shape)
    assert torch.equal(transposed(images), images.mT)


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize(("image", "side", "step"), [(44, 40, 1), (14, 10, 1), (43, 40, 1), (51, 24, 2)])
def test_slide_is_a_correlation_to_five_digits(count, image, side, step):
    images, filters = torch.randn(count, image, image), torch.randn(side, side, 32) / side
    expected = functional.conv2d(images[:, None].double(), filters.permute(2, 0, 1)[:, None].double(), dilation=step)
    assert_close(slide(images, filters, step), expected.flatten(2).mT.float(), atol=5e-5, rtol=0)


@pytest.mark.parametrize("kind", [torch.uint8, torch.float32])
@pytest.mark.parametrize("ranks", [[40, 7, 0], [35], [3, 3]])
@pytest.mark.parametrize("largest", [True, False])
def test_at_ranks_agrees_with_sorting_and_leaves_the_rows_alone(kind, ranks, largest):
    rows = torch.randint(200, 256, (4, 100)).to(kind)
    before = rows.clone()
    assert torch.equal(at_ranks(rows, ranks, largest), rows.sort(descending=largest).values[:, ranks])
    assert torch.equal(rows, before)


@pytest.mark.parametrize("count", [1, 3, 14])
def test_places_of_largest(count):
    rows = torch.randn(2, 5, 14)
    assert torch.equal(places_of_largest(rows, count).sort().values, rows.topk(count).indices.sort().values)


@pytest.mark.parametrize("kind", [torch.uint8, torch.float32])
def test_a_tie_is_half_a_step(kind):
    images, knots = torch.tensor([[[0, 1, 2, 255]], [[0, 1, 2, 255]]]), torch.tensor([[1, 255], [0, 0]])
    assert half_steps_above(images.to(kind), knots.to(kind)).tolist() == [[[0, 1, 2, 3]], [[2, 4, 4, 4]]]


def test_in_parts_splits_only_where_that_is_quicker():
    sizes, rows = [], torch.arange(5)
    assert in_parts(2, lambda a, b: sizes.append(len(a)) or a + b, rows, rows).tolist() == [0, 2, 4, 6, 8]
    assert sizes == ([2, 2, 1] if runs_on_cpu(rows) else [5])


def test_compact_gives_what_its_layers_give():
    network, chips = compact(3, 0.0, 64), torch.randn(20, 1, 64, 64)
    for weights in network.parameters():
        weights.data *= 0.5 + torch.rand_like(weights)
    network(3 * chips + 1)  # Moves the running statistics.
    with torch.no_grad():
        assert_close(network.eval()(chips), network.head(network.features(chips)), **NEAR)
