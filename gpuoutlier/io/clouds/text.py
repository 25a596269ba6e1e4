"""Clouds as text: XYZ, PTS, CSV and the like, written back with the cells as they were typed.

The first lines give the layout. NumPy reads the rest if it is as regular as they are; otherwise
the table reader does, which is slower but takes whatever a spreadsheet saves.
"""

import dataclasses
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...errors import FileError, InputError
from ..tables.closing_rows import may_close
from ..tables.columns import measurements
from ..tables.delimited import Table, extended, text_lines, write_lines
from ..tables.numerals import is_number, is_text, parse_column
from .source import Columns, FormatError, Source, cells_of, miscounted
from .text_layout import COMMENT, PROBED, find_layout

_COMMENT_LINE = re.compile(rb"(?m)^%b.*" % COMMENT.pattern.encode())
_WHOLE = re.compile(r"[-+]?\d+", re.ASCII)


class TextFile(Source):
    def __init__(self, path: Path, mark: str | None) -> None:
        self.path, self.data, self.given_mark = path, path.read_bytes(), mark
        self.mark, self.rows = mark or ".", 0
        head = b"".join(itertools.islice(io.BytesIO(self.data), PROBED))
        try:  # Lines that end in a bare carriage return are for the table reader.
            self._lay_out(self.data if re.search(rb"\r(?!\n)", head) else head)
            if not self.whole and not self._ends_as_it_begins():
                self._lay_out(self.data)
        except FileError:  # The head may be all comments, or end within a quoted cell.
            self._lay_out(self.data)

    def _lay_out(self, data: bytes) -> None:
        self.table, self.counts = find_layout(self.path, text_lines(self.path, data))
        self.whole = len(data) == len(self.data)  # or else the table is only the first lines
        self.names, self.named = self.table.names, self.table.header is not None

    def _ends_as_it_begins(self) -> bool:
        """Or else the first lines may be all preamble."""
        tail = _COMMENT_LINE.sub(b"", self.data[-10_000:]).rstrip().rpartition(b"\n")[2]
        late = tail.decode("latin-1").split(self.table.delimiter.strip(" ") or None)
        early = self.table.cells[self.table.body[-1]]
        return len(early) == len(late) and not any(
            is_text(first) and is_number(last) for first, last in zip(early, late, strict=True)
        )

    def numbers(self, indices: Sequence[int]) -> list[np.ndarray]:
        columns = None if self.whole else self._by_numpy(indices)
        if columns is None:
            if not self.whole:
                self._lay_out(self.data)
            _check_lengths(self.table, max(indices) + 1)
            columns = self._by_table(indices)
        self.rows = len(columns[0])
        if self.counts and sum(self.counts.values()) != self.rows:
            raise miscounted(sum(self.counts.values()), self.rows)
        return columns

    def _by_table(self, indices: Sequence[int]) -> list[np.ndarray]:
        table, mark = self.table, self.given_mark
        if not mark and not any("," in "".join(table.column(index)) for index in indices):
            mark = "."
        # Positions are safe from repeated names, but not from names that are numbers.
        if any(name.isdecimal() for name in table.names):
            table = dataclasses.replace(table, header=None)
        found = measurements(table, [str(index + 1) for index in indices], mark, any_unit=False)
        self.mark = found.mark
        return [found.values[index] for index in indices]

    def _by_numpy(self, indices: Sequence[int]) -> list[np.ndarray] | None:
        table = self.table
        try:
            self._by_table(indices)  # for the decimal mark
        except InputError:
            return None
        body = self.data[self._head_size() :]
        if b"#" in body or b"/" in body or b"%" in body:
            body = _COMMENT_LINE.sub(b"", body)
        if b'"' in body or b"\0" in body or may_close(body[-2000:].decode("latin-1")):
            return None
        if self.mark == ",":
            if b"." in body or table.delimiter == ",":
                return None
            body = body.replace(b",", b".")
        # Naming every column makes NumPy check the length of each row.
        fields = [(str(k), "f8" if k in indices else "S1") for k in range(table.width)]
        delimiter = table.delimiter.strip(" ") or None
        try:
            rows = np.loadtxt(
                io.BytesIO(body), fields, None, delimiter, ndmin=1, encoding="latin-1"
            )
        except ValueError:
            return None
        return [rows[str(index)] for index in indices]

    def _head_size(self) -> int:
        """The bytes before the first point."""
        stream = io.BytesIO(self.data)
        for _ in range(self.table.lines[self.table.body[0]] - 1):
            stream.readline()
        return max(stream.tell(), 3 * self.data.startswith(b"\xef\xbb\xbf"))

    def _spans(self, lines: list[str]) -> tuple[Sequence[int], Sequence[int], Sequence[int]]:
        """For each point: its first and last line, from 0, and how many cells it lacks."""
        table = self.table
        if not self.whole:
            rest: Sequence[int] = range(table.lines[table.body[0]] - 1, len(lines))
            if len(rest) != self.rows:
                rest = [k for k in rest if lines[k].strip() and not COMMENT.match(lines[k])]
            return rest, rest, [0] * len(rest)
        starts = table.lines
        return (
            [starts[k] - 1 for k in table.body],
            [starts[k + 1] - 2 for k in table.body],
            [table.width - len(table.cells[k]) for k in table.body],
        )

    def attributes(self, as_text: bool) -> list[tuple[str, np.ndarray]]:
        if self.whole:
            columns = [self.table.column(index) for index in range(self.table.width)]
        else:
            lines = text_lines(self.path, self.data.removeprefix(b"\xef\xbb\xbf"))
            delimiter = self.table.delimiter.strip(" ") or None
            rows = (lines[k].rstrip("\r\n").split(delimiter) for k in self._spans(lines)[0])
            cells = list(itertools.chain.from_iterable(rows))
            columns = [cells[index :: self.table.width] for index in range(self.table.width)]
        arrays = [
            np.array(cells, object) if as_text else _typed(cells, self.mark) for cells in columns
        ]
        if not as_text:
            for index, values in zip(self.axes, self.numbers(self.axes), strict=True):
                arrays[index] = values
        names = self.names if self.named else [name.replace(" ", "_") for name in self.names]
        return list(zip(names, arrays, strict=True))

    def write(self, path: Path, keep: np.ndarray, labels: Columns) -> None:
        lines, table = text_lines(self.path, self.data), self.table
        delimiter = table.delimiter
        gap = delimiter + "nan" * (delimiter == " ")
        added = map(delimiter.join, zip(*map(self._cells, labels.values()), strict=True))
        for first, last, lacking, kept in zip(*self._spans(lines), keep.tolist(), strict=True):
            if not kept:
                lines[first : last + 1] = [""] * (last + 1 - first)
            elif labels:  # Calling `extended` for each of millions of lines takes seconds.
                line = lines[last]
                content = line.rstrip("\r\n")
                lines[last] = (
                    f"{content}{gap * lacking}{delimiter}{next(added)}{line[len(content) :]}"
                )
        if labels and table.header is not None:
            last = table.lines[table.header + 1] - 2
            padding = [""] * (table.width - len(table.cells[table.header]))
            lines[last] = extended(lines[last], [*padding, *labels], table.delimiter)
        if not keep.all():
            for number, k in enumerate(self.counts):  # Several scans become one.
                lines[k] = "" if number else re.sub(r"\d+", str(keep.sum()), lines[k])
        write_lines(path, lines)

    def _cells(self, label: np.ndarray) -> list[str]:
        cells = cells_of(label)
        if self.mark == ".":
            return cells
        form = '"{}"' if self.table.delimiter == "," else "{}"
        return [form.format(cell.replace(".", ",")) if "." in cell else cell for cell in cells]


def _check_lengths(table: Table, needed: int) -> None:
    """Spreadsheets drop empty cells at a row's end, but elsewhere a short row is a damaged one."""
    for k in table.body if table.delimiter == " " else table.body[-1:]:
        if (count := len(table.cells[k])) < needed:
            raise FormatError(
                f"it is cut short or damaged: line {table.lines[k]} has {count} of the {needed} "
                "cells needed"
            )


def _typed(cells: list[str], mark: str) -> np.ndarray:
    """Whole numbers, other numbers, or else text. A code such as 007 is text."""
    bare = [cell.strip() for cell in cells]
    if all(map(_WHOLE.fullmatch, bare)):
        if any(len(cell) > 20 or (cell[0] == "0" and len(cell) > 1) for cell in bare):
            return np.array(cells, object)
        whole = list(map(int, bare))
        largest = max(map(abs, whole))
        return np.array(whole, "i4" if largest < 2**31 else "i8" if largest < 2**63 else object)
    values, bad = parse_column(bare, mark)
    return np.array(cells, object) if bad.any() else values
