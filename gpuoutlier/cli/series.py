"""`gpuoutlier series`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from ..io.wording import counted, share_of
from .changes import method_options, reading_options
from .shared import JsonOption, OverwriteOption, file_option, taking
from .words import Lines, show


@taking(reading=reading_options, method=method_options)
def series(
    images: Annotated[
        list[str],
        typer.Argument(
            help="A folder or a quoted pattern of all the dates, or each date in turn. "
            "If every name holds a date, such as 2024-03-31, that gives the order."
        ),
    ],
    clouds: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="A cloud mask for each date, written as for --ignore; or repeat it for each. "
            "Masks are matched by the dates in their names, or else in order.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        file_option(
            "Write the index of each change's date (.tif), from 0. "
            "It is -1 for no change, and -2 where nothing was compared.",
            "--output",
            "-o",
        ),
    ] = None,
    dates: Annotated[
        Path | None,
        file_option("Write each change's date as a number like 20240331 (.tif), from the names."),
    ] = None,
    confirmed: Annotated[
        Path | None, file_option("Write a mask of the changes that two views showed (.png, .tif).")
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    reading: dict[str, Any],
    method: Any,
) -> None:
    """Date the lasting changes in a series of images.

    Each pixel is compared with its last clear view, and passing changes are ignored.
    """
    from ..batch.dates import dates_and_clouds
    from ..batch.finding import IMAGE_SUFFIXES, Finder
    from ..pipelines.series_files import detect_series_in_files

    finder = Finder(IMAGE_SUFFIXES, Path(os.devnull))
    sources, masks = dates_and_clouds(finder, images, clouds or ())
    summary: Any = detect_series_in_files(
        sources, method, clouds=masks, first=output, dates=dates, confirmed=confirmed,
        overwrite=overwrite, **reading,
    )  # fmt: skip
    show(summary, as_json, _in_words, 9)


def _in_words(summary: dict[str, Any]) -> Lines:
    changed, valid = summary["changed_pixels"], summary["valid_pixels"]
    lines = [("Changed", share_of(changed, valid, "valid pixel"))]
    if doubtful := changed - summary["confirmed_pixels"]:
        lines.append(("", f"{doubtful:,} of them in one view only, so not yet confirmed"))
    names = [os.path.abspath(date["name"]) for date in summary["dates"]]
    shared = os.path.commonpath([os.path.dirname(name) for name in names])
    for number, date in enumerate(summary["dates"]):
        why = date["skipped"]
        found = f"passed over: {why}" if why else counted(date["changed_pixels"], "pixel")
        lines.append((str(number), f"{os.path.relpath(names[number], shared)}: {found}"))
    return lines
