"""From the part of a protocol that the user picked to a list of runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sarlearn.benchmarks.protocols import PROTOCOLS, Protocol, Variant
from sarlearn.errors import SarlearnError
from sarlearn.methods import choose_method, own_module
from sarlearn.settings import METHOD_SETTINGS, Settings
from sarlearn.training.method import Method


@dataclass(frozen=True)
class Run:
    protocol: str
    task: str
    variant: str
    settings: Settings
    validates: bool
    changes: Mapping[str, Any]
    """The settings in which it departs from the protocol."""
    own: Mapping[str, Any]
    """The user's own method, network or representation, for which `settings` has only a name."""

    def __str__(self) -> str:
        return f"{self.task}, {self.variant}, seed {self.settings.seed}"


def plan_runs(
    name: str,
    *,
    tasks: Sequence[str] = (),
    methods: Sequence[str | type[Method[Any]]] = (),
    variants: Sequence[str] = (),
    seeds: int | None = None,
    first_seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> list[Run]:
    """The runs, seed by seed, so that a sweep cut short has a figure for every row."""
    protocol = _pick(PROTOCOLS, [name], "protocol")[name]
    usual_tasks = [task for task in protocol.tasks if protocol.tasks[task].usual]
    picked_tasks = _pick(protocol.tasks, tasks or usual_tasks, f"task of {name}")
    picked_variants = _pick_variants(protocol, methods, variants, name)
    given = {setting: value for setting, value in (settings or {}).items() if value is not None}
    offered = {variant.method: _setting_names(variant.method) for variant in picked_variants.values()}
    for setting in given.keys() - set().union(*offered.values()):
        choose_method({"method": next(iter(offered)), setting: given[setting]})  # Raises, and says whose it is.
    runs = []
    for seed in range(first_seed, first_seed + (protocol.seeds if seeds is None else seeds)):
        for task_name, task in picked_tasks.items():
            for variant_name, variant in picked_variants.items():
                if not task.stated.keys() <= offered[variant.method]:
                    continue
                laid_down = {"method": variant.method, **variant.settings, **task.stated, "seed": seed}
                choices = laid_down | {key: value for key, value in given.items() if key in offered[variant.method]}
                chosen = choose_method(choices)[1]
                own = {key: value for key, value in choices.items() if isinstance(value, type) or own_module(value)}
                changes = differences(chosen, choose_method(laid_down)[1])
                changes |= {key: type(own_module(value)).__name__ for key, value in own.items() if key != "method"}
                runs.append(Run(name, task_name, variant_name, chosen, variant.validates, changes, own))
    if not runs:
        stated = sorted({setting for task in picked_tasks.values() for setting in task.stated})
        raise SarlearnError(
            f"There is nothing to run: {', '.join(picked_tasks)} needs a method with the setting {', '.join(stated)}. "
            "Pick another task or method."
        )
    return runs


def differences(settings: Settings, reference: Settings) -> dict[str, Any]:
    usual = reference.model_dump()
    return {name: value for name, value in settings.model_dump().items() if value != usual[name]}


def _pick_variants(
    protocol: Protocol, methods: Sequence[str | type[Method[Any]]], names: Sequence[str], name: str
) -> dict[str, Variant]:
    usual = {each: variant for each, variant in protocol.variants.items() if variant.usual}
    picked = _pick(protocol.variants, names, f"variant of {name}")
    for method in methods:
        own = {each: variant for each, variant in usual.items() if variant.method == method}
        picked |= own or {method if isinstance(method, str) else method.__name__: Variant(method)}
    return picked or usual


def _setting_names(method: str | type[Method[Any]]) -> set[str]:
    kind = _pick(METHOD_SETTINGS, [method], "method")[method] if isinstance(method, str) else method.settings_type
    return set(kind.model_fields)


def _pick[Item](items: Mapping[str, Item], names: Iterable[str], kind: str) -> dict[str, Item]:
    try:
        return {name: items[name] for name in names}
    except KeyError as error:
        raise SarlearnError(f"{error} is not a {kind}. Choose from {', '.join(items)}.") from None
