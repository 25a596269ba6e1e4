"""`gpuoutlier changes`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

from ..change.methods import Adaptive, Rerun
from ..errors import InputError
from ..options import one_of
from .shared import DeviceOption, JsonOption, OverwriteOption, taking
from .words import Lines, show

_METHODS = {"adaptive": Adaptive, "rerun": Rerun}


def _tuning(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Method")


def _reading(form: str, text: str) -> Any:
    return typer.Option(metavar=form, help=text, rich_help_panel="What to compare")


def change_options(
    min_area: Annotated[
        float | None,
        typer.Option(
            help="The smallest region to report: "
            "map units squared, or square metres in a geographic CRS."
        ),
    ] = None,
    device: DeviceOption = "auto",
    memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="For a pair's pixels: 512MB by default.")
    ] = None,
    tile: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="Stream in such squares; rarely needed.")
    ] = None,
    bands: Annotated[str | None, _reading("1,2,3|B04,B08", "Only these bands.")] = None,
    nodata: Annotated[float | None, _reading("VALUE", "The value that means no data.")] = None,
    ignore: Annotated[
        list[str] | None,
        _reading("FILE", "GeoJSON, a mask, FILE:classes=3,8 or FILE:bits=1,3; repeat it for more."),
    ] = None,
    buffer: Annotated[float | None, _reading("PIXELS", "Widen what is ignored by this.")] = None,
    background: Annotated[
        list[str] | None, _reading("FILE", "More frames of the empty scene; repeat it for more.")
    ] = None,
    align: Annotated[
        bool, typer.Option("--align", help="Remove a shift.", rich_help_panel="What to compare")
    ] = False,
    method: Annotated[str, _tuning("adaptive, or rerun for Kim's algorithm.")] = "adaptive",
    threshold: Annotated[float | None, _tuning("Flag scores above this.")] = None,
    footprint: Annotated[int | None, _tuning("The side of the clean-up's square.")] = None,
    cleanup: Annotated[str | None, _tuning("Adaptive: majority, open-close or none.")] = None,
    degree: Annotated[int | None, _tuning("Rerun: of the polynomial.")] = None,
    trim: Annotated[float | None, _tuning("Rerun: deviations within which to refit.")] = None,
    compensation: Annotated[str | None, _tuning("Rerun: normal, empirical or none.")] = None,
    monotone: Annotated[bool, _tuning("Rerun: make the polynomial rise.", "--monotone")] = False,
) -> dict[str, Any]:
    """The keywords of `detect_changes_in_files` that the user has set."""
    chosen = _method(
        method, threshold=threshold, footprint=footprint, cleanup=cleanup, degree=degree, trim=trim,
        compensation=compensation, monotone=monotone or None,
    )  # fmt: skip
    keywords = {
        "method": chosen, "device": device, "min_area": min_area, "memory": memory, "tile": tile,
        "bands": None if bands is None else [band.strip() for band in bands.split(",")],
        "nodata": nodata, "ignore": ignore or None, "buffer": buffer,
        "background": background or None, "align": align or None,
    }  # fmt: skip
    return {name: value for name, value in keywords.items() if value is not None}


@taking(options=change_options)
def changes(
    reference: Annotated[str, typer.Argument(help="The earlier image, or the template.")],
    image: Annotated[str, typer.Argument(help="The later image.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The mask (.png, .tif): 255 changed, 0 not, 128 no data."
        ),
    ] = None,
    overlay: Annotated[Path | None, typer.Option(help="A picture of the changes.")] = None,
    score: Annotated[Path | None, typer.Option(help="The score of each pixel (.tif).")] = None,
    regions: Annotated[
        Path | None, typer.Option(help="The changed regions (.geojson, .csv).")
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    options: dict[str, Any],
) -> None:
    """Find what changed between two images.

    For one file a band, give a quoted pattern, or names joined by commas.
    """
    from ..batch.finding import source_of
    from ..pipelines.image_files import detect_changes_in_files

    summary = detect_changes_in_files(
        source_of(reference), source_of(image), mask=output, overlay=overlay, score=score,
        regions=regions, overwrite=overwrite, **options,
    )  # fmt: skip
    show(summary, as_json, _in_words, 9)


def _method(name: str, **options: Any) -> Adaptive | Rerun:
    kind = _METHODS[one_of(name, "--method", _METHODS)]
    given = {option: value for option, value in options.items() if value is not None}
    if foreign := sorted(given.keys() - {field.name for field in dataclasses.fields(kind)}):
        raise InputError(f"--{foreign[0]} is not an option of --method {name}")
    return kind(**given)


def _in_words(summary: dict[str, Any]) -> Lines:
    counts = f"{summary['changed_pixels']:,} of {summary['valid_pixels']:,} valid pixels"
    lines = [("Changed", f"{counts} ({summary['changed_share']:.2%})")]
    if summary["area_unit"] != "pixel":
        lines.append(("Area", f"{summary['changed_area']:,.12g} {summary['area_unit']}"))
    if summary["region_count"] is not None:
        lines.append(("Regions", f"{summary['region_count']:,}"))
    method = f"{summary['method']}, threshold {summary['threshold']:.3g}"
    lines.append(("Method", f"{method}, on {summary['device']}"))
    if shift := summary["shift"]:
        lines.append(("Shift", f"{shift[0]:.2f} rows, {shift[1]:.2f} columns"))
    return lines
