"""`gpuoutlier changes`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ..change.methods import Adaptive, Rerun
from ..errors import InputError
from ..options import one_of
from .shared import DeviceOption, JsonOption, OverwriteOption

_METHODS = {"adaptive": Adaptive, "rerun": Rerun}


def _tuning(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Method")


def changes(
    reference: Annotated[Path, typer.Argument(help="The earlier image, or the template.")],
    image: Annotated[Path, typer.Argument(help="The later image, on the same grid.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The mask (.png, .tif): 255 changed, 0 not, 128 no data."
        ),
    ] = None,
    overlay: Annotated[Path | None, typer.Option(help="A picture of the changes.")] = None,
    score: Annotated[Path | None, typer.Option(help="The score of each pixel (.tif).")] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    device: DeviceOption = "auto",
    method: Annotated[str, _tuning("adaptive, or rerun for Kim's algorithm.")] = "adaptive",
    threshold: Annotated[float | None, _tuning("Flag scores above this.")] = None,
    footprint: Annotated[int | None, _tuning("The side of the clean-up's square.")] = None,
    cleanup: Annotated[str | None, _tuning("Adaptive: majority, open-close or none.")] = None,
    degree: Annotated[int | None, _tuning("Rerun: of the polynomial.")] = None,
    trim: Annotated[float | None, _tuning("Rerun: deviations within which to refit.")] = None,
    compensation: Annotated[str | None, _tuning("Rerun: normal, empirical or none.")] = None,
    monotone: Annotated[bool, _tuning("Rerun: make the polynomial rise.", "--monotone")] = False,
) -> None:
    """Find what changed between two images: PNG, JPEG, TIFF or GeoTIFF."""
    from ..api.image_files import detect_changes_in_files  # rasterio is slow to import.

    chosen = _method(
        method, threshold=threshold, footprint=footprint, cleanup=cleanup, degree=degree, trim=trim,
        compensation=compensation, monotone=monotone or None,
    )  # fmt: skip
    summary = detect_changes_in_files(
        reference,
        image,
        chosen,
        mask=output,
        overlay=overlay,
        score=score,
        overwrite=overwrite,
        device=device,
    )
    typer.echo(json.dumps(summary) if as_json else _in_words(summary))


def _method(name: str, **options: Any) -> Adaptive | Rerun:
    kind = _METHODS[one_of(name, "--method", _METHODS)]
    given = {option: value for option, value in options.items() if value is not None}
    if foreign := sorted(given.keys() - {field.name for field in dataclasses.fields(kind)}):
        raise InputError(f"--{foreign[0]} is not an option of --method {name}")
    return kind(**given)


def _in_words(summary: dict[str, Any]) -> str:
    lines = [
        f"Changed: {summary['changed_pixels']:,} of {summary['valid_pixels']:,} valid pixels "
        f"({summary['changed_share']:.2%})",
        f"Method:  {summary['method']}, threshold {summary['threshold']:.3g}, "
        f"on {summary['device']}",
    ]
    lines += [f"Note:    {note}" for note in summary["notes"]]
    lines += [f"Wrote:   {path} ({kind})" for kind, path in summary["outputs"].items()]
    return "\n".join(lines)
