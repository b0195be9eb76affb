"""Finding a chip's target and its shadow, and suppressing the clutter around them.

Only the order of a chip's pixel values is used, so gain does not matter, nor whether they are linear,
quarter-power or decibels. Lengths are in pixels, for a target that fits a 64-pixel crop; `scale` stretches them.
"""

import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from sarlearn._runtime.kernels import at_ranks, half_steps_above, rows_where
from sarlearn.parameters import ClutterParameters
from sarlearn.preprocessing.blurring import blur, sample_blurred
from sarlearn.preprocessing.transforms import move
from sarlearn.settings import USUAL_CHIP_SIZE

type Look = Literal["fixed", "seldom", "quarters", "any"]
"""How a chip's look direction may differ from its collection's.

Not at all; by quarter turns, if its shadow leaves no doubt; mostly by quarter turns; or freely.
"""

SIDE = USUAL_CHIP_SIZE
"""Samples along each side of the result."""
DIRECTIONS = 24
"""Those that a shadow is sought in, clockwise from the top."""


class Targets(NamedTuple):
    brightness: Tensor
    """[chips, bands, side, side]: the logarithm of the rank of the brightest pixels, from 0 to 1."""
    darkness: Tensor
    """The same shape: 1 for the darker pixels, 0 for the others, and a half for those at the boundary."""
    rows: Tensor
    columns: Tensor


def find_targets(chips: Tensor, valid: Tensor, scale: float, parameters: ClutterParameters) -> Targets:
    """[chips, bands, side, side]. `valid` marks the pixels that are not missing, and may lack the first two axes."""
    planes = chips.flatten(0, 1)
    valid = valid.expand_as(chips).flatten(0, 1) if valid.dim() == 4 else valid[None]
    brightness = _grade_brightness(planes, valid, scale, parameters).view_as(chips)
    darkness = _grade_darkness(planes, valid, scale, parameters).view_as(chips)
    return Targets(brightness, darkness, *_locate(merge_bands(brightness), scale, parameters))


def shadow_scores(targets: Targets, scale: float, parameters: ClutterParameters) -> Tensor:
    """[chips, DIRECTIONS]: the share of a sector beside the target that is in shadow."""
    darkness, device = merge_bands(targets.darkness[..., ::2, ::2])[:, None], targets.rows.device
    offsets = (torch.arange(16, device=device) - 7.5) * 6
    rows, columns = ((centres[:, None] + offsets * scale) / 2 for centres in (targets.rows, targets.columns))
    shadow = (2 * sample_blurred(darkness, rows, columns, max(0.5, 1.6 * scale)) - 1).relu()
    distances = (offsets[:, None] ** 2 + offsets**2).sqrt()
    angles = torch.arange(DIRECTIONS, device=device)[:, None, None] * (2 * math.pi / DIRECTIONS)
    cosines = (offsets * angles.sin() - offsets[:, None] * angles.cos()) / distances
    sectors = torch.exp(3 * cosines - 0.5 * ((distances - parameters.shadow_distance) / parameters.shadow_reach) ** 2)
    return shadow.flatten(1) @ (sectors / sectors.sum((1, 2), keepdim=True)).flatten(1).T


def suppress_clutter(targets: Targets, scale: float, look: Look, parameters: ClutterParameters) -> Tensor:
    """[chips, bands, SIDE, SIDE] about each target, with its shadow up: bright above 0 and shadow below."""
    brightness, darkness, rows, columns = targets if look == "fixed" else _upright(targets, scale, look, parameters)
    offsets = (torch.arange(SIDE, device=rows.device) - (SIDE - 1) / 2) * parameters.sample_spacing * scale
    rows, columns = (centres[:, None] + offsets for centres in (rows - parameters.headroom * scale, columns))
    sigma = max(0.5, parameters.sample_blur * scale)
    bright, dark = (sample_blurred(layer, rows, columns, sigma) for layer in (brightness, darkness))
    # Lone specks are clutter, which repeats from chip to chip and would give the class away.
    bright = bright * (blur(bright, parameters.speck_blur) / parameters.speck_level - 1).clamp(0.0, 1.0)
    shadow = (blur(dark, parameters.shadow_blur) - parameters.shadow_density).relu() / (1 - parameters.shadow_density)
    return bright - parameters.shadow_depth * shadow * (1 - 10 * bright).relu()


