"""Finding near copies: one acquisition again, compressed, mirrored, turned, shifted or at another intensity scale.

A copy shares its speckle, and the same target at the next azimuth does not. A descriptor that ignores pose proposes
candidates, their polar autocorrelations give the turn between them, and their registered speckle decides.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph
from torch import Tensor, fft
from torch.nn import functional

from sarlearn._runtime.batching import map_batches
from sarlearn._runtime.kernels import dot_rows, places_of_largest
from sarlearn._runtime.shortlists import shortlists
from sarlearn.data.chips import Image
from sarlearn.parameters import CopyParameters
from sarlearn.preprocessing.blurring import blur, gaussian_taps
from sarlearn.preprocessing.transforms import move, padded_middle, sample_at

_SIDE, _REACH, _MISSING = 64, 2, -128
_NEIGHBOURS = [(down, across) for down in range(-2, 3) for across in range(-2, 3) if 4 <= down**2 + across**2 <= 5]
"""A ring that every quarter turn and mirror maps to itself. Nearer pixels lie in the same grain of speckle."""
_SPECKLE_POWER = 56
"""The mean square of a fingerprint of independent pixels."""
_LAGS = range(4, 28)
"""Shorter lags show the sensor's resolution, which all its chips share."""
_ANGLES, _HARMONICS, _TURNS = 64, 24, 180
"""Over a half turn: samples of an autocorrelation, harmonics kept of them, and turns tried."""
_BATCH = 128


