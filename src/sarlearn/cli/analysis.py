"""The commands that examine a run, improve it and ship it."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sarlearn
from sarlearn.cli import printing
from sarlearn.cli.commands import AsJson, ChipsPath, Device, KeepKnown, Run, ShadowSide, Spacing, _view
from sarlearn.cli.reading_options import Reading, with_reading_options
from sarlearn.errors import SarlearnError, listing

if TYPE_CHECKING:
    from sarlearn import Audit

Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]


@with_reading_options
def report(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    test: Annotated[Path | None, typer.Option(metavar="PATH", help="Labelled chips to score the run on.")] = None,
    keep_known: KeepKnown = None,
    shadow: ShadowSide = None,
    spacing: Spacing = None,
    device: Device = "auto",
    *,
    reading: Reading,
) -> None:
    """Write one HTML page that shows how a run went. It works offline."""
    _require_replaceable(out, ".html")
    chips = None if test is None else reading.files(test)
    sarlearn.report(sarlearn.load(run, device=device), out, chips, keep_known=keep_known, **_view(shadow, spacing))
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
    device: Device = "auto",
    *,
    reading: Reading,
) -> None:
    """Tell whether a run reads the vehicle or the ground, from labelled chips."""
    model = sarlearn.load(run, device=device)
    result = sarlearn.audit(model, reading.files(path), sample=sample, seed=seed, **_view(shadow, spacing))
    printing.print_notes(result.notes)
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        _print_audit(result)


def suggest(
    run: Run,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many chips you are willing to label.")],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="A new manifest. A contact sheet goes beside it.")],
    seed: Seed = 0,
) -> None:
    """Pick the pool chips that are most worth labelling next."""
    suggestions = sarlearn.suggest(sarlearn.load(run, device="cpu"), count, seed=seed)
    sheet = suggestions.save(out)
    if len(suggestions) < count:
        printing.print_notes([f"Only {len(suggestions)} chips of the pool are left to ask about."])
    if missing := suggestions.missing():
        text = f"{len(missing)} chips are not where training read them. Put them back, or correct their paths:"
        printing.print_notes([text + listing(missing, 5)])
    printing.say(f"Wrote {len(suggestions)} chips to {out}, and their pictures to {sheet}.")
    printing.say("Fill in the label column: a class, `unknown` for none of them, or nothing if you cannot tell.")
    printing.say(f"Then train again, adding: {shlex.join(['--labeled', str(out)])}")


def export(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    keep_known: KeepKnown = None,
) -> None:
    """Write a run's model as ONNX, with its preparation and unknown scoring."""
    _require_replaceable(out, ".onnx")
    sarlearn.export(sarlearn.load(run, device="cpu"), out, keep_known)
    printing.say(f"Wrote {out}. It takes `chips` and gives `probabilities` and `unknown_score`.")


def _require_replaceable(out: Path, suffix: str) -> None:
    """An earlier result of the same kind may be replaced, and nothing else."""
    if out.is_dir() or (out.exists() and out.suffix.lower() != suffix):
        kind = "a folder" if out.is_dir() else "a file of another kind, and would be lost"
        raise SarlearnError(f"{out} is {kind}. Give --out a file name that ends in {suffix}.")


def _print_audit(result: "Audit") -> None:
    printing.say(f"Accuracy: {result.accuracy:.2%} on {result.chips} chips of known classes.")
    rows = {
        "As they are": result.sample_accuracy,
        "Vehicle and shadow removed": result.background_only_accuracy,
        "On another class's ground": result.swapped_background_accuracy,
        **{f"Shifted by {pixels} pixels": share for pixels, share in result.shifted_accuracy.items()},
        **{f"Noise of {level:g} x the ground's": share for level, share in result.noisy_accuracy.items()},
    }
    printing.print_table([f"{result.sampled_chips} chips", "Accuracy"], ([n, f"{a:.1%}"] for n, a in rows.items()))
    printing.say(
        f"Removal covered {result.removed_share:.0%} of what the model reads, and chance is {result.chance:.1%}. "
        f"On other ground, {result.follows_background:.1%} of the chips took that ground's class."
    )
    if result.reads_background:
        printing.say("This model leans on the ground. Expect it to do worse at another site.")
    else:
        printing.say("There is no clear sign that this model leans on the ground.")
