"""Delimited text as spreadsheets save it, read so that it can be written back untouched."""

import collections
import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import FileError
from .closing_rows import closing_count
from .inputs import require_file
from .numerals import MARKS, is_number, parse, unit_of

_DELIMITERS = "\t;,| "  # in the order in which they win a tie
_BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"
_PROBED = 300  # records from which the layout is worked out


@dataclass(frozen=True)
class Table:
    """Records hold the file's own text, line ending included, and their cells."""

    delimiter: str
    texts: list[str]
    cells: list[list[str]]
    lines: list[int]  # where each record starts, from 1
    header: int | None  # which record
    body: list[int]  # the records that hold data
    width: int
    closing: list[int]  # the totals and notes below them

    @property
    def names(self) -> list[str]:
        given = [] if self.header is None else [cell.strip() for cell in self.cells[self.header]]
        padded = itertools.islice(itertools.chain(given, itertools.repeat("")), self.width)
        return [name or f"column {k}" for k, name in enumerate(padded, 1)]

    def column(self, index: int) -> list[str]:
        records = map(self.cells.__getitem__, self.body)
        return [cells[index] if index < len(cells) else "" for cells in records]


def read_table(path: Path) -> Table:
    require_file(path)
    lines = text_lines(path, path.read_bytes())
    return parse_table(path, lines, lambda cell: is_number(cell) or bool(unit_of(cell)))


def text_lines(path: Path, data: bytes) -> list[str]:
    # Bytes that are not UTF-8 pass through unchanged.
    text = data.decode("utf-8", "surrogateescape")
    if "\0" in text:
        raise FileError(
            f"cannot read {path}: it has NUL bytes, like a workbook or UTF-16; save it as CSV UTF-8"
        )
    return io.StringIO(text, newline="").readlines()


def parse_table(path: Path, lines: list[str], is_value: Callable[[str], bool]) -> Table:
    """The layout is that in which most cells pass `is_value`."""
    delimiter = max(_DELIMITERS, key=lambda candidate: _fitness(lines, candidate, is_value))
    try:
        texts, cells, starts = _records(lines, delimiter)
    except csv.Error as error:
        raise FileError(f"cannot read {path}: {error}") from error

    filled = [k for k, record in enumerate(cells) if _holds_data(record)]
    header, first = _find_header(cells, filled, is_value)
    if first is None:
        raise FileError(f"cannot read {path}: it has no rows of numbers")
    repeated = None if header is None else cells[header]
    body = [k for k in filled if k >= first and cells[k] != repeated]
    end = len(body) - closing_count([cells[k] for k in body], is_value)
    body, closing = body[:end], body[end:]
    width = max(len(cells[k]) for k in [*body, first if header is None else header])
    if header is not None:
        named = len(cells[header])
        for k in body:
            if len(cells[k]) > named and any(cell.strip() for cell in cells[k][named:]):
                raise FileError(
                    f"cannot read {path}: line {starts[k]} has {len(cells[k])} cells, but the "
                    f"header on line {starts[header]} has {named}"
                )
    return Table(delimiter, texts, cells, starts, header, body, width, closing)


def _holds_data(cells: list[str]) -> bool:
    text = "".join(cells).strip()
    return bool(text) and not re.match(r"#(\s|$)|sep=.?$|```", text)


def _records(
    lines: list[str], delimiter: str, most: int | None = None
) -> tuple[list[str], list[list[str]], list[int]]:
    bare: Iterable[str] = itertools.chain(
        (line.removeprefix(_BOM) for line in lines[:1]), lines[1:]
    )
    if delimiter == " ":
        bare = (line.strip() + "\n" for line in bare)
    reader = csv.reader(bare, delimiter=delimiter, skipinitialspace=True)
    texts, cells, starts, start = [], [], [], 0
    for record in itertools.islice(reader, most):
        text = "".join(lines[start : reader.line_num])
        if reader.line_num - start > 1 and text.count('"') % 2:
            raise csv.Error(f"a quotation mark on line {start + 1} is never closed")
        texts.append(text)
        cells.append(record)
        starts.append(start + 1)
        start = reader.line_num
    return texts, cells, starts


