import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sarlearn
from sarlearn.preprocessing.preparation import Preparation, prepare

MIN_MAX, RANK = (Preparation(chip_size=64, scaling=scaling) for scaling in ("min-max", "rank"))


@given(st.integers(64, 130), st.integers(64, 130))
def test_min_max_scales_the_centre_crop(height, width):
    image = np.random.default_rng(0).uniform(5, 900, (height, width))
    crop = image[(height - 64) // 2 :, (width - 64) // 2 :][:64, :64]
    np.testing.assert_allclose(prepare([image], MIN_MAX)[0, 0], (crop - crop.min()) / np.ptp(crop), atol=1e-6)


@given(st.sampled_from([MIN_MAX, RANK]), st.integers(1, 140), st.integers(1, 140), st.sampled_from([1, 2, 256]))
def test_any_chip_can_be_prepared_even_a_flat_one(preparation, height, width, levels):
    prepared = prepare([np.random.default_rng(0).integers(levels, size=(height, width))], preparation)
    assert prepared.shape == (1, 1, 64, 64)
    assert prepared.abs().max() <= 1.01


@pytest.mark.parametrize("change", [lambda x: x**2, lambda x: 20 * np.log10(x + 1) - 60, lambda x: x * 1e-9])
def test_rank_ignores_gain_and_intensity_scale(change, pool):
    changed = [change(image.astype(np.float64)) for image in pool.images]
    assert prepare(changed, RANK).equal(prepare(pool.images, RANK))


def test_rank_finds_a_target_off_centre_and_drops_the_ground():
    chip = sarlearn.simulate_chips(1, 1, "hard", size=128).images[0]
    centred, shifted = prepare([chip, np.roll(chip, (12, -18), (0, 1))], RANK)
    assert torch.cosine_similarity(centred.flatten(), shifted.flatten(), dim=0) > 0.98
    assert centred[..., :16].abs().mean() < 0.05 * centred[..., 24:40].abs().mean()


@given(
    st.sampled_from(["rank", "min-max", "whole"]),
    st.lists(st.tuples(*[st.integers(8, 80)] * 2), min_size=1, max_size=4),
)
def test_chips_of_mixed_sizes_are_prepared_together_as_each_is_alone(scaling, shapes):
    preparation = Preparation(chip_size=64, scaling=scaling, canvas=64)
    images = [np.random.default_rng(0).integers(0, 256, shape, np.uint8) for shape in shapes]
    alone = torch.cat([preparation.apply(torch.from_numpy(image)[None, None]) for image in images])
    torch.testing.assert_close(prepare(images, preparation), alone, atol=1e-4, rtol=0, equal_nan=True)
