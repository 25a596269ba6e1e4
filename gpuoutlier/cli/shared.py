"""Options that several commands have."""

from typing import Annotated

import typer

DeviceOption = Annotated[str, typer.Option(help="auto, cpu, gpu or gpu:N.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace existing outputs.")]
