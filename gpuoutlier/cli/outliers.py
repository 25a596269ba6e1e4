"""`gpuoutlier outliers`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .shared import DecimalOption, DeviceOption, JsonOption, OverwriteOption
from .words import Lines, show, table as tabulated

_LINES_SHOWN, _WORST_SHOWN = 20, 10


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
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Judge each group of rows alone; repeat it for more."),
    ] = None,
    blame: Annotated[bool, typer.Option("--blame", help="Add the column to blame too.")] = False,
    cutoff: Annotated[
        str | None, typer.Option(help="Use the plain MCD: fsrmcd, irmcd, hardin-rocke or chi2.")
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Find the rows of a table that are outliers."""
    from ..pipelines.table_files import flag_table

    summary = flag_table(
        table, output, plot, columns=column or [], decimal=decimal, overwrite=overwrite,
        by=by or [], blame=blame, level=level, cutoff=cutoff, device=device,
    )  # fmt: skip
    show(summary, as_json, _in_words, 10)


def _in_words(summary: dict[str, Any]) -> Lines:
    found, incomplete = summary["outlier_lines"], summary["incomplete_rows"]
    lines = [("Outliers", f"{len(found):,} of {summary['judged_rows']:,} rows")]
    if found:
        more = ", ..." * (len(found) > _LINES_SHOWN)
        lines.append(("Lines", ", ".join(map(str, found[:_LINES_SHOWN])) + more))
        worst = [_described(one) for one in summary["outliers"][:_WORST_SHOWN]]
        lines += [("" if k else "Worst", line) for k, line in enumerate(tabulated(worst))]
    lines.append(("Columns", ", ".join(map(repr, summary["columns"]))))
    lines += [("Skipped", f"{name!r} ({why})") for name, why in summary["skipped_columns"].items()]
    if incomplete:
        left = summary["rows"] - summary["judged_rows"]
        fate = "were left out" if left >= incomplete else "were judged by the values that they have"
        lines.append(("Note", f"{incomplete:,} rows with a missing value {fate}"))
    return lines


def _described(row: dict[str, Any]) -> dict[str, str]:
    cells = {
        "Line": str(row["line"]), "Row": row["label"], "Group": row["group"],
        "Blame": row["column"], "p-value": f"{row['p_value']:.1g}",
    }  # fmt: skip
    return {title: cell[:40] for title, cell in cells.items() if cell is not None}
