"""`gpuoutlier outliers`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..io.wording import counted, share_of, significant
from .shared import DecimalOption, DeviceOption, JsonOption, OverwriteOption, file_option
from .words import Lines, labelled, show, table as tabulated

_LINES_SHOWN, _WORST_SHOWN = 20, 10


def outliers(
    table: Annotated[Path, typer.Argument(help="A CSV file, or other delimited text.")],
    output: Annotated[
        Path | None,
        file_option(
            "Write the table with the columns distance, p_value and outlier added.",
            "--output",
            "-o",
        ),
    ] = None,
    plot: Annotated[
        Path | None, file_option("Draw robust against classical distances (.png, .jpg, .tif).")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            "--column",
            "-c",
            metavar="COLUMN",
            help="A column to use, by name or position from 1. Repeat it for more. By default, "
            "every numeric column that is not an identifier, a date or two-valued.",
        ),
    ] = None,
    decimal: DecimalOption = None,
    level: Annotated[
        float,
        typer.Option(metavar="P", help="The share of clean rows that should pass unflagged."),
    ] = 0.975,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Group the rows by this column, and judge each group alone. Repeat it for more.",
        ),
    ] = None,
    blame: Annotated[
        bool, typer.Option("--blame", help="Add the column most to blame for each outlier to -o.")
    ] = False,
    cutoff: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Run the plain MCD with this cutoff: fsrmcd, irmcd, hardin-rocke or chi2. "
            "It leaves out rows with a missing value, and blames no column.",
        ),
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Find the rows of a table that are outliers.

    It prints their line numbers, and for the worst ten their labels and the column to blame.
    """
    from ..pipelines.table_files import flag_table

    summary = flag_table(
        table, output, plot, columns=column or [], decimal=decimal, overwrite=overwrite,
        by=by or [], blame=blame, level=level, cutoff=cutoff, device=device,
    )  # fmt: skip
    show(summary, as_json, _in_words, 10)


def _in_words(summary: dict[str, Any]) -> Lines:
    found, incomplete = summary["outlier_lines"], summary["incomplete_rows"]
    lines = [("Outliers", share_of(len(found), summary["judged_rows"], "row"))]
    if found:
        more = ", ..." * (len(found) > _LINES_SHOWN)
        lines.append(("Lines", ", ".join(map(str, found[:_LINES_SHOWN])) + more))
        worst = [_described(one) for one in summary["outliers"][:_WORST_SHOWN]]
        lines += labelled("Worst", tabulated(worst))
    lines.append(("Columns", ", ".join(map(repr, summary["columns"]))))
    lines += [("Skipped", f"{name!r} ({why})") for name, why in summary["skipped_columns"].items()]
    if incomplete:
        left = summary["rows"] - summary["judged_rows"]
        fate = "left out" if left >= incomplete else "judged by the other values"
        verb = "was" if incomplete == 1 else "were"
        lines.append(("Note", f"{counted(incomplete, 'row')} with a missing value {verb} {fate}"))
    return lines


def _described(row: dict[str, Any]) -> dict[str, str]:
    cells = {
        "Line": str(row["line"]), "Row": row["label"], "Group": row["group"],
        "Blame": row["column"], "p-value": significant(row["p_value"], 1),
    }  # fmt: skip
    return {title: cell[:40] for title, cell in cells.items() if cell is not None}
