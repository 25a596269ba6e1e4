"""`gpuoutlier outliers`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .shared import DecimalOption, DeviceOption, JsonOption, OverwriteOption
from .words import Lines, show

_LINES_SHOWN = 20


def outliers(
    table: Annotated[Path, typer.Argument(help="CSV or other delimited text.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The table with distance, p_value and outlier added."),
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Robust against classical distances.")] = None,
    column: Annotated[
        list[str] | None,
        typer.Option("--column", "-c", help="A name or position to use; repeat it for more."),
    ] = None,
    decimal: DecimalOption = None,
    level: Annotated[float, typer.Option(help="One less the share of clean rows flagged.")] = 0.975,
    cutoff: Annotated[str, typer.Option(help="fsrmcd, irmcd, hardin-rocke or chi2.")] = "fsrmcd",
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Find the rows of a table that are outliers."""
    from ..pipelines.table_files import flag_table

    summary = flag_table(
        table, output, plot, columns=column or [], decimal=decimal, overwrite=overwrite,
        level=level, cutoff=cutoff, device=device,
    )  # fmt: skip
    show(summary, as_json, _in_words, 10)


def _in_words(summary: dict[str, Any]) -> Lines:
    found, incomplete = summary["outlier_lines"], summary["incomplete_rows"]
    lines = [("Outliers", f"{len(found):,} of {summary['rows'] - incomplete:,} rows")]
    if found:
        more = ", ..." * (len(found) > _LINES_SHOWN)
        lines.append(("Lines", ", ".join(map(str, found[:_LINES_SHOWN])) + more))
    lines.append(("Columns", ", ".join(map(repr, summary["columns"]))))
    lines += [("Skipped", f"{name!r} ({why})") for name, why in summary["skipped_columns"].items()]
    if incomplete:
        lines.append(("Note", f"{incomplete:,} rows with a missing value were left out"))
    return lines
