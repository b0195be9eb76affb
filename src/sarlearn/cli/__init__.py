"""The command line. Each command imports PyTorch itself, so that `--help` answers at once."""

import sys

from sarlearn.cli.analysis import audit, export, report, suggest
from sarlearn.cli.benchmark import benchmark
from sarlearn.cli.commands import app
from sarlearn.cli.download import download
from sarlearn.cli.process import tune_process
from sarlearn.errors import SarlearnError

for command in (report, audit, suggest, export, benchmark):
    app.command()(command)
app.add_typer(download, name="download")


def main() -> None:
    tune_process()
    try:
        app(prog_name="sarlearn")
    except (SarlearnError, OSError) as error:
        sys.exit(f"Error: {error}")
