"""What `gpuoutlier changes` does with two scans."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from ..change.methods import Adaptive
from ..errors import InputError
from ..options import spelled
from .shared import ColumnOption, DecimalOption, given
from .words import Lines, share_of


def scan_options(
    viewpoint: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,Z",
            help="Distances are positive on this side; else above.",
            rich_help_panel="Scans",
        ),
    ] = None,
    column: ColumnOption = None,
    decimal: DecimalOption = None,
) -> dict[str, Any]:
    try:
        seen_from = None if viewpoint is None else list(map(float, viewpoint.split(",")))
    except ValueError:
        raise InputError(f"--viewpoint must be X,Y,Z, not {viewpoint!r}") from None
    return given(viewpoint=seen_from, columns=column, decimal=decimal)


def refuse(options: Mapping[str, Any], what: str) -> None:
    for name, value in options.items():
        if value is not None and value is not False and value != Adaptive():
            raise InputError(f"{spelled(name)} does not apply to {what}")


def for_scans(options: Mapping[str, Any], **others: Any) -> dict[str, Any]:
    """Those of the images' options that scans take too."""
    own = {name: value for name, value in options.items() if name in ("device", "memory")}
    if options["method"] != Adaptive():
        raise InputError("the options of a method do not apply to scans")
    refuse(
        {name: value for name, value in {**options, **others}.items() if name not in own}, "scans"
    )
    return own


def in_words(summary: dict[str, Any]) -> Lines:
    lines = [
        ("Appeared", share_of(summary["appeared_count"], summary["compared_count"])),
        ("Vanished", share_of(summary["vanished_count"], summary["reference_compared_count"])),
    ]
    if beyond := summary["uncovered_count"]:
        lines.append(("Not judged", f"{beyond:,} points beyond the earlier scan"))
    return lines
