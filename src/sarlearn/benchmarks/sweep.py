"""Doing the runs that a folder of results lacks."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import sarlearn
from sarlearn._runtime.cluster import Cluster
from sarlearn._runtime.devices import choose_device
from sarlearn._runtime.progress import Reporter
from sarlearn.benchmarks.datasets import DataFolder, Datasets, short_digest
from sarlearn.benchmarks.planning import Run, differences, plan_runs
from sarlearn.benchmarks.protocols import PROTOCOLS
from sarlearn.benchmarks.results import RESULTS, ROW, Row, read_rows, save_row, write_results
from sarlearn.benchmarks.running import Job, do, failed, make_split
from sarlearn.benchmarks.tables import DOCUMENTS, in_protocol_order, write_documents
from sarlearn.errors import SarlearnError
from sarlearn.io.chip_files import ReadOptions
from sarlearn.io.reading import PathLike
from sarlearn.methods import choose_method
from sarlearn.representations.backbone import require_backbone
from sarlearn.settings import LinearProbeSettings
from sarlearn.training.method import Method

type Executor = Callable[[Sequence[Job]], Iterable[Row]]
"""Does jobs, and gives their rows as they finish."""


def benchmark(
    name: str,
    data: PathLike,
    out: PathLike,
    *,
    tasks: Sequence[str] = (),
    labels: Sequence[int | str] = (),
    reading: ReadOptions | None = None,
    methods: Sequence[str | type[Method[Any]]] = (),
    variants: Sequence[str] = (),
    seeds: int | None = None,
    first_seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    keep_models: bool = False,
    skip_bad: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> list[Row]:
    """Run a named protocol, write its tables into `out`, and return a row for each run.

    The arguments are the command's options. `methods` may hold your own, and `settings` your own `network` or
    `representation`. `reading` holds options of `read_chips`.
    """
    if name != "few-label" and (labels or reading):
        raise SarlearnError(f"{name} has its own chips and labels. --labels and the reading options are for few-label.")
    tasks = [*tasks, *(f"{count}-labels" for count in labels)]
    runs = plan_runs(
        name, tasks=tasks, methods=methods, variants=variants, seeds=seeds, first_seed=first_seed, settings=settings
    )
    if not (methods or variants):
        runs = _without_unreachable_baseline(runs, Reporter(quiet))
    executor = partial(_on_cluster, Cluster(workers, scheduler)) if workers or scheduler else one_by_one
    if not scheduler:  # Another machine's workers may have devices that this one lacks.
        choose_device(device)
    options: dict[str, Any] = {"device": device, "keep_models": keep_models, "skip_bad": skip_bad, "quiet": quiet}
    return sweep(runs, Path(data), Path(out), executor=executor, reading=reading, **options)


def _without_unreachable_baseline(runs: list[Run], reporter: Reporter) -> list[Run]:
    """Nobody asked for it by name, so the other methods should not fail with it."""
    try:
        for name in {run.settings.backbone for run in runs if isinstance(run.settings, LinearProbeSettings)}:
            require_backbone(name)
    except SarlearnError as error:
        reporter.note(f"The linear-probe baseline is left out. {error}")
        return [run for run in runs if not isinstance(run.settings, LinearProbeSettings)]
    return runs


def one_by_one(jobs: Sequence[Job]) -> Iterator[Row]:
    return map(do, jobs)


def _on_cluster(cluster: Cluster, jobs: Sequence[Job]) -> Iterator[Row]:
    for job, result in cluster.map(_do_on, jobs, jobs[0].device):
        yield failed(job, result) if isinstance(result, Exception) else result


def _do_on(job: Job, device: str) -> Row:
    return do(replace(job, device=device))


def sweep(
    runs: Sequence[Run],
    data: Path,
    out: Path,
    *,
    executor: Executor = one_by_one,
    reading: ReadOptions | None = None,
    device: str = "auto",
    keep_models: bool = False,
    skip_bad: bool = False,
    quiet: bool = False,
) -> list[Row]:
    """Do the runs that are not finished in `out`, and return the row of each run."""
    reporter = Reporter(quiet)
    rows = _earlier_rows(out)
    folder = DataFolder(data.resolve(), skip_bad, json.dumps(reading or {}))
    # Every task's data is read first, so that what is missing stops the sweep before any training.
    firsts = {(run.protocol, run.task): run.settings.seed for run in reversed(runs)}
    used = {task: make_split(folder, *task, seed)[1] for task, seed in firsts.items()}
    for difference in dict.fromkeys(text for each in used.values() for text in each.differences.values()):
        reporter.note(f"The counts are not the published ones, so the results are not comparable. {difference}")

    in_workers = executor is not one_by_one
    jobs = [
        Job(run, _blank_row(run, used[run.protocol, run.task]), folder, out.resolve(), device, keep_models,
            quiet or in_workers)
        for run in runs
    ]  # fmt: skip
    finished = {name for name, row in rows.items() if row.error is None}
    waiting = [job for job in jobs if job.row.run_folder not in finished]
    reporter.note(f"{len(waiting)} runs to do; {len(jobs) - len(waiting)} are already finished.")
    out.mkdir(parents=True, exist_ok=True)
    for count, row in enumerate(executor(waiting) if waiting else [], 1):
        save_row(out, row)
        rows[row.run_folder] = row
        _write_all(out, rows.values())
        outcome = (
            f"{getattr(row, PROTOCOLS[row.protocol].measure):.2%}" if row.error is None else f"failed. {row.error}"
        )
        reporter.note(f"Run {count} of {len(waiting)} ({row.task}, {row.variant}, seed {row.seed}): {outcome}")
    return [rows[job.row.run_folder] for job in jobs]


def tabulate(out: Path, protocol: str) -> list[Row]:
    """Write results.csv and the tables from every row under `out`, and return the protocol's rows."""
    rows = _earlier_rows(out).values()
    if not (own := [row for row in rows if row.protocol == protocol]):
        raise SarlearnError(f"{out} has no results of {protocol}. Give a folder that `sarlearn benchmark` wrote.")
    _write_all(out, rows)
    return own


def _write_all(out: Path, rows: Iterable[Row]) -> None:
    ordered = in_protocol_order(rows)
    write_results(out, ordered)
    write_documents(out, ordered)


def _earlier_rows(out: Path) -> dict[Path, Row]:
    if out.exists() and not out.is_dir():
        raise SarlearnError(f"{out} is a file. Give --out a folder.")
    rows = read_rows(out)
    for name in (RESULTS, *DOCUMENTS):
        if not rows and (out / name).exists():
            raise SarlearnError(
                f"{out / name} would be written over, and {out} has no {ROW} to make it from again. "
                "Choose another folder."
            )
    return rows


def _blank_row(run: Run, data: Datasets) -> Row:
    settings = run.settings
    defaults = choose_method({"method": run.own.get("method", settings.method), "seed": settings.seed})[1]
    own_names = [str(run.changes.get(name)) for name in run.own]
    configuration = [sarlearn.__version__, data.fingerprint(), settings.model_dump(exclude={"seed"}), *own_names]
    return Row(
        protocol=run.protocol,
        task=run.task,
        variant=run.variant,
        method=settings.method,
        network=settings.network,
        seed=settings.seed,
        comparable=not data.differences,
        settings=differences(settings, defaults),
        changes=dict(run.changes),
        count_differences=" ".join(data.differences.values()),
        version=sarlearn.__version__,
        data=data.fingerprint(),
        configuration=short_digest(configuration),
    )
