"""The `benchmark` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import sarlearn
from sarlearn.cli import printing
from sarlearn.cli.options import Config, Device, Scheduler, Workers, existing, with_settings
from sarlearn.cli.reading_options import Reading, with_reading_options
from sarlearn.errors import SarlearnError
from sarlearn.settings import read_config

if TYPE_CHECKING:
    from sarlearn.io.chip_files import ReadOptions

_PROTOCOLS = (
    "One of: few-label, robustness, sample-1, sample-2, sample-3, sample-augmentation, sample-similarity, "
    "sample-ablation, mstar-open-set, mstar-few-label, mstar-depression, simulated-to-measured."
)


def _names(purpose: str) -> Any:
    return typer.Option(metavar="NAME", help=f"{purpose} Can be repeated.")


@with_reading_options
@with_settings
def benchmark(
    name: Annotated[str, typer.Argument(metavar="NAME", help=_PROTOCOLS)],
    *,
    data: Annotated[Path | None, typer.Option(help="The collection's folder, or one that holds them.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder of results. Its finished runs are reused.")],
    task: Annotated[list[str] | None, _names("Run only this task.")] = None,
    labels: Annotated[
        list[str] | None, typer.Option(metavar="N", help="For few-label: labels per class, or all. Can be repeated.")
    ] = None,
    method: Annotated[list[str] | None, _names("Run only this method, which may be any.")] = None,
    variant: Annotated[list[str] | None, _names("Run only this variant: a method with named settings.")] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runs of each variant on each task.", show_default="20 or 5")
    ] = None,
    seed: Annotated[
        int | None, typer.Option("--first-seed", "--seed", min=0, metavar="N", help="The first seed.", show_default="0")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    keep_models: Annotated[bool, typer.Option("--keep-models", help="Keep each run's model.")] = False,
    tables_only: Annotated[
        bool, typer.Option("--tables-only", help="Run nothing: make the tables from the rows at any depth in DIR.")
    ] = False,
    config: Config = None,
    device: Device = "auto",
    reading: Reading,
    **settings: Any,
) -> None:
    """Run a named protocol, and tabulate it beside the published figures."""

    if tables_only:
        return _print_tables(name, out)
    if data is None:
        raise SarlearnError("Give --data: the collection's folder, or one that holds the collections.")
    existing(data)
    stored = {} if config is None else read_config(config)
    if misplaced := sorted(stored.keys() & {"method", "seed"}):
        raise SarlearnError(f"{config} sets {' and '.join(misplaced)}. Use --method and --first-seed for a benchmark.")
    options = reading.files(data).options.items()
    rows = sarlearn.benchmark(
        name,
        data,
        out,
        tasks=task or (),
        methods=method or (),
        variants=variant or (),
        seeds=seeds,
        first_seed=seed or 0,
        workers=workers,
        scheduler=scheduler,
        device=device,
        keep_models=keep_models,
        skip_bad=reading.skip_bad,
        labels=labels or (),
        reading=cast("ReadOptions", {option: value for option, value in options if value and option != "skip_bad"}),
        **stored | {setting: value for setting, value in settings.items() if value is not None},
    )
    _print_tables(name, out)
    if failures := sum(row.error is not None for row in rows):
        raise SarlearnError(
            f"{failures} of {len(rows)} runs failed; the error column of {out / 'results.csv'} gives the causes. "
            "The same command tries those again."
        )


def _print_tables(protocol: str, out: Path) -> None:
    from sarlearn.benchmarks.sweep import tabulate
    from sarlearn.benchmarks.tables import summarise

    for table in summarise(tabulate(out, protocol)):
        printing.say(table.title)
        printing.print_table(table.header, table.rows)
        printing.say("".join(f"{note}\n" for note in table.notes))
    printing.say(f"results.csv, results.md and results.tex are in {out}.")
