"""The options that say which chips to read and how. Every command that reads chips has the same ones."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sarlearn.errors import SarlearnError

if TYPE_CHECKING:
    from sarlearn.io.chip_files import ChipFiles

ROLES = ("source", "labeled", "unlabeled", "validation")


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading chips")


_REPEATABLE = {
    "depression": _option("--depression", "DEGREES", "Only these depression angles: 17, or 15,17, or 14-16."),
    "serial": _option("--serial", "SERIALS", "Only these serial numbers: 9563, or BMP2:9563 for that class alone."),
    "classes": _option("--class", "NAMES", "Only these classes: BMP2,T72."),
    "domain": _option("--domain", "NAME", "Only this domain: real or synth."),
    "class_level": _option("--class-level", "N", "The folder that names the class: 1 is the top, -1 holds the chips."),
    "variable": _option("--variable", "NAME", "The array to read from .mat, .npz and HDF5 files."),
    "axes": _option(
        "--axes", "ORDER", "An array's axes, if its shape leaves them open: CHW, NHW, HWN. N counts chips."
    ),
    "bands": _option("--bands", "LIST", "Only these bands: numbers from 1, or names such as VV."),
    "rename": _option("--rename", "OLD=NEW", "Give a class another name. Can be repeated."),
}
_SKIP_BAD = typer.Option("--skip-bad", help="Go on past bad files, and record them.", rich_help_panel="Reading chips")


class Reading:
    """The options as they were typed. In `train`, a value that starts with `ROLE=` holds for that role alone."""

    def __init__(self, typed: dict[str, list[str]], skip_bad: bool) -> None:
        self.typed = typed
        self.skip_bad = skip_bad

    def files(self, path: Path, role: str | None = None) -> ChipFiles:
        from sarlearn.io.chip_files import ChipFiles

        values = {name: self._values(name, role) for name in self.typed}
        return ChipFiles(
            path,
            depression=values["depression"],
            serial=values["serial"],
            classes=values["classes"],
            domain=values["domain"],
            rename=dict(map(_old_and_new, values["rename"])),
            class_level=_level(values["class_level"][-1]) if values["class_level"] else None,
            variable=values["variable"][-1] if values["variable"] else None,
            axes=values["axes"][-1] if values["axes"] else None,
            bands=values["bands"] or None,
            skip_bad=self.skip_bad,
        )

    def for_scenes(self, with_chips: bool = False) -> list[str] | None:
        """The bands, which are the one option that scenes take."""
        if not with_chips and any(values for name, values in self.typed.items() if name != "bands"):
            raise SarlearnError("Of the options for reading chips, scenes take only --bands. Drop the others.")
        return [text for text in self.typed["bands"] if "=" not in text] or None

    def _values(self, name: str, role: str | None) -> list[str]:
        """A role's own values replace the general ones, but renamings add up."""
        general, own = [], []
        for text in self.typed[name]:
            if text.count("=") <= (name == "rename"):
                general.append(text)
                continue
            prefix, _, value = text.partition("=")
            if role is None or prefix not in ROLES:
                known = f"The roles are {', '.join(ROLES)}." if role else "Only `train` takes ROLE= before a value."
                raise SarlearnError(f"There is no role {prefix!r}, in {text!r}. {known}")
            if prefix == role:
                own.append(value)
        return general + own if name == "rename" else own or general


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `reading` parameter with the options, which it then gets as a `Reading`."""

    @wraps(command)
    def call(*, skip_bad: bool, **arguments: Any) -> None:
        typed = {name: arguments.pop(name) or [] for name in _REPEATABLE}
        command(**arguments, reading=Reading(typed, skip_bad))

    def keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

    parameters = [each for each in inspect.signature(command).parameters.values() if each.name != "reading"]
    parameters += [keyword(name, Annotated[list[str] | None, option], None) for name, option in _REPEATABLE.items()]
    parameters.append(keyword("skip_bad", Annotated[bool, _SKIP_BAD], False))
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    return call


def _old_and_new(text: str) -> tuple[str, str]:
    old, _, new = (part.strip() for part in text.partition("="))
    if not (old and new):
        raise SarlearnError(f"--rename takes OLD=NEW, such as tank=T72. It cannot be {text!r}.")
    return old, new


def _level(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise SarlearnError(f"--class-level takes a whole number, such as 1 or -1. It cannot be {text!r}.") from None
