"""The options that several commands take. Those for settings are made from the settings themselves."""

import inspect
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from sarlearn.errors import SarlearnError, require_path
from sarlearn.model.run_place import require_finished
from sarlearn.settings import DEFAULT_METHOD, METHOD_SETTINGS, Shadow

_METAVARS: dict[object, str] = {int: "N", int | None: "N", float: "X", float | None: "X"}


def with_settings[Command: Callable[..., None]](command: Command) -> Command:
    """Replace the command's `**settings` with an option for each setting. One that is not given is None."""
    own = inspect.signature(command).parameters
    parameters = [parameter for parameter in own.values() if parameter.kind != parameter.VAR_KEYWORD]
    names = dict.fromkeys(name for kind in METHOD_SETTINGS.values() for name in kind.model_fields)
    parameters += [_option(name) for name in names if name not in own and name != "parameters"]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _option(name: str) -> inspect.Parameter:
    fields = {method: kind.model_fields[name] for method, kind in METHOD_SETTINGS.items() if name in kind.model_fields}
    field = fields.get(DEFAULT_METHOD) or next(iter(fields.values()))
    defaults = {str(each.default) for each in fields.values()}
    choices = ", ".join(choice for choice in _choices(field.annotation) if choice != "custom")
    is_flag = field.annotation is bool
    option = typer.Option(
        help=f"{field.description} One of: {choices}." if choices else field.description,
        metavar=None if is_flag else _METAVARS.get(field.annotation, "NAME"),
        show_default=defaults.pop().lower() if len(defaults) == 1 else "by method",
        rich_help_panel="Settings" + ("" if len(fields) == len(METHOD_SETTINGS) else f" of {', '.join(fields)}"),
    )
    # Values pass as text: the settings check them, with one message for every way of giving them.
    annotation = Annotated[bool | None, option] if is_flag else Annotated[str | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _choices(annotation: Any) -> Iterator[str]:
    for argument in get_args(annotation):
        yield from [argument] if get_origin(annotation) is Literal else _choices(argument)


# Each check is here, or is called from here, so that a mistake is reported before PyTorch is imported.


def existing[Given: Path | list[Path] | None](given: Given) -> Given:
    for path in [given] if isinstance(given, Path) else given if isinstance(given, list) else []:
        require_path(path)
    return given


def _finished(context: typer.Context, run: Path) -> Path:
    require_finished(run, of_chips=context.info_name not in ("detect", "evaluate"))
    return run


def _checked(is_valid: Callable[[Any], object], wanted: str) -> Callable[[typer.CallbackParam, Any], Any]:
    def check(option: typer.CallbackParam, value: Any) -> Any:
        if value is not None and not is_valid(value):
            raise SarlearnError(f"{option.opts[0]} cannot be {value!r}. {wanted}.")
        return value

    return check


_POSITIVE = _checked(lambda value: 0 < value < math.inf, "Give a number above 0")
_SHARE = _checked(lambda value: 0 < value <= 1, "Give a share above 0 and up to 1, such as 0.95")
_DEVICE = _checked(
    re.compile(r"auto|cpu|cuda(:\d+)?").fullmatch, "Choose from auto, cpu, cuda, or a GPU such as cuda:1"
)
_SIDE = _checked(get_args(Shadow).__contains__, "Choose from up, right, down, left")

Run = Annotated[Path, typer.Argument(metavar="RUN", callback=_finished, help="A folder that `train` wrote.")]
ChipsPath = Annotated[
    Path, typer.Argument(metavar="PATH", callback=existing, help="A folder of chips, a chip file, or a CSV manifest.")
]
Source = Annotated[list[Path] | None, typer.Option(callback=existing, help="Labelled chips from another domain.")]
Labeled = Annotated[list[Path] | None, typer.Option(callback=existing, help="Labelled chips from the working domain.")]
Annotations = Annotated[
    Path | None, typer.Option(callback=existing, help="The scenes' targets, as COCO, VOC, YOLO, GeoJSON or CSV.")
]
MaskPath = Annotated[
    Path | None, typer.Option(metavar="FILE.geojson", callback=existing, help="Polygons to leave out, such as land.")
]
MinScore = Annotated[float, typer.Option(min=0, max=1, metavar="X", help="The least score of a detection.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Run on N local Dask workers.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]
Device = Annotated[str, typer.Option(callback=_DEVICE, help="cpu, cuda, or auto for CUDA if there is one.")]
KeepKnown = Annotated[
    float | None,
    typer.Option(
        callback=_SHARE, help="Share of known chips that `is_unknown` should let through.", show_default="as trained"
    ),
]
ShadowSide = Annotated[
    str | None,
    typer.Option(
        metavar="SIDE", callback=_SIDE, help="Where shadows point: up, right, down or left.", show_default="as trained"
    ),
]
Spacing = Annotated[
    float | None,
    typer.Option(
        metavar="X",
        callback=_POSITIVE,
        help="Metres per pixel in these chips, if their files do not say.",
        show_default="as trained",
    ),
]
Scale = Annotated[
    float | None,
    typer.Option(
        metavar="X",
        callback=_POSITIVE,
        help="How many times larger targets are here, in pixels, than in training.",
        show_default="1",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Config = Annotated[Path | None, typer.Option(help="A TOML file of settings. Options override it.")]


def view(shadow: str | None, spacing: float | None, scale: float | None) -> dict[str, Any]:
    """The `View` of a command, which always looks its chips over."""
    return {"shadow": shadow, "spacing": spacing, "scale": scale, "check": True}
