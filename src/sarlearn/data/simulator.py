"""A small SAR chip simulator. Its chips prove that code works; they are no measure of accuracy."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sarlearn.data.chips import Chips, Image
from sarlearn.data.metadata import Metadata
from sarlearn.errors import SarlearnError

_CENTRES = 36
_RESOLUTION = 0.85
"""Deviation of the point spread function, in pixels."""
_SHADOW_PER_HEIGHT = 2.2
_CLEAN_CLUTTER, _HARD_CLUTTER = 0.03, 0.09
_SEA = np.array([1.0, 0.3])[:, None, None]
_SQUARE = 80


@dataclass(frozen=True)
class _Vehicle:
    """A box that casts a shadow, and scattering centres that each face one way."""

    length: float
    width: float
    height: float
    positions: NDArray[np.float64]
    strengths: NDArray[np.float64]
    facing: NDArray[np.float64]
    focus: NDArray[np.float64]


def simulate_chips(
    per_class: int = 60,
    classes: int = 4,
    domain: Literal["clean", "hard"] = "clean",
    seed: int = 0,
    size: int = 96,
    azimuths: tuple[float, float] = (10.0, 80.0),
    kind: Literal["vehicles", "ships", "textures"] = "vehicles",
) -> Chips:
    """Made-up chips: 8-bit quarter-power vehicles with shadows up, or float32 ships or textures in two bands.

    The vehicles are the same for every seed. In the `hard` domain their scattering centres differ from the
    `clean` domain's, as a real vehicle differs from its model; the clutter is stronger; and they lie off centre.
    Ships lie at any heading, and each class has its own length and superstructure. Textures have no target.

    >>> simulate_chips(per_class=2, classes=3).classes
    ('vehicle-1', 'vehicle-2', 'vehicle-3')
    """
    hard = domain == "hard"
    random = np.random.default_rng([seed, hard])
    if kind not in ("vehicles", "ships", "textures"):
        raise SarlearnError(f"The simulator has no kind {kind!r}. Choose from vehicles, ships, textures.")
    images: list[Image] = []
    labels = []
    for number in range(1, classes + 1):
        vehicle = _as_built(_design(number), number) if hard else _design(number)
        for share in (np.arange(per_class) + random.random(per_class)) / per_class:
            azimuth = np.radians(azimuths[0] + share * (azimuths[1] - azimuths[0]))
            if kind == "vehicles":
                images.append(_render(vehicle, azimuth, size, hard, random))
            else:
                images.append(_speckled((_ship if kind == "ships" else _texture)(number, size, hard, random), random))
            labels.append(f"{kind[:-1]}-{number}")
    paths = [f"{domain}/{label}/{index}" for index, label in enumerate(labels)]
    metadata = [Metadata(band_names=None if kind == "vehicles" else ("VV", "VH"))] * len(images)
    return Chips(images, labels, paths, f"the simulator's {domain} domain", metadata)


class Ground(NamedTuple):
    pixels: NDArray[np.float32]
    """[bands, size, size]."""
    targets: list[tuple[tuple[float, ...], str]]
    """Each one's box and class."""
    coast: int
    """Columns up to this one are land."""


def simulate_ground(kind: str, size: int, targets: int, classes: int, random: np.random.Generator) -> Ground:
    """Ships off a coast, or vehicles in a field, each in a square of its own."""
    coast = size // 5 if kind == "ships" else 0
    squares = list(product(range(coast, size - _SQUARE + 1, _SQUARE), range(0, size - _SQUARE + 1, _SQUARE)))
    if targets > len(squares):
        raise SarlearnError(f"A scene of {size} pixels has room for {len(squares)} targets. Ask for fewer.")
    ground, marks = np.ones((2, size, size)) * _SEA, []
    if kind == "ships":
        ground[..., :coast] = 3 * _texture(2, size, False, random)[..., :coast]
    else:
        ground = np.abs(_clutter(np.full((size, size), _CLEAN_CLUTTER), random))[None]
    for at, (left, top) in enumerate(random.permutation(squares)[:targets].tolist()):
        number, square = 1 + at % classes, ground[:, top : top + _SQUARE, left : left + _SQUARE]
        if kind == "ships":
            means = _ship(number, _SQUARE, False, random)
            body = means[0] > 2 * means[0, 0, 0]
            square[:, body] = means[:, body]
        else:
            square[0], body = _echoes(_design(number), np.radians(random.uniform(10, 80)), _SQUARE, False, random)
        rows, columns = np.nonzero(body)
        box = np.add([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], [left, top] * 2)
        marks.append((tuple(box.tolist()), f"{kind[:-1]}-{number}"))
    return Ground(_speckled(ground, random) if kind == "ships" else ground.astype(np.float32), marks, coast)


