"""`gpuoutlier series`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from .changes import method_options, reading_options
from .shared import JsonOption, OverwriteOption, taking
from .words import Lines, show


@taking(reading=reading_options, method=method_options)
def series(
    images: Annotated[
        list[str], typer.Argument(help="A folder or a quoted pattern, or each date in turn.")
    ],
    clouds: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="A mask for each date, written as for --ignore; or repeat it."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Each change's date (.tif), counted from 0; else -1."),
    ] = None,
    dates: Annotated[
        Path | None, typer.Option(help="The same as numbers like 20240331, from the names.")
    ] = None,
    confirmed: Annotated[
        Path | None, typer.Option(help="A mask of the changes that two views showed.")
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    reading: dict[str, Any],
    method: Any,
) -> None:
    """Date the lasting changes in a series of images.

    Each pixel is compared with its last clear view, and what passes is ignored.
    """
    from ..batch.dates import dates_and_clouds
    from ..batch.finding import IMAGE_SUFFIXES, Finder
    from ..pipelines.series_files import detect_series_in_files

    finder = Finder(IMAGE_SUFFIXES, Path(os.devnull))
    sources, masks = dates_and_clouds(finder, images, clouds or ())
    summary = detect_series_in_files(
        sources, method, clouds=masks, first=output, dates=dates, confirmed=confirmed,
        overwrite=overwrite, **reading,
    )  # fmt: skip
    show(summary, as_json, _in_words, 9)


def _in_words(summary: dict[str, Any]) -> Lines:
    changed, valid = summary["changed_pixels"], summary["valid_pixels"]
    lines = [("Changed", f"{changed:,} of {valid:,} valid pixels ({changed / valid:.2%})")]
    if doubtful := changed - summary["confirmed_pixels"]:
        lines.append(("", f"{doubtful:,} of them in one view only, so they may yet pass"))
    names = [os.path.abspath(date["name"]) for date in summary["dates"]]
    shared = os.path.commonpath([os.path.dirname(name) for name in names])
    for number, date in enumerate(summary["dates"]):
        found = (
            f"passed over: {date['skipped']}" if date["skipped"] else f"{date['changed_pixels']:,}"
        )
        lines.append((str(number), f"{os.path.relpath(names[number], shared)}: {found}"))
    return lines
