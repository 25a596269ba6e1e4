"""Decides which columns of a table hold measurements, and with which decimal mark."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...options import spelled
from .column_roles import role
from .delimited import Table
from .numerals import MARKS, parse_column, usual_unit

_PROBED = 1000  # cells from which to tell a column of text


class Measurements(NamedTuple):
    values: dict[int, np.ndarray]  # by the column's index
    mark: str
    skipped: dict[int, str]  # and why


def measurements(
    table: Table,
    wanted: Sequence[str],
    mark: str | None,
    *,
    any_unit: bool = True,
    grouping: Sequence[int] = (),
) -> Measurements:
    """The wanted columns or, with none, all that hold numbers. None is one of `grouping`.

    With `any_unit`, a column may come out a thousand times too large or small, and its cells
    may name their unit.
    """
    marks = MARKS if mark is None else (mark,)
    readings, skipped = {}, {}
    for index in [index_of(table.names, name) for name in wanted] or range(table.width):
        if index in grouping:
            continue
        cells = table.column(index)
        probe = list(filter(str.strip, cells))
        probe = probe[:: 1 + len(probe) // _PROBED]
        if any_unit and (unit := usual_unit(probe)):
            cells, probe = ([c.strip().removesuffix(unit) for c in some] for some in (cells, probe))
        tries = [parse_column(probe, each) for each in MARKS]
        if not wanted and all(np.isfinite(values).sum() <= bad.sum() for values, bad in tries):
            skipped[index] = "not numbers"
            continue
        # A mark that fails on some cells needs no full reading, unless both do.
        sound = [each for each in marks if not tries[MARKS.index(each)][1].any()] or marks
        readings[index] = {each: parse_column(cells, each) for each in sound}
        best = min(readings[index].values(), key=lambda reading: reading[1].sum())[0]
        if not wanted and (why := role(table.names[index], best, probe)):
            skipped[index] = why
            del readings[index]

    possible = {index: _possible_marks(table, index, found) for index, found in readings.items()}
    certain = {found[0] for found in possible.values() if len(found) == 1}
    usual = next(iter(certain)) if len(certain) == 1 else None
    values = {}
    for index, found in possible.items():
        if len(found) == 1 or usual:
            values[index] = readings[index][found[0] if len(found) == 1 else str(usual)][0]
        else:
            by_point, by_comma = (readings[index][each][0] for each in found)
            values[index] = _either_way(table, index, by_point, by_comma, any_unit)
    return Measurements(values, mark or usual or ".", skipped)


def index_of(names: list[str], name: str) -> int:
    if names.count(name) == 1:
        return names.index(name)
    if name not in names and name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    problem = "several columns are" if name in names else "no column is"
    raise InputError(f"{problem} named {name!r}; give a position or one of {names}")


def _possible_marks(
    table: Table, index: int, readings: dict[str, tuple[np.ndarray, np.ndarray]]
) -> list[str]:
    if sound := [mark for mark, (_, bad) in readings.items() if not bad.any()]:
        return sound
    row = int(min((bad for _, bad in readings.values()), key=np.count_nonzero).argmax())
    raise InputError(
        f"{_cell(table, index, row)}, which is not a number like the others. Correct or empty it, "
        f"or choose the columns with {spelled('columns', ...)}"
    )


def _either_way(
    table: Table, index: int, by_point: np.ndarray, by_comma: np.ndarray, any_unit: bool
) -> np.ndarray:
    """The mark does not matter if it changes only the column's unit."""
    for factor in (1, 1000, 0.001) if any_unit else (1,):
        if np.allclose(by_point * factor, by_comma, rtol=1e-12, atol=0, equal_nan=True):
            return by_point
    row = int(np.argmax(abs(by_point - by_comma) > 0))
    raise InputError(
        f"{_cell(table, index, row)}, which could be a decimal or thousands; pass "
        f"{spelled('decimal', '.')} or {spelled('decimal', ',')}"
    )


def _cell(table: Table, index: int, row: int) -> str:
    line, cell = table.lines[table.body[row]], table.column(index)[row]
    return f"line {line}, column {table.names[index]!r}, holds {cell[:40]!r}"
