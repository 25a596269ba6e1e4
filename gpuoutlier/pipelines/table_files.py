"""Outliers from a table in a file."""

import itertools
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..api.mcd import mcd
from ..api.mcd_results import Mcd
from ..covariance.cutoffs import chi_square
from ..errors import InputError, ReliabilityWarning
from ..io.outputs import check_suffix, staged
from ..io.plots.pictures import PICTURE_SUFFIXES
from ..io.tables.closing_rows import ends_in_sums
from ..io.tables.columns import measurements
from ..io.tables.delimited import read_table, write_table
from ..options import spelled

ADDED = ("distance", "p_value", "outlier")


def flag_table(
    path: Path,
    output: Path | None,
    plot: Path | None,
    *,
    columns: Sequence[str],
    decimal: str | None,
    overwrite: bool,
    **options: Any,
) -> dict[str, Any]:
    """Write the outputs that have a path, and return a summary fit for JSON."""
    wanted = {kind: p for kind, p in (("table", output), ("plot", plot)) if p is not None}
    if output:
        check_suffix(
            output, "the table", dict.fromkeys((".csv", ".tsv", ".txt", path.suffix.lower()))
        )
    if plot:
        check_suffix(plot, "the plot", PICTURE_SUFFIXES)
    with staged(list(wanted.values()), inputs=[path], overwrite=overwrite) as drafts:
        table = read_table(path)
        names = table.names
        values, mark, skipped = measurements(table, columns, decimal)
        if ends_in_sums(values.values()):
            table.closing.insert(0, table.body.pop())
            values, mark, skipped = measurements(table, columns, decimal)
        for index in () if columns else _earlier_results(names):
            values.pop(index, None)
            skipped[index] = "an earlier result"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ReliabilityWarning)  # The summary has the caveat.
            _drop_uninformative(values, skipped, named=bool(columns))
            x = np.column_stack(list(values.values()))
            fit = mcd(x, **options)
            if plot:
                _draw(drafts[plot], x, fit, options["level"])
        if output:
            write_table(drafts[output], table, _added_names(names), _cells(fit, mark))
    lines = np.array(table.lines)[table.body]
    notes = [f"line {table.lines[k]} holds totals or a note, not a row" for k in table.closing]
    return {
        "rows": len(x),
        "incomplete_rows": int(np.count_nonzero(~fit.valid)),
        "columns": [names[index] for index in values],
        "skipped_columns": {names[index]: why for index, why in sorted(skipped.items())},
        "outlier_count": int(np.count_nonzero(fit.outliers)),
        "outlier_lines": lines[fit.outliers].tolist(),
        "notes": notes + ([fit.caveat] if fit.caveat else []),
        "outputs": {kind: str(p) for kind, p in wanted.items()},
    }


def _earlier_results(names: list[str]) -> list[int]:
    plain = [re.sub(r"_\d+$", "", name) for name in names]
    starts = [k for k in range(len(plain)) if tuple(plain[k : k + len(ADDED)]) == ADDED]
    return [start + k for start in starts for k in range(len(ADDED))]


def _drop_uninformative(
    values: dict[int, np.ndarray], skipped: dict[int, str], named: bool
) -> None:
    """Such columns would put most rows on one plane, and so hide the outliers in the rest."""
    for index, column in list(values.items()):
        present = column[np.isfinite(column)]
        if not named and 2 * len(present) < len(column):
            skipped[index] = "mostly empty"
        elif (
            not named
            and len(values) > 1
            and 2 * np.sum(present == np.median(present)) > len(present)
        ):
            skipped[index] = "mostly one value"
        elif not named and len(values) > 1 and len(np.unique(present)) == 2 < len(present):
            skipped[index] = "only two values"
        else:
            continue
        del values[index]
    if len(values) > 1:
        plain = mcd(np.column_stack(list(values.values())), h=1.0, device="cpu")
        for index in [list(values)[k] for k in plain.dependent_columns]:
            skipped[index] = "constant, or follows from the others"
            del values[index]
    if not values:
        raise InputError(
            f"no column holds measurements; name the columns with {spelled('columns', ...)}"
        )


def _added_names(taken: list[str]) -> list[str]:
    suffixes = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    options = ([name + suffix for name in ADDED] for suffix in suffixes)
    return next(names for names in options if set(names).isdisjoint(taken))


def _cells(fit: Mcd, mark: str) -> list[tuple[str, ...]]:
    fields = (np.sqrt(fit.distances), fit.p_values, fit.outliers, fit.valid)
    return [
        (f"{distance:.6g}".replace(".", mark), f"{p:.4g}".replace(".", mark), f"{flag:d}")
        if valid
        else ("", "", "")
        for distance, p, flag, valid in zip(*(field.tolist() for field in fields), strict=True)
    ]


def _draw(path: Path, x: np.ndarray, fit: Mcd, level: float) -> None:
    from ..io.plots.panels import draw_distances  # Matplotlib is slow to import.

    distances = np.sqrt(np.c_[mcd(x, h=1.0, device="cpu").distances, fit.distances])
    cutoffs = float(chi_square(x.shape[1], level)) ** 0.5, fit.cutoff**0.5
    draw_distances(path, distances, fit.outliers, cutoffs)
