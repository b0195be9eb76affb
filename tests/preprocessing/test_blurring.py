import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from torch.testing import assert_close

from sarlearn.preprocessing.blurring import blur, gaussian_taps, sample_blurred

pytestmark = pytest.mark.usefixtures("both_forms")


def bell(places, length, sigma):
    return torch.exp(-0.5 * ((places[..., None] - torch.arange(length)) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))


@pytest.mark.parametrize("shape", [(1, 5, 9), (40, 64, 64), (20, 1, 65, 50)])
@pytest.mark.parametrize("sigma", [1.5, 20.0])
def test_blur_agrees_with_scipy(shape, sigma):
    def theirs(images):
        return torch.from_numpy(gaussian_filter(images, sigma, mode="constant", truncate=6, axes=(-2, -1)))

    images = torch.rand(shape)
    assert_close(blur(images, sigma, renormalise=False), theirs(images))
    assert_close(blur(images, sigma), theirs(images) / theirs(torch.ones(shape)))


@pytest.mark.parametrize("shape", [(1, 7, 7), (40, 128, 128), (40, 65, 65)])
def test_a_stride_samples_between_pixels(shape):
    images, side = torch.rand(shape), shape[-1]
    taps = bell(2 * torch.arange(side // 2) + 0.5, side, 2.3)
    assert_close(blur(images, 2.3, stride=2, renormalise=False), taps @ images @ taps.T)


@pytest.mark.parametrize("sigma", [0.5, 0.8, 3.1])
def test_each_image_is_sampled_at_its_own_places_even_beyond_its_border(sigma):
    images = torch.randint(17, (3, 30, 20), dtype=torch.uint8)
    rows, columns = 50 * torch.rand(3, 16) - 10, 40 * torch.rand(3, 12) - 10
    samples = gaussian_taps(rows, 30, sigma) @ images.float() @ gaussian_taps(columns, 20, sigma).mT
    assert_close(samples, bell(rows, 30, sigma) @ images.float() @ bell(columns, 20, sigma).mT, atol=1e-4, rtol=0)


@pytest.mark.usefixtures("both_forms")
def test_sampling_a_blur_at_whole_pixels_gives_those_pixels():
    images = torch.rand(3, 2, 20, 30)
    rows, columns = torch.tensor([[0.0, 7, 19]] * 3), torch.tensor([[29.0, 4]] * 3)
    expected = blur(images, 1.3, renormalise=False)[:, :, [0, 7, 19]][..., [29, 4]]
    torch.testing.assert_close(sample_blurred(images, rows, columns, 1.3), expected)
