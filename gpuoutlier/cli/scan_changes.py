"""What `gpuoutlier changes` does with two scans."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from ..change.methods import Adaptive
from ..errors import InputError
from ..io.wording import counted, share_of
from .shared import ColumnOption, DecimalOption, given, refuse
from .words import Lines


def scan_options(
    viewpoint: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,Z",
            help="Distances are positive towards this point. By default they are positive upwards.",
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


def for_scans(options: Mapping[str, Any], **others: Any) -> dict[str, Any]:
    """Those of the images' options that scans take too."""
    own = {name: value for name, value in options.items() if name in ("device", "memory")}
    if options["method"] != Adaptive():
        raise InputError("the options of a method do not apply to scans")
    foreign = {name: value for name, value in options.items() if name not in (*own, "method")}
    refuse("does not apply to scans", **foreign, **others)
    return own


def in_words(summary: dict[str, Any]) -> Lines:
    appeared = share_of(summary["appeared_count"], summary["compared_count"], "point")
    vanished = share_of(summary["vanished_count"], summary["reference_compared_count"], "point")
    lines = [("Appeared", appeared), ("Vanished", vanished)]
    if beyond := summary["uncovered_count"]:
        lines.append(("Not judged", f"{counted(beyond, 'point')} beyond the earlier scan"))
    return lines
