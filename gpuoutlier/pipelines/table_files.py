"""Outliers from a table in a file."""

import itertools
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..api.mcd import mcd, mcd_batch
from ..api.outliers import find_outliers, groups_of
from ..covariance.cutoffs import chi_square
from ..errors import InputError, ReliabilityWarning
from ..io.outputs import check_suffix, staged
from ..io.plots.pictures import PICTURE_SUFFIXES
from ..io.tables.closing_rows import ends_in_sums
from ..io.tables.columns import index_of, measurements
from ..io.tables.delimited import Table, read_table, write_table
from ..io.tables.numerals import inert
from ..options import spelled

ADDED = ("distance", "p_value", "outlier")
_BLAME = "blame"
_NAMING = ("not numbers", "identifiers", "dates", "it numbers the rows")  # in order of preference


class Flags(NamedTuple):
    outliers: np.ndarray
    distances: np.ndarray  # squared; NaN for a row that was not judged
    p_values: np.ndarray
    blamed: np.ndarray | None  # each row's column
    caveats: list[str]


def flag_table(
    path: Path, output: Path | None, plot: Path | None, *, columns: Sequence[str],
    decimal: str | None, overwrite: bool, by: Sequence[str] = (), blame: bool = False,
    cutoff: str | None = None, **options: Any,
) -> dict[str, Any]:  # fmt: skip
    """Write the outputs that have a path, and return a summary fit for JSON.

    A `cutoff` asks for the textbook `mcd` in place of `find_outliers`.
    """
    wanted = {kind: p for kind, p in (("table", output), ("plot", plot)) if p is not None}
    if output:
        check_suffix(
            output, "the table", dict.fromkeys((".csv", ".tsv", ".txt", path.suffix.lower()))
        )
    if plot:
        check_suffix(plot, "the plot", PICTURE_SUFFIXES)
    if blame and cutoff:
        raise InputError(f"{spelled('blame')} does not apply with {spelled('cutoff')}")
    with staged(list(wanted.values()), inputs=[path], overwrite=overwrite) as drafts:
        table = read_table(path)
        names, grouping = table.names, [index_of(table.names, name) for name in by]
        with warnings.catch_warnings(action="ignore", category=ReliabilityWarning):
            values, mark, skipped = _chosen_columns(table, columns, decimal, grouping, bool(cutoff))
            x, used = np.column_stack(list(values.values())), [names[index] for index in values]
            groups = _joined_cells(table, grouping) if by else None
            found = (
                _textbook(x, groups, cutoff, options) if cutoff else _everyday(x, groups, options)
            )
            if plot:
                _draw(drafts[plot], x, found, options["level"])
        if output:
            added, cells = _added_names(names), _cells(found, mark)
            if blame and found.blamed is not None:
                added.insert(0, added[0].replace(ADDED[0], _BLAME))
                causes = zip(found.outliers.tolist(), found.blamed.tolist(), cells, strict=True)
                cells = [(_quoted(used[k]) * is_odd, *own) for is_odd, k, own in causes]
            write_table(drafts[output], table, added, cells)
    lines, odd = np.array(table.lines)[table.body], np.flatnonzero(found.outliers)
    labels = _row_labels(table, skipped)
    notes = [f"line {table.lines[k]} holds totals or a note, not a row" for k in table.closing]
    return {
        "rows": len(x),
        "judged_rows": int(np.count_nonzero(~np.isnan(found.p_values))),
        "incomplete_rows": int(np.count_nonzero(~np.isfinite(x).all(axis=1))),
        "columns": used,
        "skipped_columns": {names[index]: why for index, why in sorted(skipped.items())},
        "outlier_count": len(odd),
        "outlier_lines": lines[odd].tolist(),
        "outliers": [
            {
                "line": int(lines[row]),
                "label": labels and labels[row].strip(),
                "group": None if groups is None else groups[row],
                "column": None if found.blamed is None else used[found.blamed[row]],
                "p_value": float(found.p_values[row]),
            }
            for row in odd[np.lexsort((-found.distances[odd], found.p_values[odd]))].tolist()
        ],
        "notes": notes + found.caveats,
        "outputs": {kind: str(p) for kind, p in wanted.items()},
    }


def _everyday(x: np.ndarray, groups: np.ndarray | None, options: dict[str, Any]) -> Flags:
    found = find_outliers(x, by=groups, **options)
    blamed = np.nan_to_num(found.contributions).argmax(axis=1)
    caveats = [found.caveat] if found.caveat else []
    return Flags(found.outliers, found.distances, found.p_values, blamed, caveats)


def _textbook(
    x: np.ndarray, groups: np.ndarray | None, cutoff: Any, options: dict[str, Any]
) -> Flags:
    members = [np.arange(len(x))] if groups is None else groups_of(groups, len(x))
    fits = mcd_batch([x[rows] for rows in members], cutoff=cutoff, **options)
    if len(fits.errors) == len(fits):
        raise InputError(fits.errors[0])
    found = Flags(
        np.zeros(len(x), bool), np.full(len(x), np.nan), np.full(len(x), np.nan), None, []
    )
    for rows, fit in zip(members, fits, strict=True):
        if not fit.error:
            found.outliers[rows], found.distances[rows] = fit.outliers, fit.distances
            found.p_values[rows] = fit.p_values
        if text := fit.error or fit.caveat:
            found.caveats.append(text if groups is None else f"{groups[rows[0]]}: {text}")
    return found


