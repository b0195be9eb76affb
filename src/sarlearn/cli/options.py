"""Command-line options made from the settings, so that each is declared once."""

import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer

from sarlearn.settings import DEFAULT_METHOD, METHOD_SETTINGS

Command = TypeVar("Command", bound=Callable[..., None])

_METAVARS: dict[object, str] = {int: "N", int | None: "N", float: "X", float | None: "X"}


def with_settings(command: Command) -> Command:
    """Replace the command's `**settings` with an option for each setting. One that is not given is None."""
    own = inspect.signature(command).parameters
    parameters = [parameter for parameter in own.values() if parameter.kind != parameter.VAR_KEYWORD]
    names = dict.fromkeys(name for kind in METHOD_SETTINGS.values() for name in kind.model_fields)
    parameters += [_option(name) for name in names if name not in own]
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
