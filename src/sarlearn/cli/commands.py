"""The commands: thin callers of the Python API."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import sarlearn
from sarlearn.cli import printing
from sarlearn.cli.options import with_settings
from sarlearn.errors import SarlearnError
from sarlearn.settings import DEFAULT_METHOD, METHOD_SETTINGS

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `train` wrote.")]
ChipsPath = Annotated[Path, typer.Argument(metavar="PATH", help="A folder of chips, or one chip.")]
Device = Annotated[str, typer.Option(help="cpu, cuda, or auto for CUDA if there is one.")]
KeepKnown = Annotated[
    float | None,
    typer.Option(help="Share of known chips that `is_unknown` should let through.", show_default="as trained"),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(sarlearn.__version__)
        raise typer.Exit


@app.callback()
def _sarlearn(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Train SAR image-chip classifiers when measured labels are scarce."""


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(help="A new folder to keep the chips and the run in.")] = None,
    device: Device = "auto",
) -> None:
    """Show what adaptation gains, on built-in simulated chips."""
    from sarlearn.demo import run_demo

    printing.print_demo(run_demo(out, device), out)


@app.command()
@with_settings
def train(
    *,
    source: Annotated[list[Path] | None, typer.Option(help="Labelled chips from another domain.")] = None,
    labeled: Annotated[list[Path] | None, typer.Option(help="Labelled chips from the working domain.")] = None,
    unlabeled: Annotated[list[Path] | None, typer.Option(help="The pool, from the working domain.")] = None,
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new folder for the run.")],
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"One of: {', '.join(METHOD_SETTINGS)}.", show_default=DEFAULT_METHOD),
    ] = None,
    validation: Annotated[list[Path] | None, typer.Option(help="Labelled chips that choose the checkpoint.")] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings. Options override it.")] = None,
    device: Device = "auto",
    **settings: Any,
) -> None:
    """Train a classifier. Labelled chips lie in one subfolder a class. Chip options can be repeated."""
    model = sarlearn.train(
        source, labeled, unlabeled, validation=validation, out=out, method=method, config=config, device=device,
        **settings,
    )  # fmt: skip
    printing.print_run(model, out)


@app.command()
def predict(
    run: Run,
    path: ChipsPath,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write, with one row a chip.")],
    keep_known: KeepKnown = None,
    device: Device = "auto",
) -> None:
    """Classify chips."""
    if out.is_dir():
        raise SarlearnError(f"{out} is a folder. Give --out a file name, such as {out / 'predictions.csv'}.")
    predictions = sarlearn.load(run, device=device).predict(path, keep_known)
    predictions.to_csv(out)
    printing.say(f"Wrote {len(predictions)} predictions to {out}; {predictions.is_unknown.sum()} chips look unknown.")


@app.command()
def evaluate(
    run: Run, path: ChipsPath, as_json: AsJson = False, keep_known: KeepKnown = None, device: Device = "auto"
) -> None:
    """Score a run on chips that lie in one subfolder a class."""
    evaluation = sarlearn.evaluate(sarlearn.load(run, device=device), path, keep_known)
    if as_json:
        print(json.dumps(evaluation.to_dict()))
    else:
        printing.print_evaluation(evaluation)