def fingerprints(images: Sequence[Image]) -> NDArray[np.int8]:
    """Chips as [height, width] or [bands, height, width] -> [chips, 4096]: the speckle of the middle 64 x 64 pixels.

    This is a local rank transform: how many neighbours are darker than a pixel, less how many are brighter. So no
    intensity scale alters it, and a target weighs no more than its clutter. No parameter alters it either.
    """
    rows = np.empty((len(images), _SIDE**2), np.int8)

    def fill(batch: slice) -> None:
        by_bands = groupby((padded_middle(image, _SIDE + 2 * _REACH) for image in images[batch]), len)
        rows[batch] = np.concatenate([_local_ranks(np.stack(list(windows))) for _, windows in by_bands])

    list(map_batches(fill, _batches(len(images), _BATCH // 4), threaded=True))
    return rows


def _local_ranks(windows: Image) -> NDArray[np.int8]:
    """[chips, bands, side, side] with NaN, and a margin of `_REACH` -> [chips, 4096]."""
    shifted = sliding_window_view(windows, (_SIDE, _SIDE), axis=(2, 3))
    pixels = shifted[:, :, _REACH, _REACH].copy()
    signs = np.zeros(pixels.shape, np.int8)
    # Both comparisons are false of NaN, so a missing pixel has no say.
    with np.errstate(invalid="ignore"):
        for down, across in _NEIGHBOURS:
            neighbours = shifted[:, :, _REACH + down, _REACH + across].copy()
            signs += (pixels > neighbours).view(np.int8) - (pixels < neighbours).view(np.int8)
    ranks = signs.reshape(len(windows), windows.shape[1], -1).astype(np.float32)
    total = ranks.sum(1)
    to_one_band = np.linalg.norm(ranks, axis=2).max(1) / np.linalg.norm(total, axis=1).clip(1)
    total *= to_one_band[:, None]  # The sum gets the power of its strongest band.
    missing = np.isnan(pixels).all(1).reshape(total.shape)
    return np.where(missing, _MISSING, total.round().clip(-127, 127)).astype(np.int8)


def copy_groups(fingerprints: NDArray[np.int8], parameters: CopyParameters) -> NDArray[np.int64]:
    """[chips, 4096] -> [chips]: the lowest index in each chip's group of near copies, or its own if it has none."""
    order = _content_order(fingerprints)
    speckle, count = _Speckle(fingerprints, order), len(order)
    groups, seeking = np.arange(count), np.arange(count)
    # A group that grew seeks again outside itself, since its own members may have filled its lists of candidates.
    while len(seeking):
        sizes = np.bincount(groups)[groups]
        for pairs in _candidates(speckle, seeking, speckle, groups, parameters):
            pairs = pairs[groups[pairs[:, 0]] != groups[pairs[:, 1]]]
            ends = groups[pairs[_verify(speckle, speckle, pairs, parameters), :2]]
            edges = coo_array((np.ones(len(ends)), ends.T), shape=(count, count))
            groups = csgraph.connected_components(edges, directed=False)[1][groups]
        seeking = np.flatnonzero(np.bincount(groups)[groups] > sizes)
    _, lowest, members = np.unique(groups[order.argsort()], return_index=True, return_inverse=True)
    return lowest[members].astype(np.int64)


def has_copy(fingerprints: NDArray[np.int8], others: NDArray[np.int8], parameters: CopyParameters) -> NDArray[np.bool_]:
    """[chips, 4096] and [others, 4096] -> [chips]: whether each chip has a near copy among the others."""
    ours, theirs = _Speckle(fingerprints, np.arange(len(fingerprints))), _Speckle(others, _content_order(others))
    found = np.zeros(len(fingerprints), bool)
    for pairs in _candidates(ours, np.arange(len(found)), theirs, None, parameters):
        pairs = pairs[~found[pairs[:, 0]]]
        found[pairs[:, 0]] = _verify(ours, theirs, pairs, parameters)
    return found


def _content_order(fingerprints: NDArray[np.int8]) -> NDArray[np.int64]:
    """Searching in this order makes ties and rounding independent of the order given."""
    return np.ascontiguousarray(fingerprints).view(f"V{_SIDE**2}")[:, 0].argsort(kind="stable")


class _Speckle:
    """Fingerprints, with the angular harmonics of their autocorrelations: [chips, lags, harmonics].

    A shift leaves an autocorrelation as it is. A turn or a mirror changes only the phases of its harmonics, so their
    magnitudes are a descriptor that ignores pose.
    """

    def __init__(self, fingerprints: NDArray[np.int8], order: NDArray[np.int64]) -> None:
        """Its chips are numbered by their places in `order`."""
        self.fingerprints, self.order, count = fingerprints.reshape(-1, _SIDE, _SIDE), order, len(order)
        places = torch.linspace(-1, 1, _SIDE)
        # Round and soft, so that a turn or a shift changes little of what it holds.
        self.window = ((1.1 - torch.hypot(places[:, None], places)) / 0.3).clamp(0, 1)
        self.harmonics = torch.empty(count, len(_LAGS), _HARMONICS, dtype=torch.complex64)
        self.descriptors = torch.empty(count, len(_LAGS) * _HARMONICS)
        lags, angles = torch.tensor(_LAGS)[:, None], torch.arange(_ANGLES) * math.pi / _ANGLES
        rings = (2 * torch.stack([lags * angles.cos(), lags * angles.sin()], -1) + 1) / _SIDE
        along_rays = functional.normalize(gaussian_taps(torch.arange(len(_LAGS)).float(), len(_LAGS), 4.0), p=1)

        def describe(batch: slice) -> None:
            spectra = fft.rfft2(self.images(batch))
            autocorrelations = fft.fftshift(fft.irfft2(spectra * spectra.conj()), (1, 2))
            polar = sample_at(autocorrelations[None], rings[None], "zeros")[0] * lags.sqrt()
            polar -= along_rays @ polar  # A hull or a road draws a ray, and one is like another.
            harmonics = fft.rfft(polar)[..., 1 : _HARMONICS + 1]
            magnitudes = torch.hypot(harmonics.real, harmonics.imag)
            self.harmonics[batch] = harmonics / (magnitudes.norm(dim=(1, 2), keepdim=True) + 1e-9)
            # Their trend is the sensor's, and what stands out from it is the chip's.
            trend = blur(magnitudes, 1.5) + 1e-9
            self.descriptors[batch] = functional.normalize(((magnitudes - trend) / trend.sqrt()).flatten(1))

        list(map_batches(describe, _batches(count), threaded=True))

    def images(self, chips: slice | NDArray[np.int64]) -> Tensor:
        """[chips, 64, 64], windowed, and blurred a little: noise and resampling spoil the finest detail most."""
        ranks = self.fingerprints[self.order[chips]]
        return blur(torch.from_numpy(ranks * (ranks != _MISSING)).float(), 0.7) * self.window

    def least_correlation(self, chips: NDArray[np.int64], parameters: CopyParameters) -> NDArray[np.float64]:
        """[chips]: what a copy must reach. With less speckle, chance and the target's shape count for more."""
        ranks = self.fingerprints[self.order[chips]]
        present = ranks != _MISSING
        pixels = np.square(ranks * present, dtype=np.float32).sum((1, 2)) / _SPECKLE_POWER + 1e-9
        share = pixels / present.sum((1, 2)).clip(min=1)
        beyond_shape = np.interp(share, parameters.speckled, (parameters.identical, parameters.correlation))
        deviations = parameters.significance / np.sqrt(pixels)
        beyond_chance = np.tanh(deviations)
        return np.asarray(np.maximum(beyond_shape, beyond_chance))


def _candidates(
    ours: _Speckle,
    chips: NDArray[np.int64],
    theirs: _Speckle,
    groups: NDArray[np.int64] | None,
    parameters: CopyParameters,
) -> Iterator[NDArray[np.int64]]:
    """Promising pairs from different groups, as [pairs, (ours, theirs, pose)]: each chip's best, then its next."""
    count = min(parameters.candidates, len(theirs.descriptors))
    if not count:
        return
    nearest, poses = np.empty((2, len(chips), count), np.int64)
    scores = np.empty((len(chips), count))

    def propose(batch: NDArray[np.int64], among: NDArray[np.int64], descriptors: Tensor) -> None:
        # Padded to a few sizes. oneDNN keeps a kernel for each size, and those would fragment the heap.
        padded = functional.pad(ours.descriptors[chips[batch]], (0, 0, 0, -len(batch) % (_BATCH // 4)))
        similarities = dot_rows(padded, descriptors)[: len(batch)]
        if groups is not None:
            np.putmask(similarities.numpy(), groups[chips[batch], None] == groups[among], -1)
        nearest[batch] = among[places_of_largest(similarities, count).sort().values.numpy()]
        own, other = ours.harmonics[chips[batch], None], theirs.harmonics[nearest[batch]]
        products = torch.stack([(own * other.conj()).sum(2), (own * other).sum(2)], 2)  # As it is, and mirrored.
        by_pose = fft.irfft(functional.pad(products, (1, 0)), _TURNS, norm="forward").flatten(2).numpy() / 2
        scores[batch], poses[batch] = by_pose.max(2), by_pose.argmax(2)

    def propose_for(group: tuple[Tensor, Tensor | slice]) -> None:
        rows, among = group[0].numpy(), torch.arange(len(theirs.descriptors))[group[1]].numpy()
        descriptors = theirs.descriptors[group[1]]
        # A small pool is one group, whose batches then share the threads.
        list(map_batches(lambda batch: propose(rows[batch], among, descriptors), _batches(len(rows)), threaded=True))

    queries = ours.descriptors if len(chips) == len(ours.descriptors) else ours.descriptors[chips]
    cells = shortlists(queries, theirs.descriptors[:, None], parameters.shortlist)
    list(map_batches(propose_for, cells, threaded=True))
    for places in np.argsort(-scores, kind="stable").T:
        chosen = np.arange(len(chips)), places
        yield np.stack([chips, nearest[chosen], poses[chosen]], 1)[scores[chosen] > parameters.promising]


def _verify(first: _Speckle, second: _Speckle, pairs: NDArray[np.int64], limits: CopyParameters) -> NDArray[np.bool_]:
    """[pairs, (first, second, pose)] -> whether each pair's speckle correlates at that pose, and at some shift."""
    copies = np.zeros(len(pairs), bool)
    for batch in _batches(len(pairs)):
        own, other, poses = pairs[batch].T
        mirrors = torch.from_numpy(1 - 2 * (poses // _TURNS))
        angles = -mirrors * torch.from_numpy(poses % _TURNS) * math.pi / _TURNS
        fixed = first.images(own)[:, None]
        turned = move(second.images(other)[:, None], angles, torch.zeros(len(own), 2), mirrors, "zeros")
        spectra = fft.rfft2(turned)
        # An autocorrelation cannot tell a half turn, which conjugates the spectrum.
        spectra = torch.cat([spectra.conj(), spectra], 1)
        peaks, places = fft.irfft2(fft.rfft2(fixed) * spectra).flatten(1).max(1)
        correlations = peaks / (fixed.flatten(1).norm(dim=1) * turned.flatten(1).norm(dim=1) + 1e-9)
        least = np.maximum(first.least_correlation(own, limits), second.least_correlation(other, limits))
        # Capped, since a few pixels can match exactly by chance.
        alike = torch.from_numpy(np.flatnonzero(correlations.numpy().clip(max=0.999) > least))
        if len(alike):
            # Other targets may have been pasted on one patch of clutter.
            in_the_middle = _middle_correlations(fixed[alike], spectra[alike], places[alike])
            copies[batch.start + alike.numpy()] = (in_the_middle > limits.middle_share * correlations[alike]).numpy()
    return copies


def _middle_correlations(fixed: Tensor, spectra: Tensor, places: Tensor) -> Tensor:
    """[pairs]: the correlation near the middle, at each pair's best half turn and shift."""
    half_turns, shifts = places // _SIDE**2, places % _SIDE**2
    weights = gaussian_taps(torch.tensor([(_SIDE - 1) / 2]), _SIDE, 7.0)
    weights = weights.T * weights
    pairs, chosen = torch.arange(len(places)), spectra[torch.arange(len(places)), half_turns]
    products = fft.irfft2(fft.rfft2(fixed[:, 0] * weights) * chosen).flatten(1)[pairs, shifts]
    squares = fft.rfft2(fft.irfft2(chosen.conj()).square()).conj()
    powers = fft.irfft2(fft.rfft2(weights) * squares).flatten(1)[pairs, shifts]
    correlations: Tensor = products / ((fixed[:, 0].square() * weights).sum((1, 2)) * powers + 1e-12).sqrt()
    return correlations


def _batches(count: int, size: int = _BATCH) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
