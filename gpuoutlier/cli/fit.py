"""`gpuoutlier fit`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from ..consensus.models import MODELS
from ..errors import InputError
from ..options import positive_number, spelled
from .fit_words import in_words
from .limits import CAMERA_FORM, limited_models
from .shared import (
    ColumnOption,
    DecimalOption,
    DeviceOption,
    JsonOption,
    OverwriteOption,
    given,
    taking,
)
from .words import show

NO_MODEL = 3  # the exit status; 1 is an error and 2 a mistyped command


class FitCall(NamedTuple):
    function: Callable[..., dict[str, Any]]
    options: dict[str, Any]  # its keywords that do not name files


def _several(*names: str, **details: Any) -> Any:
    return typer.Option(*names, rich_help_panel="More than one model", **details)


def _search(text: str, **checks: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Search", **checks)


def _limit(form: str, text: str) -> Any:
    return typer.Option(metavar=form, help=text, rich_help_panel="Limits")


def _camera(text: str) -> Any:
    return typer.Option(metavar=CAMERA_FORM, help=text, rich_help_panel="Cameras")


def fit_options(
    model: Annotated[str, typer.Argument(help=", ".join(MODELS) + ". With --all, a comma list.")],
    column: ColumnOption = None,
    decimal: DecimalOption = None,
    device: DeviceOption = "auto",
    every: Annotated[bool, _several("--all", help="Find every structure.")] = False,
    max_structures: Annotated[
        int | None, _several(help="With --all: keep this many, the largest.", min=1)
    ] = None,
    min_size: Annotated[
        int | None, _several(help="With --all: keep those with this many rows.", min=0)
    ] = None,
    cell: Annotated[
        str | None, _several(metavar="SIZE|auto", help="Plane: the ground, by a grid of planes.")
    ] = None,
    memory: Annotated[
        str | None, _several(metavar="SIZE", help="With --cell: past this, go by tiles. 1GB.")
    ] = None,
    threshold: Annotated[
        float | None, _search("An inlier's greatest distance; else found.")
    ] = None,
    confidence: Annotated[float | None, _search("That no better model was missed: 0.999.")] = None,
    sampler: Annotated[
        str | None, _search("auto (the default), uniform, napsac or inapsac.")
    ] = None,
    max_trials: Annotated[int | None, _search("The most samples to draw.")] = None,
    scores: Annotated[
        str | None, _search("Try first the rows that are highest in this.", metavar="COLUMN")
    ] = None,
    seed: Annotated[int, _search("For the random samples.", min=0)] = 0,
    normal: Annotated[str | None, _limit("X,Y,Z", "Plane: it faces this way.")] = None,
    parallel_to: Annotated[str | None, _limit("X,Y,Z", "Plane: it runs along this.")] = None,
    direction: Annotated[str | None, _limit("X,Y,Z", "Line, cylinder: along this.")] = None,
    perpendicular_to: Annotated[str | None, _limit("X,Y,Z", "Line, cylinder: across this.")] = None,
    max_angle: Annotated[str | None, _limit("DEGREES", "Leeway for those; 10 by default.")] = None,
    radius: Annotated[str | None, _limit("R|LEAST,MOST", "Circle, sphere, cylinder.")] = None,
    camera: Annotated[str | None, _camera("Essential, pose: in pixels.")] = None,
    target_camera: Annotated[str | None, _camera("Essential: the target's, if it differs.")] = None,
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
        _refuse("needs --cell", memory=memory)
    if every:
        _refuse("does not apply with --all", cell=cell, **search)
        models = limited_models(names, **limits)
        cloud_outputs.shared_widths(models)
        own = {"models": models, "max_structures": max_structures, "min_size": min_size or 0}
        return FitCall(cloud_files.segment_cloud, own | common)
    _refuse("needs --all", max_structures=max_structures, min_size=min_size)
    if len(names) > 1:
        raise InputError("a list of models needs --all")
    if cell is not None:
        if names != ["plane"]:
            raise InputError(f"--cell does not apply to {model}, only to plane")
        _refuse("does not apply with --cell", **search, **limits)
        return FitCall(
            scan_files.ground_cloud, {"cell": _cell_size(cell), **common} | given(memory=memory)
        )
    (chosen,) = limited_models(names, **limits)
    search["confidence"] = 0.999 if confidence is None else confidence
    search["sampler"] = "auto" if sampler is None else sampler
    return FitCall(cloud_files.fit_cloud, {"model": chosen, **search, **common})


def _refuse(why: str, **options: Any) -> None:
    for option, value in options.items():
        if value is not None:
            raise InputError(f"{spelled(option)} {why}")


def _cell_size(text: str) -> float | None:
    try:
        return None if text == "auto" else positive_number(float(text), "--cell")
    except (ValueError, InputError):
        raise InputError(f"--cell must be auto or a finite number above 0, not {text!r}") from None


@taking(task=fit_options)
def fit(
    task: FitCall,
    file: Annotated[Path, typer.Argument(help="LAS, LAZ, PLY, PCD, XYZ, CSV, NPY or KITTI .bin.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A copy with the labels added.")
    ] = None,
    inliers: Annotated[Path | None, typer.Option(help="A file of the inliers alone.")] = None,
    outliers: Annotated[Path | None, typer.Option(help="A file of the outliers alone.")] = None,
    plot: Annotated[Path | None, typer.Option(help="A picture of the fit.")] = None,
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
