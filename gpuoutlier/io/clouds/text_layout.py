"""Finds the table in a text cloud, among comments and lines that count the points."""

import dataclasses
import re
from pathlib import Path
from typing import NamedTuple

from ...errors import FileError
from ..tables.delimited import Table, parse_table, probe
from ..tables.numerals import is_number, not_finite
from .axes import names_axes

# A spreadsheet's #N/A or #DIV/0! is a missing value.
COMMENT = re.compile(r"[ \t]*(?:#(?!N/A|[A-Z/0]+[!?])|//|%)+")
_COUNT = re.compile(r"\s*\d+\s*", re.ASCII)
_NUMBERS = re.compile(r"(?:[-+.\deE\s]|nan)*", re.ASCII | re.IGNORECASE)
_UNIT = re.compile(r"\(.*\)|\[.*\]")
PROBED = 400  # lines


class TextLayout(NamedTuple):
    table: Table  # with the line numbers of the file, but not its comments
    counts: dict[int, int]  # by the index of the line that gives it


def find_layout(path: Path, lines: list[str]) -> TextLayout:
    bare, comments, counts, started = list(lines), {}, {}, False
    bare[:1] = [line.removeprefix("\N{BYTE ORDER MARK}") for line in lines[:1]]
    suffix = path.suffix.lower()
    for k, line in enumerate(bare):
        if mark := COMMENT.match(line):
            comments[k], bare[k] = line[mark.end() :], "\n"
        elif (not started or suffix == ".pts") and _COUNT.fullmatch(line):
            counts[k], bare[k] = int(line), "\n"
        elif not started:
            started = any(map(_is_value, re.split(r"[\s,;|\"]", line)))
    sample = [line.strip() for line in probe(bare, str.strip) if _NUMBERS.fullmatch(line)]
    if suffix not in (".csv", ".tsv") and any(" " in line for line in sample):
        bare = [line.replace("\t", " ") for line in bare]
    table = _without_false_header(path, _under_axes(parse_table(path, bare, _is_value)))
    return TextLayout(table if table.header is not None else _named_by(comments, table), counts)


def _is_value(cell: str) -> bool:
    """An organised cloud may begin with thousands of points that are all NaN."""
    return is_number(cell) or bool(not_finite(cell.strip()))


def _under_axes(table: Table) -> Table:
    """A line of the preamble may have as many words as the header, or more."""
    if table.header is None or not table.body:
        return table
    width = max(len(table.cells[k]) for k in table.body)
    for k in reversed(range(table.header + 1, table.body[0])):
        if len(table.cells[k]) == width and names_axes(table.cells[k]):
            return dataclasses.replace(table, header=k, width=width)
    return table


def _without_false_header(path: Path, table: Table) -> Table:
    if table.header is None:
        return table
    cells = [cell.strip() for cell in table.cells[table.header]]
    if 2 * sum(map(_is_value, cells)) > len(cells):
        positions = [cell for cell in cells if cell]
        if table.delimiter != " " and positions == list(map(str, range(len(positions)))):
            return dataclasses.replace(table, header=None)  # as pandas names an array's columns
        return dataclasses.replace(table, header=None, body=[table.header, *table.body])
    width = max(len(table.cells[k]) for k in table.body)
    if table.delimiter != " " or len(cells) == width:
        return table
    # Spaces within the names, or within a title, would put the names over the wrong columns.
    names = [cell for cell in cells if not _UNIT.fullmatch(cell)]
    if len(names) == width:
        return _with_header(dataclasses.replace(table, width=width), table.header, names)
    if names_axes(names):
        raise FileError(
            f"cannot read {path}: line {table.lines[table.header]} has {len(names)} names, but "
            f"the rows have {width} cells"
        )
    return dataclasses.replace(table, header=None, width=width)


def _named_by(comments: dict[int, str], table: Table) -> Table:
    """CloudCompare and NumPy put the names in a comment."""
    for k in sorted((k for k in comments if k + 1 < table.lines[table.body[0]]), reverse=True):
        for delimiter in (table.delimiter.strip() or None, ",", None):
            names = [name.strip().strip('"') for name in comments[k].split(delimiter)]
            names = [name for name in names if not _UNIT.fullmatch(name)]
            if len(names) == table.width and names_axes(names):
                return _with_header(table, table.lines.index(k + 1), names)
    return table


def _with_header(table: Table, record: int, names: list[str]) -> Table:
    table.cells[record] = tuple(names)
    return dataclasses.replace(table, header=record)