def isolate_targets(chips: Tensor, valid: Tensor, scale: float, parameters: ClutterParameters) -> Tensor:
    """[chips, bands, side, side]: each target's brighter half as it is, on a flat floor of its own median value."""
    planes = torch.where(valid, chips, chips.amin((2, 3), keepdim=True)).flatten(0, 1)
    rank = min(round(parameters.target_pixels * scale**2 / 2), planes.shape[1:].numel() // 2)
    floor = at_ranks(planes, planes.new_full((1, 1), rank, dtype=torch.long), rank, largest=True)[..., None]
    density = blur((planes > floor).float(), parameters.speck_blur * parameters.sample_spacing * scale)
    return (floor + (planes - floor).relu() * (density / parameters.target_density - 1).clamp(0.0, 1.0)).view_as(chips)


def _upright(targets: Targets, scale: float, look: Look, parameters: ClutterParameters) -> Targets:
    """Turn each chip about its middle, by as much as its shadow shows. One with no clear shadow stays as it is."""
    scores = shadow_scores(targets, scale, parameters)
    directions = torch.arange(DIRECTIONS, device=scores.device)
    if look != "any":
        off_axis, upright = (0.0, parameters.upright_weight) if look == "seldom" else (parameters.off_axis_weight, 1.0)
        scores = scores * torch.where(directions % (DIRECTIONS // 4) == 0, 1.0, off_axis)
        scores = torch.where(directions == 0, upright * scores + parameters.upright_bonus, scores)
    angles = (scores - 1e-6 * directions).argmax(1) * (2 * math.pi / DIRECTIONS)
    chosen = rows_where(angles != 0)  # Most chips need no turn.
    layers, turns = [targets.brightness, targets.darkness], angles[chosen]
    for layer in layers:
        layer[chosen] = move(layer[chosen], turns, turns.new_zeros(turns.shape[0], 2), torch.ones_like(turns), "zeros")
    middle = (targets.darkness.shape[-1] - 1) / 2
    down, across, cos, sin = targets.rows - middle, targets.columns - middle, angles.cos(), angles.sin()
    return Targets(layers[0], layers[1], middle + cos * down - sin * across, middle + sin * down + cos * across)


def merge_bands(layers: Tensor) -> Tensor:
    """[chips, bands, height, width] -> their mean, [chips, height, width]."""
    return layers[:, 0] if layers.shape[1] == 1 else layers.mean(1)


def _grade_brightness(planes: Tensor, valid: Tensor, scale: float, parameters: ClutterParameters) -> Tensor:
    # Neighbouring pixels are alike, so every other row and column gives the same knots.
    sample = torch.where(valid[:, ::2, ::2], planes[:, ::2, ::2], planes.amin((1, 2), keepdim=True))
    pixels = _counted(valid[:, ::2, ::2], parameters)
    target = parameters.target_pixels * scale**2 / 4
    bright = torch.minimum(target + parameters.bright_share * pixels, pixels / 2)
    most = target + parameters.bright_share * sample.shape[1:].numel()
    levels = torch.arange(parameters.levels, device=planes.device) / (parameters.levels - 1)
    ranks = (bright * parameters.clipped_share**levels).round().long()
    # A pixel that ties with a knot counts a half, unless it is as dark as the chip gets.
    steps = half_steps_above(planes, at_ranks(sample, ranks, most, largest=True))
    return steps.sub_(steps.amin((1, 2), keepdim=True)).mul_(valid / (2 * parameters.levels))


def _grade_darkness(planes: Tensor, valid: Tensor, scale: float, parameters: ClutterParameters) -> Tensor:
    stride = max(1, planes.shape[-1] // 32)
    sample, sampled = planes[:, ::stride, ::stride], valid[:, ::stride, ::stride]
    if not parameters.counts_missing:
        sample = torch.where(sampled, sample, sample.amax((1, 2), keepdim=True))
    pixels, most = _counted(sampled, parameters), parameters.dark_share * sample.shape[1:].numel()
    rank = ((parameters.dark_share * pixels).round().long() - 1).clamp(min=0)
    # A tight box has no clutter for a shadow to fall on. Its darkest pixels are only its corners.
    areas = pixels[..., None] * stride**2 / (parameters.target_pixels * scale**2)
    room = (areas - parameters.shadow_room).clamp(0.0, 1.0)
    return half_steps_above(planes, at_ranks(sample, rank, most, largest=False)).sub_(2).mul_(valid * (room / -2))


def _counted(valid: Tensor, parameters: ClutterParameters) -> Tensor:
    """[planes or 1, 1]: the pixels of which the bright and the dark ones are a share."""
    return (valid | parameters.counts_missing).flatten(1).sum(1, keepdim=True).float()


def _locate(brightness: Tensor, scale: float, parameters: ClutterParameters) -> tuple[Tensor, Tensor]:
    """The largest bright patch near the middle, then its centre of mass by mean shift."""
    side = brightness.shape[-1]
    places = torch.arange(side // 2, device=brightness.device, dtype=torch.float32) * 2 + 0.5
    # Capped twice, so that a patch counts by its area and not by its glints.
    mass = blur(brightness.clamp(max=0.4), 2 * scale, stride=2, renormalise=False).sub_(0.05).clamp_(0.0, 0.08)
    central = torch.exp(-0.5 * ((places - (side - 1) / 2) / (parameters.centre_prior * scale)) ** 2)
    heat = blur(mass, 3 * scale).add_(1e-6).mul_(central[:, None] * central)
    row, column = places[heat.amax(2).argmax(1)], places[heat.amax(1).argmax(1)]
    mass, powers = mass.add_(1e-6), torch.stack([torch.ones_like(places), places])
    for _ in range(4):
        distances = (places - torch.stack([row, column])[..., None]) / (parameters.centroid_radius * scale)
        down, across = torch.exp(-distances.square().square().clamp(max=25))[:, :, None] * powers
        # The window's weight and its two moments, in one product.
        sums = down @ mass @ across.mT
        row, column = sums[:, 1, 0] / sums[:, 0, 0], sums[:, 0, 1] / sums[:, 0, 0]
    return row, column
