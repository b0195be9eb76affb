"""Summaries of the rows, beside the published figures."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from sarlearn._runtime.files import atomically
from sarlearn.benchmarks.markup import Table, as_latex, as_markdown
from sarlearn.benchmarks.protocols import PROTOCOLS, Protocol
from sarlearn.benchmarks.published import EPOCH_SECONDS_SOURCE, Figure
from sarlearn.benchmarks.results import Row, describe_settings

DOCUMENTS = {"results.md": as_markdown, "results.tex": as_latex}

type Group = Sequence[Row]
"""Runs that differ only in their seed."""


def in_protocol_order(rows: Iterable[Row]) -> list[Row]:
    def place(name: str, names: Iterable[str]) -> tuple[int, str]:
        return [*names, name].index(name), name

    def key(row: Row) -> tuple[object, ...]:
        protocol = _protocol(row.protocol)
        places = place(row.protocol, PROTOCOLS), place(row.task, protocol.tasks), place(row.variant, protocol.variants)
        return *places, describe_settings(row.changes), row.configuration, row.seed

    return sorted(rows, key=key)


def write_documents(out: Path, rows: Sequence[Row]) -> None:
    tables = list(summarise(rows))
    for name, render in DOCUMENTS.items():
        with atomically(out / name) as draft:
            draft.write_text("\n".join(map(render, tables)), encoding="utf-8")


def summarise(rows: Sequence[Row]) -> Iterator[Table]:
    """The tables of each protocol that has rows."""
    for name, own in groupby(in_protocol_order(rows), lambda row: row.protocol):
        protocol = _protocol(name)
        groups = [list(group) for _, group in groupby(own, lambda row: row.run_folder.parent)]
        tables = [make(protocol, groups) for make in (_accuracies, _grid, _trust, _times, _others)]
        yield from (table._replace(title=f"{name}: {table.title}") for table in tables if table.rows)


def _protocol(name: str) -> Protocol:
    """A folder may hold rows of a protocol that this version does not have."""
    return PROTOCOLS.get(name, Protocol("Accuracy", {}, {}, seeds=0))


def _accuracies(protocol: Protocol, groups: Sequence[Group]) -> Table:
    figures = [protocol.figures.get((group[0].task, group[0].variant)) for group in groups]
    sources = list(dict.fromkeys(figure.source for figure in figures if figure))
    lines = []
    for group, figure in zip(groups, figures, strict=True):
        failures = sum(row.error is not None for row in group)
        validated = any(row.chosen_epoch is not None for row in group)
        lines.append(
            _names(group, groups)
            | {
                "Runs": f"{len(group) - failures}" + (f" ({failures} failed)" if failures else ""),
                "Min": _summary(group, protocol.measure, ".2f", 100, min),
                "Max": _summary(group, protocol.measure, ".2f", 100, max),
                "Mean": _summary(group, protocol.measure, ".2f", 100),
                "Deviation": _deviation(group, protocol.measure),
                "Last checkpoint": _summary(group, "last_accuracy", ".2f", 100) if validated else "",
                "Seconds": _summary(group, "training_seconds", ".1f"),
                "Kind": ", ".join(_distinct(group, "kind")),
                "Published": f"{_mean_and_deviation(figure)} [{sources.index(figure.source) + 1}]" if figure else "",
                "Caveat": _caveat(group),
            }
        )
    rows = [row for group in groups for row in group]
    notes = [
        f"{protocol.measure.replace('_', ' ').capitalize()} in percent, measured over seeds. "
        "Seconds are one run's training, on "
        f"{' and '.join(_distinct(rows, 'device')) or 'no device'}.",
        *(f"[{number}] {source}." for number, source in enumerate(sources, 1)),
        *(f"Not comparable, since the counts differ. {text}" for text in _distinct(rows, "count_differences")),
    ]
    return _table(protocol.title, lines, notes)


def _grid(protocol: Protocol, groups: Sequence[Group]) -> Table:
    blank = dict.fromkeys((group[0].task for group in groups), "")
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for group in groups if protocol.grid else ():
        names = _names(group, groups) | {"Task": "", "Caveat": _caveat(group)}
        line = lines.setdefault(tuple(names.values()), names | blank)
        line[group[0].task] = " ± ".join(filter(None, [_summary(group, "accuracy", ".2f", 100), _deviation(group)]))
    return _table("mean accuracy in percent, by task", list(lines.values()))


def _trust(protocol: Protocol, groups: Sequence[Group]) -> Table:
    lines = [
        _names(group, groups)
        | {
            "Unknown AUROC": _summary(group, "unknown_auroc", ".3f"),
            "Known kept %": _summary(group, "known_kept", ".1f", 100),
            "Unknown rejected %": _summary(group, "unknown_rejected", ".1f", 100),
            "Calibration error": _summary(group, "calibration_error", ".3f"),
            "Confidence %": _summary(group, "mean_confidence", ".1f", 100),
            "Confidently wrong %": _summary(group, "confidently_wrong", ".1f", 100),
            "Estimate %": _summary(group, "estimate", ".1f", 100),
            "Error AUROC": _summary(group, "error_auroc", ".3f"),
            "Rejected": _summary(group, "set_aside", ".0f") if any(row.set_aside for row in group) else "",
            "Of those, out of class %": _summary(group, "set_aside_out_of_class", ".1f", 100),
        }
        for group in groups
        if any(row.error is None for row in group)
    ]
    return _table("unknown chips and confidence, as means", lines)


def _times(protocol: Protocol, groups: Sequence[Group]) -> Table:
    timed: dict[tuple[str, str, str], list[Row]] = {}
    for row in (row for group in groups for row in group if row.device and protocol.epoch_seconds):
        timed.setdefault((row.variant, describe_settings(row.changes), str(row.device)), []).append(row)
    lines = [
        {
            "Variant": variant,
            "Changed settings": changes,
            "Device": device,
            "Steps per epoch": f"{statistics.fmean((row.steps or 0) / (row.epochs or 1) for row in rows):.0f}",
            "Seconds per epoch": _summary(rows, "seconds_per_epoch", ".3f"),
            "Milliseconds per test chip": _summary(rows, "test_seconds_per_chip", ".3f", 1000),
            "Published seconds per epoch": protocol.epoch_seconds.get(variant, ""),
        }
        for (variant, changes, device), rows in timed.items()
    ]
    return _table("time, as means over tasks and seeds", lines, [f"Published times: {EPOCH_SECONDS_SOURCE}."])


def _others(protocol: Protocol, groups: Sequence[Group]) -> Table:
    tasks = {group[0].task for group in groups}
    lines = [
        {
            "Task": task,
            "Method": name,
            "Min": _number(figure.least),
            "Max": _number(figure.most),
            "Mean": _mean_and_deviation(figure),
            "Source": figure.source,
        }
        for (task, name), figure in protocol.figures.items()
        if task in tasks
    ]
    return _table("published accuracy in percent, not measured here", lines)


def _names(group: Group, groups: Sequence[Group]) -> dict[str, str]:
    """The cells that tell this group from the others."""
    first = group[0]
    twins = sum(
        (other.task, other.variant, other.changes) == (first.task, first.variant, first.changes) for other, *_ in groups
    )
    return {
        "Task": first.task,
        "Variant": first.variant,
        "Changed settings": describe_settings(first.changes),
        "Configuration": first.configuration if twins > 1 else "",
    }


def _caveat(group: Group) -> str:
    if any(row.labelled_in_training for row in group):
        return "not comparable: test chips were labelled in training"
    return "" if group[0].comparable else "not comparable"


def _table(title: str, lines: Sequence[Mapping[str, str]], notes: Sequence[str] = ()) -> Table:
    """Columns with nothing in them are left out."""
    header = [name for name in (lines[0] if lines else ()) if any(line[name] for line in lines)]
    return Table(title, header, [[line[name] for name in header] for line in lines], notes)


def _values(rows: Group, column: str) -> list[float]:
    return [value for row in rows if (value := getattr(row, column)) is not None]


def _distinct(rows: Group, column: str) -> list[str]:
    return sorted({value for row in rows if (value := getattr(row, column))})


def _summary(
    rows: Group, column: str, spec: str, scale: int = 1, reduce: Callable[[list[float]], float] = statistics.fmean
) -> str:
    values = _values(rows, column)
    return format(scale * reduce(values), spec) if values else ""


def _deviation(group: Group, column: str = "accuracy") -> str:
    return _summary(group, column, ".2f", 100, statistics.stdev) if len(_values(group, column)) > 1 else ""


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _mean_and_deviation(figure: Figure) -> str:
    return " ± ".join(_number(value) for value in (figure.mean, figure.deviation) if value is not None)