def _design(number: int) -> _Vehicle:
    random = np.random.default_rng(number)
    length, width = random.uniform(26, 34), random.uniform(12, 16)
    return _Vehicle(
        length,
        width,
        height=random.uniform(6, 9),
        positions=random.uniform(-0.5, 0.5, (_CENTRES, 2)) * (length, width),
        strengths=random.lognormal(0, 0.7, _CENTRES),
        facing=random.uniform(0, 2 * np.pi, _CENTRES),
        focus=random.uniform(0, 2.5, _CENTRES),
    )


def _as_built(design: _Vehicle, number: int) -> _Vehicle:
    random = np.random.default_rng([number, 1])
    return replace(
        design,
        positions=design.positions + random.normal(0, 0.8, (_CENTRES, 2)),
        strengths=design.strengths * random.lognormal(0, 0.5, _CENTRES),
        facing=design.facing + random.normal(0, 0.3, _CENTRES),
    )


def _render(vehicle: _Vehicle, azimuth: float, size: int, hard: bool, random: np.random.Generator) -> NDArray[np.uint8]:
    quarter_power = np.sqrt(_echoes(vehicle, azimuth, size, hard, random)[0])
    return np.asarray(np.round(255 * quarter_power / quarter_power.max()), dtype=np.uint8)


def _clutter(strengths: NDArray[np.float64], random: np.random.Generator) -> NDArray[np.complex128]:
    noise = random.normal(size=strengths.shape) + 1j * random.normal(size=strengths.shape)
    return np.asarray(ndimage.gaussian_filter(strengths * noise, _RESOLUTION) * 2.5 * _RESOLUTION)


def _echoes(
    vehicle: _Vehicle, azimuth: float, size: int, hard: bool, random: np.random.Generator
) -> tuple[Image, Image]:
    """The amplitudes, and the vehicle's footprint."""
    # Its rows are the vehicle's two axes, in (row, column) coordinates.
    axes = np.array([[np.cos(azimuth), np.sin(azimuth)], [-np.sin(azimuth), np.cos(azimuth)]])
    centre = (size - 1) / 2 + random.normal(0, 1.5 if hard else 0.3, 2)
    pixels = np.arange(size)

    grid = np.stack(np.meshgrid(pixels - centre[0], pixels - centre[1], indexing="ij"), -1)
    footprint = (np.abs(grid @ axes.T) < (vehicle.length / 2, vehicle.width / 2)).all(-1)
    reach = round(_SHADOW_PER_HEIGHT * vehicle.height)
    hidden = ndimage.maximum_filter1d(footprint, reach, axis=0, origin=-(reach // 2))
    level = _HARD_CLUTTER if hard else _CLEAN_CLUTTER
    field = _clutter(np.where(footprint, 0.12, np.where(hidden, 0.15, 1.0) * level), random)

    amplitudes = vehicle.strengths * np.exp(vehicle.focus * (np.cos(azimuth - vehicle.facing) - 1))
    amplitudes = 2 * amplitudes * np.exp(2j * np.pi * random.random(_CENTRES))
    places = centre + vehicle.positions @ axes
    down, across = np.exp(-0.5 * ((pixels - places.T[..., None]) / _RESOLUTION) ** 2)
    field += (down.T * amplitudes) @ across
    return np.abs(field), footprint


def _ship(number: int, size: int, hard: bool, random: np.random.Generator) -> NDArray[np.float64]:
    """[2, size, size]: mean amplitudes of a hull with a bridge and cranes, on a sea of any roughness."""
    length = (12 + 9 * number) * random.lognormal(0, 0.1 if hard else 0.04)
    heading, centre = random.uniform(0, 2 * np.pi), (size - 1) / 2 + random.normal(0, 1.5, 2)
    rows, columns = np.ogrid[:size, :size]
    along = (rows - centre[0]) * np.cos(heading) + (columns - centre[1]) * np.sin(heading)
    across = (columns - centre[1]) * np.cos(heading) - (rows - centre[0]) * np.sin(heading)
    hull = (np.abs(along) < length / 2) & (np.abs(across) < 1 + length / 14)
    deck = 1 + 1.5 * (along < -0.35 * length) + np.cos(np.pi * number * along / length) ** 8
    sea = random.lognormal(0, 0.2) * _SEA
    return np.asarray(sea + hull * deck * np.array([8.0, 1.5 + 2 * (number % 2)])[:, None, None])


def _texture(number: int, size: int, hard: bool, random: np.random.Generator) -> NDArray[np.float64]:
    """[2, size, size]: mean amplitudes of land whose grain, contrast and band ratio depend on the class."""
    grain = (0.7, 1.6, 3.5)[number % 3] * random.lognormal(0, 0.15 if hard else 0.05)
    relief = ndimage.gaussian_filter(random.normal(size=(size, size)), grain, mode="wrap")
    land = np.exp((0.35 + 0.3 * (number // 3)) * relief / relief.std())
    return np.asarray(land * np.array([1.0, 0.25 + 0.2 * (number % 2)])[:, None, None])


def _speckled(means: NDArray[np.float64], random: np.random.Generator) -> NDArray[np.float32]:
    return (means * random.rayleigh(size=means.shape)).astype(np.float32)
