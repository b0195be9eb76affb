"""The commands that get labels."""

import os
import shlex
import sys
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import sarlearn
from sarlearn.cli import printing
from sarlearn.cli.options import Config, Device, Labeled, Seed, Source, existing
from sarlearn.cli.reading_options import Reading, with_reading_options
from sarlearn.errors import SarlearnError, listing
from sarlearn.model.run_place import is_run
from sarlearn.settings import read_config


@with_reading_options
def label(
    path: Annotated[
        Path,
        typer.Argument(metavar="PATH", callback=existing, help="The pool: a folder of chips, a file or a manifest."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="Keeps the answers. If it exists, you go on from it.")],
    labeled: Labeled = None,
    source: Source = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    config: Config = None,
    device: Device = "auto",
    *,
    reading: Reading,
) -> None:
    """Label a pool in the browser, with as few answers as can be, and train a model. It needs no labels to start."""
    printing.print_notes(["Comparing the chips..."])
    settings = {} if config is None else read_config(config)
    labeller = _labeller(path, out, labeled, source, reading, **settings, device=device)
    with closing(sarlearn.LabellingPage(labeller, port)) as page, suppress(KeyboardInterrupt):
        printing.say(f"The page is at {page.url}")
        printing.say(f"Each answer is saved in {out}. Press Ctrl-C to stop.")
        # With no screen, a text browser would take over the terminal.
        if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()):
            webbrowser.open(page.url)
        page.wait()


@with_reading_options
def suggest(
    path: Annotated[
        Path, typer.Argument(metavar="RUN|PATH", callback=existing, help="A run that had a pool, or the pool itself.")
    ],
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many chips you are willing to label.")],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="A new manifest. A contact sheet goes beside it.")],
    labeled: Labeled = None,
    source: Source = None,
    seed: Seed = 0,
    *,
    reading: Reading,
) -> None:
    """Pick the pool chips that are most worth labelling next. A pool needs no run and no labels."""
    if is_run(path) and (labeled or source or any(reading.typed.values())):
        raise SarlearnError(f"{path} is a run, which has its own chips. To give others, put the pool in its place.")
    given = (
        sarlearn.load(path, device="cpu")
        if is_run(path)
        else _labeller(path, None, labeled, source, reading, seed=seed)
    )
    suggestions = sarlearn.suggest(given, count, seed=seed)
    sheet = suggestions.save(out)
    if len(suggestions) < count:
        printing.print_notes([f"Only {len(suggestions)} chips of the pool are left to ask about."])
    if missing := suggestions.missing():
        text = f"{len(missing)} chips are not where training read them. Put them back, or correct their paths:"
        printing.print_notes([text + listing(missing, 5)])
    if sheet.suffix == ".svg":
        printing.print_notes([f"No font here has every letter of the class names. Open {sheet} in a browser."])
    printing.say(f"Wrote {len(suggestions)} chips to {out}, and their pictures to {sheet}.")
    printing.say("Fill in the label column: a class, `unknown` for none of them, or nothing if you cannot tell.")
    printing.say(f"Then train, adding: {shlex.join(['--labeled', str(out)])}")


def _labeller(
    pool: Path,
    out: Path | None,
    labeled: list[Path] | None,
    source: list[Path] | None,
    reading: Reading,
    **settings: Any,
) -> sarlearn.Labeller:
    given = {"labeled": labeled, "source": source}
    chips: dict[str, Any] = {role: [reading.files(path, role) for path in paths or []] for role, paths in given.items()}
    return sarlearn.Labeller(reading.files(pool, "unlabeled"), out, **(settings | chips))
