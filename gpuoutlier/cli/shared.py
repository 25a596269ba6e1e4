"""Options that several commands have."""

from typing import Annotated

import typer

from ..options import one_of


def _decimal_mark(mark: str | None) -> str | None:
    return None if mark is None else one_of(mark, "--decimal", (".", ","))


DecimalOption = Annotated[
    str | None, typer.Option(help="The decimal mark, if ambiguous.", callback=_decimal_mark)
]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, gpu or gpu:N.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace existing outputs.")]
