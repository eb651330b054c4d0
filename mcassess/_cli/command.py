"""Turn a function into a command: expand its groups of options, and report its mistakes by their flags."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from . import session
from .output import Output, Report
from .rewording import Rewording

app = typer.Typer(
    help="How well will a regression model predict, and which one should you choose?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_INPUTS = ("file", "test", "predict")  # the parameters that name a file to read


def command(function: Callable[..., Report]) -> Callable[..., None]:
    """A parameter whose type is a dataclass stands for its fields. Each command has `Output`'s too."""
    own = inspect.signature(function).parameters
    groups = {name: one.annotation for name, one in own.items() if dataclasses.is_dataclass(one.annotation)}
    parameters = []
    for name, parameter in own.items():
        parameters.extend(_parameters_of(groups[name]) if name in groups else [parameter])
    parameters.extend(_parameters_of(Output))
    has_spec = not groups  # in place of the data options
    reworded = Rewording(flags=() if has_spec else tuple(parameter.name for parameter in parameters))

    @functools.wraps(function)
    def run(**values: Any) -> None:
        with session.reporting(reworded, resumable=has_spec):
            inputs: list[Path] = [values[name] for name in _INPUTS if values.get(name) is not None]
            output = _taken(Output, values)
            output.require_safe(inputs, None if has_spec else values.get("out"))
            report = function(**{name: _taken(kind, values) for name, kind in groups.items()}, **values)
            output.show(report, reworded)

    keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return app.command(short_help=function.__doc__)(run)


def _parameters_of(group: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(group).parameters.values())


def _taken(group: Any, values: dict[str, Any]) -> Any:
    """Its fields leave the values."""
    return group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
