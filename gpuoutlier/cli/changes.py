"""`gpuoutlier changes`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from ..change.camera.transforms import centre_of, is_shift
from ..change.methods import Adaptive, Rerun
from ..errors import InputError
from ..io.names import is_scan
from ..options import one_of
from . import scan_changes
from .shared import DeviceOption, JsonOption, OverwriteOption, given, taking
from .words import Lines, show

_METHODS = {"adaptive": Adaptive, "rerun": Rerun}
CHECK_STATUS = {"unchanged": 0, "changed": 5, "incomparable": 6}
CheckOption = Annotated[
    bool, typer.Option("--check", help="Exit with 5 for a change, and 6 if incomparable.")
]


def _tuning(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Method")


def _reading(form: str, text: str) -> Any:
    return typer.Option(metavar=form, help=text, rich_help_panel="What to compare")


def _scans(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Scans")


def reading_options(
    device: DeviceOption = "auto",
    memory: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="For pixels: 512MB by default. For scans: 1GB."),
    ] = None,
    bands: Annotated[str | None, _reading("1,2,3|B04,B08", "Only these bands.")] = None,
    nodata: Annotated[float | None, _reading("VALUE", "The value that means no data.")] = None,
    ignore: Annotated[
        list[str] | None,
        _reading("FILE", "GeoJSON, a mask, FILE:classes=3,8 or FILE:bits=1,3; repeat it for more."),
    ] = None,
    buffer: Annotated[float | None, _reading("PIXELS", "Widen what is ignored by this.")] = None,
) -> dict[str, Any]:
    """The keywords that the user has set, of those that pairs and series share."""
    chosen = None if bands is None else [band.strip() for band in bands.split(",")]
    return given(
        device=device, memory=memory, bands=chosen, nodata=nodata, ignore=ignore or None,
        buffer=buffer,
    )  # fmt: skip


def method_options(
    method: Annotated[str, _tuning("adaptive, or rerun for Kim's algorithm.")] = "adaptive",
    threshold: Annotated[float | None, _tuning("Flag scores above this.")] = None,
    footprint: Annotated[int | None, _tuning("The side of the clean-up's square.")] = None,
    cleanup: Annotated[str | None, _tuning("Adaptive: majority, open-close or none.")] = None,
    degree: Annotated[int | None, _tuning("Rerun: of the polynomial.")] = None,
    trim: Annotated[float | None, _tuning("Rerun: deviations within which to refit.")] = None,
    compensation: Annotated[str | None, _tuning("Rerun: normal, empirical or none.")] = None,
    monotone: Annotated[bool, _tuning("Rerun: make the polynomial rise.", "--monotone")] = False,
) -> Adaptive | Rerun:
    kind = _METHODS[one_of(method, "--method", _METHODS)]
    typed = given(
        threshold=threshold, footprint=footprint, cleanup=cleanup, degree=degree, trim=trim,
        compensation=compensation, monotone=monotone or None,
    )  # fmt: skip
    if foreign := sorted(typed.keys() - {field.name for field in dataclasses.fields(kind)}):
        raise InputError(f"--{foreign[0]} is not an option of --method {method}")
    return kind(**typed)


@taking(reading=reading_options, method=method_options)
def change_options(
    min_area: Annotated[
        float | None,
        typer.Option(
            help="The smallest region to report: "
            "map units squared, or square metres in a geographic CRS."
        ),
    ] = None,
    tile: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="Stream in such squares; rarely needed.")
    ] = None,
    background: Annotated[
        list[str] | None, _reading("FILE", "More frames of the empty scene; repeat it for more.")
    ] = None,
    align: Annotated[
        bool,
        typer.Option(
            "--align", help="Remove a shift, turn, zoom or tilt.", rich_help_panel="What to compare"
        ),
    ] = False,
    *,
    reading: dict[str, Any],
    method: Adaptive | Rerun,
) -> dict[str, Any]:
    """The keywords of `detect_changes_in_files` that the user has set."""
    own = given(min_area=min_area, tile=tile, background=background or None, align=align or None)
    return {"method": method} | reading | own


@taking(options=change_options, of_scans=scan_changes.scan_options)
def changes(
    reference: Annotated[str, typer.Argument(help="The earlier image or scan, or the template.")],
    image: Annotated[str, typer.Argument(help="The later image or scan.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="The mask (.png, .tif): 255 changed, 0 not, 128 no data. "
            "For scans, the later one with labels.",
        ),
    ] = None,
    overlay: Annotated[
        Path | None, typer.Option("--overlay", "--plot", help="A picture of the changes.")
    ] = None,
    score: Annotated[Path | None, typer.Option(help="The score of each pixel (.tif).")] = None,
    difference: Annotated[
        Path | None, typer.Option(help="The image less the reference, in its units (.tif).")
    ] = None,
    regions: Annotated[
        Path | None, typer.Option(help="The changed regions (.geojson, .csv).")
    ] = None,
    appeared: Annotated[Path | None, _scans("The later scan's changed points.")] = None,
    vanished: Annotated[Path | None, _scans("The earlier scan's changed points.")] = None,
    check: CheckOption = False,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    options: dict[str, Any],
    of_scans: dict[str, Any],
) -> None:
    """Find what changed between two images, or two registered scans.

    For one file a band, give a quoted pattern, or names joined by commas.
    """
    # GDAL reads a regular grid of text as an image.
    is_grid = image.lower().endswith(".xyz") and str(output).lower().endswith(
        (".png", ".tif", ".tiff")
    )
    if (is_scan(reference) or is_scan(image)) and not is_grid:
        from ..pipelines.scan_files import compare_cloud_files

        own = scan_changes.for_scans(
            options, score=score, difference=difference, regions=regions, check=check
        )
        summary = compare_cloud_files(
            reference, image, output=output, appeared=appeared, vanished=vanished, plot=overlay,
            overwrite=overwrite, **own, **of_scans,
        )  # fmt: skip
        show(summary, as_json, scan_changes.in_words, 12)
        return
    scan_changes.refuse(of_scans | {"appeared": appeared, "vanished": vanished}, "images")
    from ..batch.finding import source_of
    from ..pipelines.image_files import detect_changes_in_files

    summary = detect_changes_in_files(
        source_of(reference), source_of(image), mask=output, overlay=overlay, score=score,
        difference=difference, regions=regions, overwrite=overwrite, **options,
    )  # fmt: skip
    show(summary, as_json, _in_words, 9)
    if check:
        raise typer.Exit(CHECK_STATUS[summary["verdict"]])


def _in_words(summary: dict[str, Any]) -> Lines:
    counts = f"{summary['changed_pixels']:,} of {summary['valid_pixels']:,} valid pixels"
    lines = [
        ("Verdict", ": ".join(filter(None, [summary["verdict"], summary["reason"]]))),
        ("Changed", f"{counts} ({summary['changed_share']:.2%})"),
    ]
    if summary["area_unit"] != "pixel":
        lines.append(("Area", f"{summary['changed_area']:,.12g} {summary['area_unit']}"))
    if summary["region_count"] is not None:
        lines.append(("Regions", f"{summary['region_count']:,}"))
    method = f"{summary['method']}, threshold {summary['threshold']:.3g}"
    lines.append(("Method", f"{method}, on {summary['device']}"))
    if shift := summary["shift"]:
        lines.append(("Shift", f"{shift[0]:.2f} rows, {shift[1]:.2f} columns"))
        if motion := _motion(summary):
            lines.append(("Turn", motion))
    return lines


def _motion(summary: dict[str, Any]) -> str:
    """At the reference's centre."""
    matrix = np.array(summary["transform"])
    if is_shift(matrix[None])[0]:
        return ""
    there = matrix @ (*centre_of(summary["height"], summary["width"]), 1)
    (a, b), (c, d) = (matrix[:2, :2] - np.outer(there[:2] / there[2], matrix[2, :2])) / there[2]
    turn = complex(a + d, c - b) / 2
    tilt = ", in perspective" * bool(matrix[2, :2].any())
    return f"{np.angle(turn, deg=True):.2f} degrees clockwise, zoom {abs(turn):.3f}{tilt}"
