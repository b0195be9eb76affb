"""The named protocols: tasks by variants, as data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sarlearn.benchmarks import published, tasks
from sarlearn.benchmarks.published import Figures
from sarlearn.benchmarks.robustness import CASES
from sarlearn.benchmarks.tasks import TaskMaker
from sarlearn.settings import BUILT_IN_REPRESENTATIONS, SemiSupervisedSettings, Settings
from sarlearn.training.method import Method


@dataclass(frozen=True)
class ProtocolTask:
    split: TaskMaker
    stated: Mapping[str, Any] = field(default_factory=dict)
    """Settings that tell a method something about the data. A method that lacks them skips the task."""
    usual: bool = True
    """Whether it runs when no task is named."""


@dataclass(frozen=True)
class Variant:
    method: str | type[Method[Any]]
    settings: Mapping[str, Any] = field(default_factory=dict)
    validates: bool = False
    """Whether the task's validation chips choose its checkpoint. Otherwise it never sees them."""
    usual: bool = True
    """Whether it runs when no variant is named."""


@dataclass(frozen=True)
class Protocol:
    title: str
    tasks: Mapping[str, ProtocolTask]
    variants: Mapping[str, Variant]
    seeds: int
    figures: Figures = field(default_factory=dict)
    measure: str = "accuracy"
    """The column that its tables show."""
    grid: bool = False
    """Whether it has a table of variants by tasks too."""
    epoch_seconds: Mapping[str, str] = field(default_factory=dict)
    """Published times, by variant. With any, the protocol has a timing table."""


def _plain(*methods: str) -> dict[str, Variant]:
    return {method: Variant(method) for method in methods}


def _gradual(*stages: str, usual: bool = True) -> Variant:
    """`gradual` without denoising, and with only these of its other stages."""
    settings = {
        "augmentation": next((name for name in ("gaussian", "speckle", "translation") if name in stages), "none"),
        "alignment": "alignment" in stages,
        "self_training": "self-training" in stages,
        "denoising": False,
    }
    return Variant("gradual", settings, usual=usual)


_SCENARIOS = {
    "scenario-1": ProtocolTask(partial(tasks.sample, source="14-17", pool="14-17", test="14-17")),
    "scenario-2": ProtocolTask(partial(tasks.sample, source="14-16", pool="17", test="17")),
    "scenario-3": ProtocolTask(partial(tasks.sample, source="14-17", pool="14-16", test="17")),
}
_PAPER_SCENARIOS = {name: _SCENARIOS[name] for name in ("scenario-1", "scenario-2")}
_SCENARIO_TITLES = {
    1: "SAMPLE, all synthetic chips to all measured chips",
    2: "SAMPLE, synthetic chips at 14 to 16 degrees to measured chips at 17",
    3: "SAMPLE, all synthetic chips and a measured pool at 14 to 16 degrees, to measured chips at 17",
}
_ABLATIONS = (
    "basic",
    "speckle",
    "alignment",
    "self-training",
    "speckle+alignment",
    "speckle+self-training",
    "alignment+self-training",
    "speckle+alignment+self-training",
)

_ADAPTATION_VARIANTS = _plain("graph", "supervised") | {
    "source-only": _gradual("speckle", usual=False),
    "plus-alignment": _gradual("speckle", "alignment", usual=False),
    "plus-self-training": _gradual("speckle", "alignment", "self-training", usual=False),
    "plus-denoising": Variant("gradual", usual=False),
}

_SOURCES = ("center", "random", "complex")
_SIMULATED_TASKS = {
    **{kind: ProtocolTask(partial(tasks.simulated_to_measured, kind=kind)) for kind in _SOURCES},
    "uneven": ProtocolTask(tasks.uneven_pool),
    "missing-class": ProtocolTask(tasks.unsimulated_class),
    "unseen-azimuths": ProtocolTask(tasks.unseen_azimuths),
    **{scale: ProtocolTask(partial(tasks.resaved_measured, scale=scale)) for scale in ("linear", "decibel")},
    "even-shares": ProtocolTask(tasks.simulated_to_measured, stated={"class_shares": "even"}),
    **{
        f"{kind}-one-label": ProtocolTask(partial(tasks.simulated_to_measured, kind=kind, labels=1))
        for kind in _SOURCES
    },
    "scattered": ProtocolTask(tasks.scattered_measured),
    "pool-of-3": ProtocolTask(partial(tasks.scattered_measured, count=3), usual=False),
    "half-size": ProtocolTask(tasks.half_size_measured, usual=False),
}

_DEPRESSION_TASKS = {
    "17-to-30": ProtocolTask(tasks.depression),
    "17-to-30-no-pool": ProtocolTask(partial(tasks.depression, pool=False), usual=False),
    "17-to-shortened": ProtocolTask(partial(tasks.depression, shortened=True), usual=False),
    "17-to-shortened-no-pool": ProtocolTask(partial(tasks.depression, pool=False, shortened=True), usual=False),
}

_OPEN_SET_TASKS = {
    **{f"share-{share}": ProtocolTask(partial(tasks.open_set, share=share)) for share in published.SHARES},
    "swapped-0.9": ProtocolTask(partial(tasks.open_set, share=0.9, other_background=True), usual=False),
    **{f"all-classes-{s}": ProtocolTask(partial(tasks.open_set_all_classes, share=s), usual=False) for s in (0.5, 1.0)},
}
_FILTER_PAPER_SETTINGS = SemiSupervisedSettings().model_dump(include=set(Settings.model_fields) - {"method", "seed"})
_FILTER_PAPER_METHODS = ("pi-model", "mean-teacher", "mixmatch", "sca", "threshold-filter")
_OPEN_SET_VARIANTS = {
    "supervised-unaugmented": Variant("supervised", _FILTER_PAPER_SETTINGS | {"augmentation": "none"}, validates=True),
    "supervised": Variant("supervised", _FILTER_PAPER_SETTINGS, validates=True),
    **{method: Variant(method, validates=True) for method in _FILTER_PAPER_METHODS},
    "preselect-only": Variant("threshold-filter", {"gate": False}, validates=True, usual=False),
    "gate-only": Variant("threshold-filter", {"preselect": False}, validates=True, usual=False),
    "graph": Variant("graph"),
}

