"""Figures that others have published. None of them was measured with sarlearn."""

from collections.abc import Mapping
from typing import NamedTuple


class Figure(NamedTuple):
    """An accuracy, in percent."""

    source: str
    mean: float
    deviation: float | None = None
    least: float | None = None
    most: float | None = None


type Figures = Mapping[tuple[str, str], Figure]
"""By task, and by variant or by the name of another's method."""


def _gradual_paper(table: int, scenario: int, rows: Mapping[str, tuple[float, ...]]) -> dict[tuple[str, str], Figure]:
    source = f"Remote Sensing 15(3), 708, table {table}"
    return {(f"scenario-{scenario}", name): Figure(source, *numbers) for name, numbers in rows.items()}


def _readmes(scenario: int, mmd: float, approx: float) -> dict[tuple[str, str], Figure]:
    task = f"scenario-{scenario}"
    return {
        (task, "SAMPLE_MMD"): Figure("README of TheGreatTreatsby/SAMPLE_MMD", mmd),
        (task, "Approx-SAMPLE"): Figure("README of TheGreatTreatsby/Approx-SAMPLE; best epoch on the test set", approx),
    }


SAMPLE_SCENARIOS: Figures = (
    _gradual_paper(9, 1, {
        "gradual": (96.46, 1.14, 92.04, 99.18),
        "Araujo et al. (2022)": (91.3,),
        "Dong et al. (2021)": (93.66,),
    })
    | {
        ("scenario-1", "Lewis et al. (2019)"): Figure("Remote Sensing 15(3), 708, table 9", 82.05, most=84.8),
        ("scenario-1", "Melzer et al. (2021)"): Figure("Remote Sensing 15(3), 708, table 9", 96.88, None, 96.88, 96.88),
    }
    | _gradual_paper(10, 2, {
        "gradual": (97.36, 0.87, 95.73, 98.70),
        "Lewis et al. (2019)": (24.97,),
        "Scarnati et al. (2019)": (55.62,),
        "Inkawhich et al. (2021)": (95.06, 0.87, 93.32, 96.66),
    })
    | _readmes(1, 98.05, 99.75)
    | _readmes(2, 97.85, 99.20)
    | _readmes(3, 98.65, 99.91)
)  # fmt: skip

SAMPLE_AUGMENTATION: Figures = _gradual_paper(4, 2, {
    "none": (79.32, 1.79, 75.70, 81.82),
    "gaussian": (81.36, 2.09, 76.62, 84.60),
    "speckle": (82.29, 1.89, 79.78, 86.27),
    "translation": (66.53, 2.63, 61.97, 71.61),
})  # fmt: skip

SAMPLE_SIMILARITY: Figures = _gradual_paper(7, 1, {
    "coss": (96.25, 0.78, 94.28, 97.92),
    "nmis": (95.69, 1.30, 92.93, 96.95),
    "ssim": (96.46, 1.14, 92.04, 99.18),
}) | _gradual_paper(8, 2, {
    "coss": (96.59, 2.36, 92.57, 100.0),
    "nmis": (96.87, 2.20, 91.84, 100.0),
    "ssim": (97.36, 0.87, 95.73, 98.70),
})  # fmt: skip

SAMPLE_ABLATION: Figures = (
    _gradual_paper(3, 1, {"basic": (79.83, 1.23, 77.84, 81.78)})
    | _gradual_paper(3, 2, {"basic": (79.32, 1.79, 75.70, 81.82)})
    | _gradual_paper(5, 1, {
        "speckle": (81.57, 2.19, 78.07, 85.80),
        "speckle+alignment": (92.65, 1.11, 91.00, 94.42),
        "speckle+alignment+self-training": (94.94, 1.46, 92.05, 96.73),
    })
    | _gradual_paper(6, 2, {
        "speckle": (82.29, 1.89, 79.78, 85.16),  # Table 4 has another maximum for the same runs.
        "speckle+alignment": (90.09, 1.10, 88.68, 92.58),
        "speckle+alignment+self-training": (95.71, 1.93, 92.76, 98.70),
    })
    | _gradual_paper(7, 1, {"gradual": (96.46, 1.14, 92.04, 99.18)})
    | _gradual_paper(11, 2, {
        "alignment": (82.52, 1.22),
        "self-training": (87.87, 2.37),
        "speckle+self-training": (82.81, 2.85),
        "alignment+self-training": (86.60, 4.06),
        "gradual": (97.36, 0.87),
    })
)  # fmt: skip

SHARES = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_FILTER_PAPER = "Computers, Materials & Continua 73(1), 2022"

MSTAR_OPEN_SET: Figures = {
    ("share-0.9", "threshold-filter"): Figure(f"{_FILTER_PAPER}, section 3.4", 95.46),
    ("share-0.5", "pi-model"): Figure(f"{_FILTER_PAPER}, section 3.4", 75.45),
} | {(f"share-{share}", "supervised-unaugmented"): Figure(f"{_FILTER_PAPER}, section 3.4", 70.39) for share in SHARES}

EPOCH_SECONDS = {"supervised": "about 7", "pi-model": "16.68", "threshold-filter": "24.69"}
EPOCH_SECONDS_SOURCE = f"{_FILTER_PAPER}, section 3.5: 200 steps of WRN-28-2 on an RTX 2080 Ti"