def _chosen_columns(
    table: Table,
    columns: Sequence[str],
    decimal: str | None,
    grouping: list[int],
    is_textbook: bool,
) -> tuple[dict[int, np.ndarray], str, dict[int, str]]:
    values, mark, skipped = measurements(table, columns, decimal, grouping=grouping)
    if ends_in_sums(values.values()):
        table.closing.insert(0, table.body.pop())
        values, mark, skipped = measurements(table, columns, decimal, grouping=grouping)
    for index in () if columns else _earlier_results(table.names):
        values.pop(index, None)
        skipped[index] = "an earlier result"
    for index, column in list(values.items()):
        if not columns and (why := _uninformative(column, len(values) > 1, is_textbook)):
            skipped[index] = why
            del values[index]
    for index in _dependent(values):
        skipped[index] = "constant, or follows from the others"
        del values[index]
    if not values:
        raise InputError(
            f"no column holds measurements; name the columns with {spelled('columns', ...)}"
        )
    return values, mark, skipped


def _earlier_results(names: list[str]) -> list[int]:
    plain = [re.sub(r"_\d+$", "", name) for name in names]
    starts = [k for k in range(len(plain)) if tuple(plain[k : k + len(ADDED)]) == ADDED]
    blames = [start - 1 for start in starts if plain[start - 1] == _BLAME]
    return blames + [start + k for start in starts for k in range(len(ADDED))]


def _uninformative(column: np.ndarray, has_others: bool, is_textbook: bool) -> str | None:
    """For `mcd`, gaps lose whole rows, and ties put most rows on one plane."""
    present = column[np.isfinite(column)]
    if is_textbook and 2 * len(present) < len(column):
        return "mostly empty"
    if is_textbook and has_others and 2 * np.sum(present == np.median(present)) > len(present):
        return "mostly one value"
    if has_others and len(levels := np.unique(present)) <= 2 < len(present):
        if len(levels) == 1:
            return "constant, or follows from the others"
        # A column of zeros with one amount in it is no category.
        return (
            "only two values"
            if np.ptp(levels) == 1 or 1 < np.sum(present == levels[0]) < len(present) - 1
            else None
        )
    return None


def _dependent(values: dict[int, np.ndarray]) -> list[int]:
    """None, if the complete rows are too few to tell."""
    if len(values) < 2:
        return []
    x = np.column_stack(list(values.values()))
    is_complete = np.isfinite(x).all(axis=1)
    if is_complete.sum() < len(values) + 2:
        return []
    found = mcd(x, h=1.0, device="cpu").dependent_columns
    # A column that varies only in the other rows is no constant.
    varies = [np.ptp(own[np.isfinite(own)]) > 0 == np.ptp(own[is_complete]) for own in x.T]
    return [list(values)[k] for k in found if not varies[k]]


def _joined_cells(table: Table, indices: list[int]) -> np.ndarray:
    cells = zip(*(map(str.strip, table.column(index)) for index in indices), strict=True)
    return np.array([", ".join(own) for own in cells], object)


def _row_labels(table: Table, skipped: dict[int, str]) -> list[str] | None:
    """The cells of the first column that tells most of the rows apart."""
    for why in _NAMING:
        for index in sorted(k for k in skipped if skipped[k] == why):
            if 2 * len(set(cells := table.column(index))) > len(cells):
                return cells
    return None


def _added_names(taken: list[str]) -> list[str]:
    suffixes = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    options = ([name + suffix for name in ADDED] for suffix in suffixes)
    return next(names for names in options if set(names).isdisjoint(taken))


def _quoted(name: str) -> str:
    """A column's name as a cell, which the writer quotes if it holds the delimiter."""
    return inert(" ".join(name.replace('"', "'").split()))


def _cells(found: Flags, mark: str) -> list[tuple[str, ...]]:
    fields = (np.sqrt(found.distances), found.p_values, found.outliers)
    return [
        (f"{distance:.6g}".replace(".", mark), f"{p:.4g}".replace(".", mark), f"{flag:d}")
        if p >= 0
        else ("", "", "")
        for distance, p, flag in zip(*(field.tolist() for field in fields), strict=True)
    ]


def _draw(path: Path, x: np.ndarray, found: Flags, level: float) -> None:
    """Each row has its own cutoff, so it is drawn at the distance that has its p-value."""
    from scipy import special

    from ..io.plots.panels import draw_distances  # Matplotlib is slow to import.

    columns, known = x.shape[1], np.ma.masked_invalid(x)
    filled = np.where(known.mask, np.ma.median(known, axis=0).filled(0), x)
    if len(x) >= columns + 2:
        classical = mcd(filled, h=1.0, cutoff="chi2", device="cpu").distances
    else:
        classical = (((filled - filled.mean(axis=0)) / (filled.std(axis=0) + 1e-300)) ** 2).sum(
            axis=1
        )
    robust, cut = special.chdtri(columns, found.p_values), float(chi_square(columns, level)) ** 0.5
    draw_distances(path, np.sqrt(np.c_[classical, robust]), found.outliers, (cut, cut))
