"""`gpuoutlier fit`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ..consensus.models import MODELS
from .limits import limited_model
from .shared import DecimalOption, DeviceOption, JsonOption, OverwriteOption, taking

NO_MODEL = 3  # the exit status; 1 is an error and 2 a mistyped command
_DIGITS = 12  # These place a model within 0.1 mm when it lies 10,000 km from the origin.


def _search(text: str, **checks: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Search", **checks)


def _limit(form: str, text: str) -> Any:
    return typer.Option(metavar=form, help=text, rich_help_panel="Limits")


def fit_options(
    model: Annotated[str, typer.Argument(help=", ".join(MODELS) + ".")],
    column: Annotated[
        list[str] | None,
        typer.Option("--column", "-c", help="A coordinate's name or position; repeat it for each."),
    ] = None,
    decimal: DecimalOption = None,
    device: DeviceOption = "auto",
    threshold: Annotated[
        float | None, _search("An inlier's greatest distance; else found.")
    ] = None,
    confidence: Annotated[float, _search("That no better model was missed.")] = 0.999,
    sampler: Annotated[str, _search("auto, uniform, napsac or inapsac.")] = "auto",
    max_trials: Annotated[int | None, _search("The most samples to draw.")] = None,
    seed: Annotated[int, _search("For the random samples.", min=0)] = 0,
    normal: Annotated[str | None, _limit("X,Y,Z", "Plane: it faces this way.")] = None,
    parallel_to: Annotated[str | None, _limit("X,Y,Z", "Plane: it runs along this.")] = None,
    direction: Annotated[str | None, _limit("X,Y,Z", "Line, cylinder: along this.")] = None,
    perpendicular_to: Annotated[str | None, _limit("X,Y,Z", "Line, cylinder: across this.")] = None,
    max_angle: Annotated[str | None, _limit("DEGREES", "Leeway for those; 10 by default.")] = None,
    radius: Annotated[str | None, _limit("R|LEAST,MOST", "Circle, sphere, cylinder.")] = None,
) -> dict[str, Any]:
    """The keywords of `fit_cloud` that do not name files."""
    chosen = limited_model(
        model, normal=normal, parallel_to=parallel_to, direction=direction,
        perpendicular_to=perpendicular_to, max_angle=max_angle, radius=radius,
    )  # fmt: skip
    return {
        "model": chosen, "columns": column or [], "decimal": decimal, "threshold": threshold,
        "confidence": confidence, "sampler": sampler, "max_trials": max_trials, "rng": seed,
        "device": device,
    }  # fmt: skip


@taking(options=fit_options)
def fit(
    options: dict[str, Any],
    file: Annotated[Path, typer.Argument(help="LAS, LAZ, PLY, PCD, XYZ, CSV, NPY or KITTI .bin.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A copy with inlier and residual added.")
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
    from ..api.cloud_files import fit_cloud

    summary = fit_cloud(
        file, output=output, inliers=inliers, outliers=outliers, plot=plot, overwrite=overwrite,
        **options,
    )  # fmt: skip
    typer.echo(json.dumps(summary) if as_json else _in_words(summary))
    if not summary["found"]:
        raise typer.Exit(NO_MODEL)


def _in_words(summary: dict[str, Any]) -> str:
    count, used = summary["inlier_count"], summary["rows"] - summary["missing_count"]
    if summary["found"]:
        lines = [("Model", f"{summary['model']} in {summary['dimension']}-D")]
        for name, value in summary["parameters"].items():
            lines += _parameter_lines(name.capitalize(), value)
        lines.append(("Threshold", f"{summary['threshold']:.6g}"))
    else:
        lines = [("No model", summary["reason"])]
    lines.append(("Inliers", f"{count:,} of {used:,} ({count / used:.1%})"))
    # As literals, names cannot hold control characters or bytes that the terminal would refuse.
    lines.append(("Columns", ", ".join(map(repr, summary["columns"]))))
    lines += [("Note", note) for note in summary["notes"]]
    lines += [("Wrote", f"{path} ({kind})") for kind, path in summary["outputs"].items()]
    return "\n".join(f"{label and label + ':':11}{text}" for label, text in lines)


def _parameter_lines(label: str, value: Any) -> list[tuple[str, str]]:
    vector = value if isinstance(value, list) else [value]
    if not isinstance(vector[0], list):
        return [(label, ", ".join(f"{number:.{_DIGITS}g}" for number in vector))]
    rows = [[f"{number:.{_DIGITS}g}" for number in row] for row in value]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return [
        ("" if k else label, "  ".join(map(str.rjust, row, widths))) for k, row in enumerate(rows)
    ]
