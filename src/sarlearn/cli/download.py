"""The `download` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from sarlearn.cli import printing

download = typer.Typer(no_args_is_help=True, help="Get a public collection.")


@download.command()
def sample(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to fill, or to go on filling.")] = Path("sample"),
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="A mirror to use in place of GitHub.")] = None,
) -> None:
    """Get SAMPLE's synthetic and measured chips, as quarter-power PNGs."""
    from sarlearn.benchmarks.download import download_sample

    fetched, total = download_sample(out, base_url)
    printing.say(f"{out} holds SAMPLE's {total} chips, all checked; {fetched} were downloaded now. Next:")
    printing.say(shlex.join(["sarlearn", "benchmark", "sample-1", "--data", str(out), "--out", "sample-1"]))
