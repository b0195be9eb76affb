"""The command line. Each command imports PyTorch itself, so that `--help` answers at once."""

import atexit
import gc
import os
import sys

from sarlearn.cli.analysis import audit, explain, export, report
from sarlearn.cli.benchmark import benchmark
from sarlearn.cli.commands import app
from sarlearn.cli.download import download
from sarlearn.cli.labelling import label, suggest
from sarlearn.cli.scenes import cut, detect
from sarlearn.errors import SarlearnError

for command in (cut, detect, label, suggest, report, explain, audit, export, benchmark):
    app.command()(command)
app.add_typer(download, name="download")


def _skip_last_collection() -> None:
    # Triton, which comes with PyTorch's CUDA build, would print each of its uncollected objects as a leak.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    # Importing PyTorch makes many objects that never die. Do not search them for cycles, now or at the end.
    gc.set_threshold(500_000)
    atexit.register(_skip_last_collection)
    # Threads that spin while they wait take the cores from those that they wait for, on a busy machine.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.update(OMP_WAIT_POLICY="passive", GOMP_SPINCOUNT=os.environ.get("GOMP_SPINCOUNT", "1000"))
    try:
        app(prog_name="sarlearn")
    except (SarlearnError, OSError) as error:
        sys.exit(f"Error: {error}")
