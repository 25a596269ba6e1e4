"""`gpuoutlier clean`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .shared import (
    ColumnOption,
    DecimalOption,
    DeviceOption,
    JsonOption,
    MemoryOption,
    OverwriteOption,
    given,
    taking,
)
from .words import Lines, share_of, show


def clean_options(
    column: ColumnOption = None,
    decimal: DecimalOption = None,
    memory: MemoryOption = None,
    device: DeviceOption = "auto",
) -> dict[str, Any]:
    return given(columns=column, decimal=decimal, memory=memory, device=device)


@taking(options=clean_options)
def clean(
    file: Annotated[Path, typer.Argument(help="LAS, LAZ, PLY, PCD, XYZ, CSV, NPY or KITTI .bin.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A copy without the strays.")
    ] = None,
    strays: Annotated[Path | None, typer.Option(help="A file of the strays alone.")] = None,
    labelled: Annotated[Path | None, typer.Option(help="A copy with the strays marked.")] = None,
    plot: Annotated[Path | None, typer.Option(help="A picture of the strays.")] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    options: dict[str, Any],
) -> None:
    """Drop the stray points of a scan."""
    from ..pipelines.scan_files import clean_cloud

    summary = clean_cloud(
        file, cleaned=output, strays=strays, output=labelled, plot=plot, overwrite=overwrite,
        **options,
    )  # fmt: skip
    show(summary, as_json, _in_words, 9)


def _in_words(summary: dict[str, Any]) -> Lines:
    return [
        ("Strays", share_of(summary["stray_count"], summary["rows"] - summary["missing_count"])),
        ("Columns", ", ".join(map(repr, summary["columns"]))),
    ]
