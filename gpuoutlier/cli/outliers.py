"""`gpuoutlier outliers`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from .shared import DecimalOption, DeviceOption, JsonOption, OverwriteOption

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
    from ..api.table_files import flag_table

    summary = flag_table(
        table, output, plot, columns=column or [], decimal=decimal, overwrite=overwrite,
        level=level, cutoff=cutoff, device=device,
    )  # fmt: skip
    typer.echo(json.dumps(summary) if as_json else _in_words(summary))


def _in_words(summary: dict[str, Any]) -> str:
    found, incomplete = summary["outlier_lines"], summary["incomplete_rows"]
    lines = [f"Outliers: {len(found):,} of {summary['rows'] - incomplete:,} rows"]
    if found:
        more = ", ..." * (len(found) > _LINES_SHOWN)
        lines.append(f"Lines:    {', '.join(map(str, found[:_LINES_SHOWN]))}{more}")
    # As literals, names cannot hold control characters or bytes that the terminal would refuse.
    lines.append(f"Columns:  {', '.join(map(repr, summary['columns']))}")
    lines += [f"Skipped:  {name!r} ({why})" for name, why in summary["skipped_columns"].items()]
    lines += [f"Note:     {incomplete:,} rows with a missing value were left out"] * bool(
        incomplete
    )
    lines += [f"Note:     {note}" for note in summary["notes"]]
    lines += [f"Wrote:    {path} ({kind})" for kind, path in summary["outputs"].items()]
    return "\n".join(lines)
