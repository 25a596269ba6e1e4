"""Options that several commands have."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from ..options import one_of, spelled


def _decimal_mark(mark: str | None) -> str | None:
    return None if mark is None else one_of(mark, "--decimal", (".", ","))


CloudArgument = Annotated[
    Path, typer.Argument(help="A LAS, LAZ, PLY, PCD, XYZ, CSV, NPY or KITTI .bin file.")
]
DecimalOption = Annotated[
    str | None,
    typer.Option(
        metavar="MARK", help="A text file's decimal mark, '.' or ',', if it is ambiguous.",
        callback=_decimal_mark,
    ),
]  # fmt: skip
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column", "-c", metavar="COLUMN",
        help="A coordinate's column, by name or position from 1. Repeat it for each coordinate.",
    ),
]  # fmt: skip
DeviceOption = Annotated[
    str, typer.Option(metavar="NAME", help="Where to compute: auto, cpu, gpu or gpu:N.")
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print the summary as JSON, with exact numbers.")
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace existing outputs, but never an input.")
]

Command = Callable[..., Any]


def file_option(text: str, *names: str, panel: str | None = None) -> Any:
    return typer.Option(*names, metavar="FILE", help=text, rich_help_panel=panel)


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def refuse(why: str, /, **options: Any) -> None:
    """Names the first of the options that the user has set."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise InputError(f"{spelled(name)} {why}")


def taking(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Declare options once for several commands, as the parameters of a function.

    The command's parameter of each group's name stands for that function's parameters, and
    receives what the function makes of them.
    """
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def spliced(**typed: Any) -> Any:
            made = {
                name: group(**{member: typed.pop(member) for member in members[name]})
                for name, group in groups.items()
            }
            return command(**typed, **made)

        parameters = [
            member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for member in members.get(name, {name: own}).values()
        ]
        spliced.__dict__["__signature__"] = inspect.Signature(parameters)
        spliced.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return spliced

    return decorate
