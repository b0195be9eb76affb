"""The commands: thin callers of the Python API."""

import io
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import sarlearn
from sarlearn.cli import printing
from sarlearn.cli.options import (
    Annotations,
    AsJson,
    ChipsPath,
    Config,
    Device,
    KeepKnown,
    Labeled,
    MaskPath,
    MinScore,
    Run,
    Scale,
    ShadowSide,
    Source,
    Spacing,
    existing,
    view,
    with_settings,
)
from sarlearn.cli.reading_options import ROLES, Reading, with_reading_options
from sarlearn.errors import SarlearnError
from sarlearn.model import run_place
from sarlearn.settings import DEFAULT_METHOD, METHOD_SETTINGS, make_settings, read_config

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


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
    """Recognise targets in SAR chips and scenes when measured labels are scarce."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal can show every class name.


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(help="A new folder to keep the chips and the run in.")] = None,
    device: Device = "auto",
) -> None:
    """Show what adaptation gains, on built-in simulated chips."""
    from sarlearn.demo import run_demo

    printing.print_demo(run_demo(out, device), out)


@app.command()
@with_reading_options
def inspect(
    path: ChipsPath,
    as_json: AsJson = False,
    chip_size: Annotated[int | None, typer.Option(metavar="N", help="The crop that targets should fit.")] = None,
    *,
    reading: Reading,
) -> None:
    """Count chips by class, size, type and angle, and find duplicates."""
    inspection = sarlearn.inspect(reading.files(path), chip_size=chip_size)
    printing.print_result(inspection, as_json, printing.print_inspection)


@app.command()
@with_reading_options
@with_settings
def train(
    *,
    source: Source = None,
    labeled: Labeled = None,
    unlabeled: Annotated[
        list[Path] | None, typer.Option(callback=existing, help="The pool, from the working domain.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new folder for the run.")],
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"One of: {', '.join(METHOD_SETTINGS)}.", show_default=DEFAULT_METHOD),
    ] = None,
    validation: Annotated[
        list[Path] | None, typer.Option(callback=existing, help="Labelled chips that choose the checkpoint.")
    ] = None,
    scenes: Annotated[
        list[Path] | None, typer.Option(callback=existing, help="Learn to detect, from these scenes or folders.")
    ] = None,
    annotations: Annotations = None,
    config: Config = None,
    device: Device = "auto",
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the unfinished run in RUN.")] = False,
    reading: Reading,
    **settings: Any,
) -> None:
    """Train a classifier. Labelled chips lie in one subfolder per class, or are listed in a CSV manifest.

    Chip options can be repeated. A reading option holds for one of them if it names it: --depression source=17.

    With --scenes and --annotations it trains a detector. Scenes that the annotations do not list are the pool.
    """
    paths = zip(ROLES, (source, labeled, unlabeled, validation), strict=True)
    chips: dict[str, Any] = {role: [reading.files(path, role) for path in given or []] for role, given in paths}
    settings = {name: value for name, value in (settings | {"method": method}).items() if value is not None}
    make_settings(({} if config is None else read_config(config)) | settings)
    run_place.require_trainable(out, resume)
    if scenes or annotations:
        if not (scenes and annotations) or chips.pop("validation") or resume:
            raise SarlearnError(
                "A detector needs both --scenes and --annotations, and takes no --validation or --resume."
            )
        settings |= chips | {"bands": reading.for_scenes(bool(any(chips.values()))), "config": config, "device": device}
        return printing.print_detector(sarlearn.train_detector(scenes, annotations, out=out, **settings), out)
    try:
        model = sarlearn.train(**chips, out=out, resume=resume, config=config, device=device, **settings)
    except KeyboardInterrupt:
        printing.print_notes([f"Stopped. To go on with the run in {out}, repeat the command with --resume."])
        raise typer.Exit(128 + signal.SIGINT) from None
    printing.print_run(model, out)


@app.command()
@with_reading_options
def predict(
    run: Run,
    path: ChipsPath,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write, with one row per chip.")],
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column for each class.")] = False,
    features: Annotated[
        Path | None, typer.Option(metavar="FILE.npy", help="Also write each chip's features, in the table's order.")
    ] = None,
    keep_known: KeepKnown = None,
    shadow: ShadowSide = None,
    spacing: Spacing = None,
    scale: Scale = None,
    device: Device = "auto",
    *,
    reading: Reading,
) -> None:
    """Classify chips."""
    from sarlearn.model.predictions import FEATURES, PREDICTIONS, write_features

    if out.suffix.lower() == ".geojson":
        raise SarlearnError("`predict` writes a CSV table of chips. For a map of a scene, use `sarlearn detect`.")
    PREDICTIONS.require_place(out)
    if features is not None:
        FEATURES.require_place(features)
        if features.resolve() in (out.resolve(), path.resolve()):
            raise SarlearnError(f"{features} is also the table or the input. Give --features another name.")
    if out.exists() and path.exists() and out.samefile(path):
        raise SarlearnError(f"{out} is the input, and would be lost. Give --out another name.")
    files, model = reading.files(path), sarlearn.load(run, device=device)
    predictions = model.predict(files, keep_known, **view(shadow, spacing, scale))
    if features is not None:
        write_features(model.features(files, **view(shadow, spacing, scale)), features)
    predictions.to_csv(out, probabilities)
    printing.print_notes(predictions.notes)
    printing.print_predictions(predictions, out)


@app.command()
@with_reading_options
def evaluate(
    run: Run,
    path: ChipsPath,
    as_json: AsJson = False,
    keep_known: KeepKnown = None,
    shadow: ShadowSide = None,
    spacing: Spacing = None,
    scale: Scale = None,
    annotations: Annotations = None,
    min_score: MinScore = 0.5,
    mask: MaskPath = None,
    device: Device = "auto",
    *,
    reading: Reading,
) -> None:
    """Score a run on labelled chips; or, with --annotations, on scenes."""
    if annotations is not None:
        options = view(shadow, spacing, scale) | {"bands": reading.for_scenes(), "skip_bad": reading.skip_bad}
        result = sarlearn.evaluate_detector(
            run, path, annotations, min_score=min_score, mask=mask, device=device, **options
        )
        return printing.print_result(result, as_json, printing.print_scene_evaluation)
    if mask is not None:
        raise SarlearnError("--mask is for scenes. Give their --annotations too.")
    run_place.require_finished(run)
    files, model = reading.files(path), sarlearn.load(run, device=device)
    evaluation = sarlearn.evaluate(model, files, keep_known, **view(shadow, spacing, scale))
    printing.print_result(evaluation, as_json, printing.print_evaluation)
