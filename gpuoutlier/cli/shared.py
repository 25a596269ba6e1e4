"""Options that several commands have."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from ..options import one_of


def _decimal_mark(mark: str | None) -> str | None:
    return None if mark is None else one_of(mark, "--decimal", (".", ","))


DecimalOption = Annotated[
    str | None, typer.Option(help="The decimal mark, if ambiguous.", callback=_decimal_mark)
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option("--column", "-c", help="A coordinate's name or position; repeat it for each."),
]
MemoryOption = Annotated[
    str | None, typer.Option(metavar="SIZE", help="Past this, a scan goes by tiles: 1GB.")
]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, gpu or gpu:N.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace existing outputs.")]

Command = Callable[..., Any]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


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
