"""`gpuoutlier clean`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..io.wording import share_of
from .shared import (
    CloudArgument,
    ColumnOption,
    DecimalOption,
    DeviceOption,
    JsonOption,
    OverwriteOption,
    file_option,
    given,
    taking,
)
from .words import Lines, show


def clean_options(
    column: ColumnOption = None,
    decimal: DecimalOption = None,
    memory: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="The budget, 1GB by default. Larger scans go by tiles."),
    ] = None,
    device: DeviceOption = "auto",
) -> dict[str, Any]:
    return given(columns=column, decimal=decimal, memory=memory, device=device)


@taking(options=clean_options)
def clean(
    file: CloudArgument,
    output: Annotated[
        Path | None, file_option("Write a copy without the strays.", "--output", "-o")
    ] = None,
    strays: Annotated[Path | None, file_option("Write the strays alone.")] = None,
    labelled: Annotated[
        Path | None,
        file_option(
            "Write a copy with the fields stray and score added. "
            "In LAS, strays of class 0, 1 or 2 get class 7."
        ),
    ] = None,
    plot: Annotated[Path | None, file_option("Draw the strays (.png, .jpg, .tif).")] = None,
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
    present = summary["rows"] - summary["missing_count"]
    return [
        ("Strays", share_of(summary["stray_count"], present, "point")),
        ("Columns", ", ".join(map(repr, summary["columns"]))),
    ]