def _fitness(
    lines: list[str], delimiter: str, is_value: Callable[[str], bool]
) -> tuple[float, bool]:
    """The right delimiter leaves no digit stuck to another cell, in rows of one width."""
    try:
        records = [cells for cells in _records(lines, delimiter, _PROBED)[1] if _holds_data(cells)]
    except csv.Error:
        return 0.0, False
    widths = collections.Counter(map(len, records))
    width = max(widths, key=widths.__getitem__, default=0)
    numeric = sum(len(cells) == width and any(map(is_value, cells)) for cells in records)
    headed = any(len(cells) == width and not any(map(is_value, cells)) for cells in records[:20])
    # Without a header to agree, commas may be decimal marks and spaces part of the text.
    trust = 1.0 if headed or (width > 1 and delimiter not in ", ") else 0.8 if width > 1 else 0.7
    return numeric * (trust if width > 1 else trust - 0.1), width > 1


def _find_header(
    cells: list[list[str]], filled: list[int], is_value: Callable[[str], bool]
) -> tuple[int | None, int | None]:
    """The header, if any, and the first record of data. Titles and notes may come before."""
    probed = filled[:_PROBED]
    kinds = {k: {i for i, cell in enumerate(cells[k]) if is_value(cell)} for k in probed}
    counts = collections.Counter(i for kind in kinds.values() for i in kind)
    numeric = {i for i, count in counts.items() if 2 * count >= max(counts.values())}

    def has_text(k: int) -> bool:
        present = (cells[k][i] for i in numeric if i < len(cells[k]))
        return any(all(parse(cell, mark) is None for mark in MARKS) for cell in present)

    def is_data(k: int) -> bool:
        return 2 * len(kinds[k] & numeric) > len(numeric)

    first = next((k for k in probed if is_data(k) and not has_text(k)), None)
    if first is None:
        first = next((k for k in probed if is_data(k)), None)
    if first is None:
        return None, None
    above = [k for k in probed if k < first and len(cells[k]) > max(numeric)]
    labels = [k for k in above if has_text(k) and not is_data(k)] or [
        k for k in above if has_text(k)
    ]
    if not labels:
        following = [k for k in probed if k > first]
        if following and _are_names(
            *([cells[k][i] for i in sorted(kinds[k])] for k in (first, following[0]))
        ):
            return first, following[0]
        return None, min([first, *(k for k in above if kinds[k] & numeric)])
    fullest = max(labels, key=lambda k: sum(bool(cell.strip()) for cell in cells[k]))
    below = (k for k in probed if k > labels[-1])
    # Dashes under the names are a rule, or a row of units for columns that have none.
    return fullest, next(k for k in below if "".join(cells[k]).strip("- "))


def _are_names(first: list[str], second: list[str]) -> bool:
    """Evenly rising whole numbers, such as years or wavelengths, above a row unlike them."""
    if not all(cell.strip().isdecimal() for cell in first):
        return False
    numbers = [int(cell) for cell in first]
    steps = {later - earlier for earlier, later in itertools.pairwise(numbers)}
    even = steps == {1} or (len(steps) == 1 and len(numbers) > 2 and min(steps) > 0)
    years = all(1800 < number < 2200 for number in numbers)
    return even and (years or not all(cell.strip().isdecimal() for cell in second))


def write_table(
    path: Path, table: Table, names: Sequence[str], rows: Sequence[Sequence[str]]
) -> None:
    """The file as it was, with more cells at the end of the header and of each record of data."""
    added = dict(zip(table.body, rows, strict=True))
    if table.header is not None:
        added[table.header] = names
    texts = list(table.texts)
    for k, cells in added.items():
        padding = [""] * (table.width - len(table.cells[k]))
        texts[k] = extended(texts[k], [*padding, *cells], table.delimiter)
    write_lines(path, texts)


def extended(line: str, cells: Iterable[str], delimiter: str) -> str:
    content = line.rstrip("\r\n")
    quoted = [f'"{cell}"' if delimiter in cell else cell for cell in cells]
    return delimiter.join([content, *quoted]) + line[len(content) :]


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_bytes("".join(lines).encode("utf-8", "surrogateescape"))
