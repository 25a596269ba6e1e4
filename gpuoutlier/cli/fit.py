"""`gpuoutlier fit`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from ..consensus.models import MODELS
from ..errors import InputError
from ..options import positive_number
from .fit_words import in_words
from .limits import CAMERA_FORM, limited_models
from .shared import (
    CloudArgument,
    ColumnOption,
    DecimalOption,
    DeviceOption,
    JsonOption,
    OverwriteOption,
    file_option,
    given,
    refuse,
    taking,
)
from .words import show

NO_MODEL = 3  # the exit status; 1 is an error and 2 a mistyped command


class FitCall(NamedTuple):
    function: Callable[..., dict[str, Any]]
    options: dict[str, Any]  # its keywords that do not name files


def _several(*names: str, **details: Any) -> Any:
    return typer.Option(*names, rich_help_panel="More than one model", **details)


def _search(form: str, text: str, **checks: Any) -> Any:
    return typer.Option(metavar=form, help=text, rich_help_panel="Search", **checks)


def _limit(form: str, text: str) -> Any:
    return typer.Option(metavar=form, help=text, rich_help_panel="Limits")


def _camera(text: str) -> Any:
    return typer.Option(metavar=CAMERA_FORM, help=text, rich_help_panel="Cameras")


def fit_options(
    model: Annotated[
        str,
        typer.Argument(
            help=f"One of {', '.join(MODELS)}. With --all, several shapes may be joined by commas."
        ),
    ],
    column: ColumnOption = None,
    decimal: DecimalOption = None,
    device: DeviceOption = "auto",
    every: Annotated[
        bool, _several("--all", help="Find every structure, each with its own threshold.")
    ] = False,
    max_structures: Annotated[
        int | None, _several(metavar="N", help="With --all: keep the N largest.", min=1)
    ] = None,
    min_size: Annotated[
        int | None, _several(metavar="ROWS", help="With --all: drop smaller structures.", min=0)
    ] = None,
    cell: Annotated[
        str | None,
        _several(
            metavar="SIZE|auto",
            help="With plane: find the ground of a terrain, by a grid of planes with cells of "
            "this side. It takes no limits, and of the search's options only --seed.",
        ),
    ] = None,
    memory: Annotated[
        str | None,
        _several(
            metavar="SIZE",
            help="With --cell: the budget, 1GB by default. Larger scans go by tiles.",
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        _search(
            "DISTANCE",
            "An inlier's greatest distance from the model, in the file's units (pixels for pose). "
            "By default it is estimated.",
        ),
    ] = None,
    confidence: Annotated[
        float | None,
        _search("P", "Stop once this sure that no better model was missed: 0.999 by default."),
    ] = None,
    sampler: Annotated[
        str | None,
        _search("NAME", "How to draw samples: auto (the default), uniform, napsac or inapsac."),
    ] = None,
    max_trials: Annotated[
        int | None,
        _search("N", "The most samples to draw: 100,000 by default, or a million for 3-D matches."),
    ] = None,
    scores: Annotated[
        str | None,
        _search(
            "COLUMN", "Try first the rows that are highest in this column, by name or position."
        ),
    ] = None,
    seed: Annotated[int, _search("N", "The seed of the random samples.", min=0)] = 0,
    normal: Annotated[
        str | None, _limit("X,Y,Z", "Plane: it faces this way, such as 0,0,1 for a floor.")
    ] = None,
    parallel_to: Annotated[
        str | None, _limit("X,Y,Z", "Plane: it runs along this, such as 0,0,1 for any wall.")
    ] = None,
    direction: Annotated[
        str | None, _limit("X,Y,Z", "Line, cylinder: its axis runs along this. X,Y in 2-D.")
    ] = None,
    perpendicular_to: Annotated[
        str | None, _limit("X,Y,Z", "Line, cylinder: its axis runs across this. X,Y in 2-D.")
    ] = None,
    max_angle: Annotated[
        str | None, _limit("DEGREES", "How far it may deviate from that direction: 10 by default.")
    ] = None,
    radius: Annotated[
        str | None, _limit("R|LEAST,MOST", "Circle, sphere, cylinder: its radius, or a range.")
    ] = None,
    camera: Annotated[
        str | None,
        _camera(
            "Essential, pose: the focal lengths and the principal point, in pixels. "
            "A fifth number is the skew. Undistort the pixels first."
        ),
    ] = None,
    target_camera: Annotated[
        str | None, _camera("Essential: the target's camera, if it is not the source's.")
    ] = None,
) -> FitCall:
    from ..pipelines import cloud_files, cloud_outputs, scan_files

    limits = {
        "normal": normal, "parallel_to": parallel_to, "direction": direction,
        "perpendicular_to": perpendicular_to, "max_angle": max_angle, "radius": radius,
        "camera": camera, "target_camera": target_camera,
    }  # fmt: skip
    search = {
        "threshold": threshold, "confidence": confidence, "sampler": sampler,
        "max_trials": max_trials,
    }  # fmt: skip
    if scores is not None:  # A batch redoes every item if its options gain a key.
        search["scores"] = scores
    common = {"columns": column or [], "decimal": decimal, "rng": seed, "device": device}
    names = [name.strip() for name in model.split(",")]
    if cell is None:
        refuse("needs --cell", memory=memory)
    if every:
        refuse("does not apply with --all", cell=cell, **search)
        models = limited_models(names, **limits)
        cloud_outputs.shared_widths(models)
        own = {"models": models, "max_structures": max_structures, "min_size": min_size or 0}
        return FitCall(cloud_files.segment_cloud, own | common)
    refuse("needs --all", max_structures=max_structures, min_size=min_size)
    if len(names) > 1:
        raise InputError("a list of models needs --all")
    if cell is not None:
        if names != ["plane"]:
            raise InputError(f"--cell does not apply to {model}, only to plane")
        refuse("does not apply with --cell", **search, **limits)
        return FitCall(
            scan_files.ground_cloud, {"cell": _cell_size(cell), **common} | given(memory=memory)
        )
    (chosen,) = limited_models(names, **limits)
    search["confidence"] = 0.999 if confidence is None else confidence
    search["sampler"] = "auto" if sampler is None else sampler
    return FitCall(cloud_files.fit_cloud, {"model": chosen, **search, **common})


def _cell_size(text: str) -> float | None:
    try:
        return None if text == "auto" else positive_number(float(text), "--cell")
    except (ValueError, InputError):
        raise InputError(f"--cell must be auto or a finite number above 0, not {text!r}") from None


@taking(task=fit_options)
def fit(
    task: FitCall,
    file: CloudArgument,
    output: Annotated[
        Path | None,
        file_option(
            "Write a copy with fields added: inlier and residual; with --all, structure; "
            "with --cell, height and ground (in LAS, class 2).",
            "--output",
            "-o",
        ),
    ] = None,
    inliers: Annotated[Path | None, file_option("Write the inliers alone.")] = None,
    outliers: Annotated[Path | None, file_option("Write the outliers alone.")] = None,
    plot: Annotated[Path | None, file_option("Draw the fit (.png, .jpg, .tif).")] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fit a shape to a point cloud, or a transform to matches.

    The exit status is 3 if the file holds no such model.
    """
    summary = task.function(
        file, output=output, inliers=inliers, outliers=outliers, plot=plot, overwrite=overwrite,
        **task.options,
    )  # fmt: skip
    show(summary, as_json, in_words, 11)
    if not summary["found"]:
        raise typer.Exit(NO_MODEL)
