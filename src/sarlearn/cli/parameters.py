"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `train` wrote.")]
ChipsPath = Annotated[Path, typer.Argument(metavar="PATH", help="A folder of chips, a chip file, or a CSV manifest.")]
Device = Annotated[str, typer.Option(help="cpu, cuda, or auto for CUDA if there is one.")]
KeepKnown = Annotated[
    float | None,
    typer.Option(help="Share of known chips that `is_unknown` should let through.", show_default="as trained"),
]
ShadowSide = Annotated[
    str | None,
    typer.Option(metavar="SIDE", help="Where shadows point: up, right, down or left.", show_default="as trained"),
]
Spacing = Annotated[
    float | None,
    typer.Option(
        metavar="X", help="Metres a pixel in these chips, if their files do not say.", show_default="as trained"
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Config = Annotated[Path | None, typer.Option(help="A TOML file of settings. Options override it.")]


def view(shadow: str | None, spacing: float | None) -> dict[str, Any]:
    """The `View` of a command, which always looks its chips over."""
    return {"shadow": shadow, "spacing": spacing, "check": True}
