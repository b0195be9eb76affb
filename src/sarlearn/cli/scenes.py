"""The commands that take whole scenes."""

from pathlib import Path
from typing import Annotated

import typer

import sarlearn
from sarlearn.cli import printing
from sarlearn.cli.options import (
    Annotations,
    Device,
    MaskPath,
    MinScore,
    Run,
    Scale,
    Scheduler,
    ShadowSide,
    Spacing,
    Workers,
    existing,
)

Scenes = Annotated[
    list[Path], typer.Argument(metavar="SCENES", callback=existing, help="Scene files, or folders of them.")
]
Bands = Annotated[str | None, typer.Option(metavar="LIST", help="Only these bands: numbers from 1, or names.")]


def cut(
    scenes: Scenes,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the chips and their manifest.")],
    annotations: Annotations = None,
    run: Annotated[
        Path | None, typer.Option("--run", metavar="RUN", callback=existing, help="Find the candidates with this run.")
    ] = None,
    size: Annotated[int | None, typer.Option(metavar="N", help="The side of a chip.", show_default="to fit")] = None,
    min_score: MinScore = 0.5,
    mask: MaskPath = None,
    bands: Bands = None,
) -> None:
    """Cut a chip about each annotated target. With no annotations, cut the detector's candidates, as a pool."""
    manifest = sarlearn.cut(scenes, out, annotations, run=run, size=size, min_score=min_score, mask=mask, bands=bands)
    printing.say(f"Their manifest is {manifest}. Give it to `sarlearn {'train' if annotations else 'label'}`.")


def detect(
    run: Run,
    scenes: Scenes,
    out: Annotated[Path, typer.Option(metavar="FILE.csv|FILE.geojson", help="The detections to write.")],
    min_score: MinScore = 0.5,
    mask: MaskPath = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE.png|DIR", help="Also draw them: one scene, or each into a folder.")
    ] = None,
    shadow: ShadowSide = None,
    spacing: Spacing = None,
    scale: Scale = None,
    bands: Bands = None,
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Go on past bad scenes, and list them.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "auto",
) -> None:
    """Find the targets in scenes of any size, and name them. Any run will do."""
    if picture is not None:
        from sarlearn.scenes.pictures import picture_files
        from sarlearn.scenes.reading import find_scenes

        picture_files(find_scenes(scenes), picture)
    found = sarlearn.detect(
        run,
        scenes,
        out,
        min_score=min_score,
        mask=mask,
        skip_bad=skip_bad,
        workers=workers,
        scheduler=scheduler,
        device=device,
        shadow=shadow,  # type: ignore[arg-type]
        spacing=spacing,
        scale=scale,
        bands=bands,
    )
    printing.print_notes(found.notes)
    printing.print_detections(found, out)
    if picture is not None:
        printing.say(f"Drew {len(sarlearn.draw_detections(found, picture, bands))} pictures in {picture}.")
