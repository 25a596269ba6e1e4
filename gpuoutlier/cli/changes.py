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
from ..io.wording import area, share_of, significant
from ..options import one_of
from . import scan_changes
from .shared import DeviceOption, JsonOption, OverwriteOption, file_option, given, refuse, taking
from .words import Lines, show

_METHODS = {"adaptive": Adaptive, "rerun": Rerun}
CHECK_STATUS = {"unchanged": 0, "changed": 5, "incomparable": 6}
CheckOption = Annotated[
    bool,
    typer.Option(
        "--check",
        help="Give the images' verdict as the exit status: 0 unchanged, 5 changed, 6 incomparable.",
    ),
]


def _tuning(form: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=form, help=text, rich_help_panel="Method")


def _reading(form: str, text: str) -> Any:
    return typer.Option(metavar=form, help=text, rich_help_panel="What to compare")


def reading_options(
    device: DeviceOption = "auto",
    memory: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="The budget: by default 512MB for images, and 1GB for scans. "
            "Larger inputs go by tiles.",
        ),
    ] = None,
    bands: Annotated[
        str | None, _reading("1,2,3|B04,B08", "Compare only these bands, by number or name.")
    ] = None,
    nodata: Annotated[float | None, _reading("VALUE", "The value that means no data.")] = None,
    ignore: Annotated[
        list[str] | None,
        _reading(
            "FILE",
            "Leave out the areas in a GeoJSON file, a mask, FILE:classes=3,8 or FILE:bits=1,3. "
            "Repeat it for more.",
        ),
    ] = None,
    buffer: Annotated[float | None, _reading("PIXELS", "Widen the ignored areas by this.")] = None,
) -> dict[str, Any]:
    """The keywords that the user has set, of those that pairs and series share."""
    chosen = None if bands is None else [band.strip() for band in bands.split(",")]
    return given(
        device=device, memory=memory, bands=chosen, nodata=nodata, ignore=ignore or None,
        buffer=buffer,
    )  # fmt: skip


def method_options(
    method: Annotated[str, _tuning("NAME", "adaptive, or rerun for Kim's algorithm.")] = "adaptive",
    threshold: Annotated[
        float | None,
        _tuning(
            "SCORE", "Flag scores above this. By default adaptive decides, and rerun uses 3.3."
        ),
    ] = None,
    footprint: Annotated[
        int | None,
        _tuning("PIXELS", "The side of the square that cleans the mask: 3, or 5 for rerun."),
    ] = None,
    cleanup: Annotated[
        str | None,
        _tuning("NAME", "Adaptive: clean the mask by majority (the default), open-close or none."),
    ] = None,
    degree: Annotated[
        int | None, _tuning("N", "Rerun: the degree of the polynomial, 2 by default.")
    ] = None,
    trim: Annotated[
        float | None,
        _tuning("N", "Rerun: refit the pixels within N standard deviations, 2.5 by default."),
    ] = None,
    compensation: Annotated[
        str | None,
        _tuning(
            "NAME",
            "Rerun: how to correct the standard deviation for trimming: "
            "normal (the default), empirical or none.",
        ),
    ] = None,
    monotone: Annotated[
        bool, _tuning(None, "Rerun: keep the polynomial from falling.", "--monotone")
    ] = False,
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
            metavar="AREA",
            help="The smallest region to report, in pixels, "
            "map units squared, or square metres in a geographic CRS.",
        ),
    ] = None,
    tile: Annotated[
        int | None,
        typer.Option(metavar="PIXELS", help="Work in tiles of this side. It is rarely needed."),
    ] = None,
    background: Annotated[
        list[str] | None,
        _reading(
            "FILE", "A file or pattern of more frames of the empty scene. Repeat it for more."
        ),
    ] = None,
    align: Annotated[
        bool,
        typer.Option(
            "--align",
            help="First remove any translation, rotation, scaling or perspective.",
            rich_help_panel="What to compare",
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
        file_option(
            "Write the mask (.png, .tif): 255 changed, 0 unchanged, 128 no data. "
            "For scans, write the later one with the fields changed and distance added.",
            "--output",
            "-o",
        ),
    ] = None,
    overlay: Annotated[
        Path | None, file_option("Draw the changes (.png, .jpg, .tif).", "--overlay", "--plot")
    ] = None,
    score: Annotated[Path | None, file_option("Write each pixel's score (.tif).")] = None,
    difference: Annotated[
        Path | None,
        file_option("Write the image minus the reference, in the reference's values (.tif)."),
    ] = None,
    regions: Annotated[
        Path | None, file_option("Write the changed regions (.geojson, .csv).")
    ] = None,
    appeared: Annotated[
        Path | None, file_option("Write the later scan's changed points.", panel="Scans")
    ] = None,
    vanished: Annotated[
        Path | None, file_option("Write the earlier scan's changed points.", panel="Scans")
    ] = None,
    check: CheckOption = False,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    options: dict[str, Any],
    of_scans: dict[str, Any],
) -> None:
    """Find what changed between two images, or two registered scans.

    If each band has its own file, give a quoted pattern, or names joined by commas. Scans take
    none of the options that concern pixels or the method.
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
        summary: Any = compare_cloud_files(
            reference, image, output=output, appeared=appeared, vanished=vanished, plot=overlay,
            overwrite=overwrite, **own, **of_scans,
        )  # fmt: skip
        show(summary, as_json, scan_changes.in_words, 12)
        return
    refuse("does not apply to images", **of_scans, appeared=appeared, vanished=vanished)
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
    lines = [
        ("Verdict", ": ".join(filter(None, [summary["verdict"], summary["reason"]]))),
        ("Changed", share_of(summary["changed_pixels"], summary["valid_pixels"], "valid pixel")),
    ]
    if summary["area_unit"] != "pixel":
        lines.append(("Area", area(summary["changed_area"], summary["area_unit"])))
    if summary["region_count"] is not None:
        lines.append(("Regions", f"{summary['region_count']:,}"))
    method = f"{summary['method']}, threshold {significant(summary['threshold'])}"
    lines.append(("Method", f"{method}, on {summary['device']}"))
    if shift := summary["shift"]:
        lines.append(("Shift", f"{shift[0]:z.2f} rows, {shift[1]:z.2f} columns"))
        if motion := _motion(summary):
            lines.append(("Rotation", motion))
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
    angle = round(float(np.angle(turn, deg=True)), 2)
    return f"{abs(angle):.2f}° {'anti' * (angle < 0)}clockwise, scale {abs(turn):.3f}{tilt}"