_FEW_LABEL_TASKS = {
    **{f"{labels}-labels": ProtocolTask(partial(tasks.few_labels, labels=labels)) for labels in (5, 10, 20)},
    "10-labels-no-pool": ProtocolTask(partial(tasks.few_labels, labels=10, pool=0)),
    "10-labels-scattered": ProtocolTask(partial(tasks.few_labels, labels=10, pool=100)),
    "3-labels-scattered": ProtocolTask(partial(tasks.few_labels, labels=3, pool=300), usual=False),
}


class _LabelCounts(dict[str, ProtocolTask]):
    """`N-labels` and `N-labels-no-pool`, for any N and for `all`."""

    def __missing__(self, name: str) -> ProtocolTask:
        if not (match := re.fullmatch(r"([1-9]\d*|all)-labels(-no-pool)?", name)):
            raise KeyError(name)
        labels = None if match[1] == "all" else int(match[1])
        return ProtocolTask(partial(tasks.own_few_labels, labels=labels, pool=not match[2]), usual=name == "10-labels")


_OWN_TASKS = _LabelCounts()
_OWN_TASKS |= {
    name: _OWN_TASKS[name] for count in (1, 3, 10, 30, "all") for name in (f"{count}-labels", f"{count}-labels-no-pool")
}
_OWN_VARIANTS = _plain("graph", "supervised", "linear-probe") | {
    f"{name}-only": Variant("graph", {"representation": name}, usual=False) for name in BUILT_IN_REPRESENTATIONS
}

_ROBUSTNESS_TASKS = {
    **{case: ProtocolTask(partial(tasks.messy, case=case)) for case in CASES},
    "later-ships": ProtocolTask(partial(tasks.other_collection, folder="ships"), usual=False),
    "later-land": ProtocolTask(partial(tasks.other_collection, folder="land/test"), usual=False),
    "ships-then-land": ProtocolTask(partial(tasks.ships_then_others, folder="land/test"), usual=False),
    "ships-then-vehicles": ProtocolTask(partial(tasks.ships_then_others, folder="mstar/15_DEG"), usual=False),
    "source-alone": ProtocolTask(tasks.source_alone),
    **{f"{n}-labels": ProtocolTask(partial(tasks.messy, case="clean", labels=n), usual=False) for n in (1, 3, 10, 30)},
}

PROTOCOLS = {
    "few-label": Protocol(
        "Your collection, with a few labels", _OWN_TASKS, _OWN_VARIANTS, 10, measure="balanced_accuracy"
    ),
    "robustness": Protocol(
        "MSTAR, five labels in each of six classes, with messy pools and changed test chips",
        _ROBUSTNESS_TASKS,
        _plain("graph") | {"validated": Variant("graph", validates=True, usual=False)},
        seeds=5,
    ),
    **{
        f"sample-{number}": Protocol(
            title,
            {f"scenario-{number}": _SCENARIOS[f"scenario-{number}"]},
            _plain("graph", "gradual"),
            seeds=20,
            figures=published.SAMPLE_SCENARIOS,
        )
        for number, title in _SCENARIO_TITLES.items()
    },
    "sample-augmentation": Protocol(
        "SAMPLE, the basic network with each augmentation",
        {"scenario-2": _SCENARIOS["scenario-2"]},
        {name: _gradual(name) for name in ("none", "gaussian", "speckle", "translation")},
        seeds=20,
        figures=published.SAMPLE_AUGMENTATION,
    ),
    "sample-similarity": Protocol(
        "SAMPLE, denoising with each image similarity",
        _PAPER_SCENARIOS,
        {name: Variant("gradual", {"similarity": name}) for name in ("coss", "nmis", "ssim")},
        seeds=20,
        figures=published.SAMPLE_SIMILARITY,
    ),
    "sample-ablation": Protocol(
        "SAMPLE, the stages of gradual adaptation",
        _PAPER_SCENARIOS,
        {name: _gradual(*name.split("+")) for name in _ABLATIONS} | _plain("gradual"),
        seeds=20,
        figures=published.SAMPLE_ABLATION,
    ),
    "mstar-open-set": Protocol(
        "MSTAR, ten labels in each of six classes, and a pool that holds other classes",
        _OPEN_SET_TASKS,
        _OPEN_SET_VARIANTS,
        seeds=5,
        figures=published.MSTAR_OPEN_SET,
        grid=True,
        epoch_seconds=published.EPOCH_SECONDS,
    ),
    "mstar-few-label": Protocol(
        "MSTAR, a few labels in each of ten classes", _FEW_LABEL_TASKS, _plain("graph", "supervised"), seeds=5
    ),
    "mstar-depression": Protocol(
        "MSTAR, four classes from 17 degrees of depression to 30",
        _DEPRESSION_TASKS,
        _ADAPTATION_VARIANTS,
        seeds=5,
    ),
    "simulated-to-measured": Protocol(
        "Approx-SAMPLE's simulations to measured chips of five classes (not the SAMPLE benchmark)",
        _SIMULATED_TASKS,
        _ADAPTATION_VARIANTS,
        seeds=5,
    ),
}
