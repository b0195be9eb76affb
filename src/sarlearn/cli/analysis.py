"""The commands that examine a run and ship it."""

from pathlib import Path
from typing import Annotated

import typer

import sarlearn
from sarlearn.cli import printing
from sarlearn.cli.options import (
    AsJson,
    ChipsPath,
    Device,
    KeepKnown,
    Run,
    Scale,
    Seed,
    ShadowSide,
    Spacing,
    existing,
    view,
)
from sarlearn.cli.reading_options import Reading, with_reading_options


@with_reading_options
def report(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    test: Annotated[
        Path | None, typer.Option(metavar="PATH", callback=existing, help="Labelled chips to score the run on.")
    ] = None,
    keep_known: KeepKnown = None,
    shadow: ShadowSide = None,
    spacing: Spacing = None,
    scale: Scale = None,
    device: Device = "auto",
    *,
    reading: Reading,
) -> None:
    """Write one HTML page that shows how a run went. It works offline."""
    chips = None if test is None else reading.files(test)
    sarlearn.report(
        sarlearn.load(run, device=device), out, chips, keep_known=keep_known, **view(shadow, spacing, scale)
    )
    printing.say(f"Wrote the report to {out}.")


@with_reading_options
def audit(
    run: Run,
    path: ChipsPath,
    as_json: AsJson = False,
    sample: Annotated[int, typer.Option(min=2, metavar="N", help="The most chips to alter.")] = 2500,
    seed: Seed = 0,
    shadow: ShadowSide = None,
    spacing: Spacing = None,
    scale: Scale = None,
    device: Device = "auto",
    *,
    reading: Reading,
) -> None:
    """Tell whether a run reads the target or the background, from labelled chips."""
    model = sarlearn.load(run, device=device)
    result = sarlearn.audit(model, reading.files(path), sample=sample, seed=seed, **view(shadow, spacing, scale))
    printing.print_result(result, as_json, printing.print_audit)


@with_reading_options
def explain(
    run: Run,
    path: ChipsPath,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    count: Annotated[int, typer.Option(min=1, metavar="N", help="The most chips to show: the least confident.")] = 100,
    shadow: ShadowSide = None,
    spacing: Spacing = None,
    scale: Scale = None,
    device: Device = "auto",
    *,
    reading: Reading,
) -> None:
    """Show each chip beside the training chips that decided its class, and those of the runner-up."""
    model = sarlearn.load(run, device=device)
    shown = sarlearn.explain(model, reading.files(path), out, count=count, **view(shadow, spacing, scale))
    printing.say(f"Wrote {len(shown)} chips to {out}.")


def export(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    keep_known: KeepKnown = None,
) -> None:
    """Write a run's model as ONNX, with its preparation and unknown scoring."""
    sarlearn.export(sarlearn.load(run, device="cpu"), out, keep_known)
    printing.say(f"Wrote {out}. It takes `chips` and gives `probabilities` and `unknown_score`.")
