"""Generated trees with the real collections' names and counts. The chips are tiny and mostly noise."""

import csv

import numpy as np
import PIL.Image
import pytest

# Typed in again from the papers, so that a slip in the catalogue shows.
SAMPLE = {
    "2s1": (116, 58), "bmp2": (55, 52), "btr70": (43, 49), "m1": (78, 51), "m2": (75, 53),
    "m35": (76, 53), "m548": (75, 53), "m60": (116, 60), "t72": (56, 52), "zsu23": (116, 58),
}  # fmt: skip
MSTAR = {
    "2S1": (299, 274), "BMP2": (233, 195), "BRDM_2": (298, 274), "BTR_60": (256, 195), "BTR70": (233, 196),
    "D7": (299, 274), "T62": (299, 273), "T72": (232, 196), "ZIL131": (299, 274), "ZSU_23_4": (299, 274),
}  # fmt: skip


@pytest.fixture(scope="session")
def write_chips():
    """Writes chips that all differ."""
    random = np.random.default_rng(0)

    def write(folder, names):
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            PIL.Image.fromarray(random.integers(1, 256, (16, 16), dtype=np.uint8)).save(folder / name)

    return write


@pytest.fixture(scope="session")
def data(tmp_path_factory, write_chips):
    """sample/, mstar/, the masks and simulated/, with the published counts. Tests must not change them."""
    root = tmp_path_factory.mktemp("data")
    for name, (low, high) in SAMPLE.items():
        angles = [14 + index % 3 for index in range(low)] + [17] * high
        for domain in ("real", "synth"):
            files = [
                f"{name}_{domain}_A_elevDeg_{angle:03}_azCenter_{10 + index % 70:03}_{index // 70:02}_serial_b01.png"
                for index, angle in enumerate(angles)
            ]
            write_chips(root / "sample/png_images/qpm" / domain / name, files)
    masks = {}
    for name, counts in MSTAR.items():
        for angle, count in zip((17, 15), counts, strict=True):
            stems = [f"HB{angle}{index:03}" for index in range(count)]
            write_chips(root / f"mstar/{angle}_DEG" / name, [f"{stem}.png" for stem in stems])
            masks |= dict.fromkeys((f"{name}/{stem}" for stem in stems), np.pad(np.ones((2, 2), np.uint8), 7))
    np.savez(root / "mstar-masks.npz", **masks)
    kinds = {"center": (20, 20, 20, 20, 20), "random": (19, 18, 20, 20, 19), "complex": (20, 19, 19, 19, 19)}
    for kind, counts in kinds.items():
        for name, count in zip(("m1", "m2", "m35", "m548", "m60"), counts, strict=True):
            write_chips(root / "simulated" / kind / name, [f"{index}.png" for index in range(count)])
    return root


@pytest.fixture
def small(tmp_path, write_chips):
    """The chips of mstar-depression, far too few, for a test to change."""
    root = tmp_path / "small"
    for angle in (17, 30):
        for name in ("2S1", "BRDM_2", "T72", "ZSU_23_4"):
            write_chips(root / f"{angle}_DEG" / name, [f"{index}.png" for index in range(4)])
    return root


@pytest.fixture
def benchmark(cli, tmp_path):
    """Runs a protocol for a few steps, into `tmp_path / "out"`."""

    def call(name, data, *options, seeds=1, steps=2, out=tmp_path / "out"):
        budget = ["--network", "compact", "--chip-size", 32, "--batch-size", 4, "--device", "cpu", "--steps", steps]
        return cli("benchmark", name, "--data", data, "--out", out, "--seeds", seeds, *budget, *options)

    return call


@pytest.fixture
def results(tmp_path):
    def read(path=tmp_path / "out/results.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return read
