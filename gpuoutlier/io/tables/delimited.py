"""Delimited text as spreadsheets save it, read so that it can be written back untouched."""

import collections
import csv
import functools
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import FileError
from ..inputs import require_file
from .closing_rows import closing_count
from .numerals import is_number, is_text, unit_of

_DELIMITERS = "\t;,| "  # in the order in which they win a tie
_BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"
_PROBED = 300  # records from which the layout is worked out
_LONGEST_TITLE = 100  # rows of nothing but numbers
_UNCLOSED = "a quotation mark on line {} is not closed within its row"
_DIGIT = re.compile(r"[0-9]")
_NO_DATA = re.compile(r"\s*(?:$|#(?:\s|$)|sep=.?\s*$|```)")

Cells = tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """A record is a line, or several if a quoted cell has breaks."""

    delimiter: str
    texts: list[str]  # the lines, with their endings
    cells: list[Cells]  # of each record
    lines: list[int]  # where each record starts, from 1, and where another would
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
    is_value = functools.cache(is_value)
    probed = probe(lines, lambda line: _DIGIT.search(line) and not line.startswith("# "))
    try:
        delimiter = max(_DELIMITERS, key=lambda each: _fitness(lines, probed, each, is_value))
        cells, starts = _records(lines, delimiter)
    except csv.Error as error:
        raise FileError(f"cannot read {path}: {error}") from error

    filled = [k for k, text in enumerate(map("".join, cells)) if not _NO_DATA.match(text)]
    numbered = probe(filled, lambda k: any(map(_DIGIT.search, cells[k])))
    numeric = _numeric_columns([cells[k] for k in numbered], is_value)
    if len(cells) < len(lines):
        _check_quotes(path, lines, starts, delimiter, numeric)
    header, first = _find_header(cells, filled, numeric, is_value)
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
    return Table(delimiter, lines, cells, starts, header, body, width, closing)


def probe[T](rows: Sequence[T], is_telling: Callable[[T], object]) -> list[T]:
    """Some from all over and as many from the end, so that no preamble outvotes the data."""
    spread = rows[:: 1 + 2 * len(rows) // _PROBED] if len(rows) > _PROBED else ()
    last = itertools.islice(filter(is_telling, reversed(rows)), _PROBED // (2 if spread else 1))
    return [*filter(is_telling, spread), *last] or list(rows[-_PROBED:])


def _split(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _records(lines: list[str], delimiter: str) -> tuple[list[Cells], list[int]]:
    reader = _split([line.removeprefix(_BOM) for line in lines[:1]] + lines[1:], delimiter)
    cells, starts = [], [1]
    try:
        for record in reader:
            cells.append(tuple(record))  # Millions of lists would keep the garbage collector busy.
            starts.append(reader.line_num + 1)
    except csv.Error as error:  # A cell has outgrown the module's limit.
        if reader.line_num > starts[-1]:
            raise csv.Error(_UNCLOSED.format(starts[-1])) from error
        raise
    return cells, starts


def _check_quotes(
    path: Path, lines: list[str], starts: list[int], delimiter: str, numeric: set[int]
) -> None:
    for start, end in itertools.pairwise(starts):
        if end - start == 1:
            continue
        spanned = lines[start - 1 : end - 1]
        if "".join(spanned).count('"') % 2:
            raise FileError(f"cannot read {path}: {_UNCLOSED.format(start)}")
        if _are_rows(spanned, delimiter, numeric):
            raise FileError(
                f"cannot read {path}: the quotation marks on lines {start} and {end - 1} make one "
                "cell of the rows between them; remove or replace them"
            )


def _are_rows(lines: list[str], delimiter: str, numeric: set[int]) -> bool:
    """Of the lines of a record with a real break in a cell, at most one is a row by itself."""
    rows = (
        cells
        for cells in _split((line.replace('"', "x") for line in lines), delimiter)
        if len(cells) > max([1, *numeric])
        and 2 * sum(is_text(cells[i]) for i in numeric) <= len(numeric)
    )
    return len(list(itertools.islice(rows, 2))) == 2


def _fitness(
    lines: list[str], probed: list[str], delimiter: str, is_value: Callable[[str], bool]
) -> tuple[float, bool]:
    """The right delimiter leaves no digit stuck to another cell, in rows of one width."""

    def rows(some: list[str]) -> Iterator[list[str]]:
        # Line by line, since a lone quotation mark would hide the lines after it.
        alone = (next(_split([line.removeprefix(_BOM)], delimiter)) for line in some)
        return (cells for cells in alone if not _NO_DATA.match("".join(cells)))

    widths = collections.Counter(len(cells) for cells in rows(probed) if any(map(is_value, cells)))
    if not widths:
        return 0.0, False
    [(width, numeric)] = widths.most_common(1)
    first = itertools.islice((cells for cells in rows(lines) if len(cells) == width), 20)
    headed = any(not any(map(is_value, cells)) for cells in first)
    # Without a header to agree, commas may be decimal marks and spaces part of the text.
    trust = 1.0 if headed or (width > 1 and delimiter not in ", ") else 0.8 if width > 1 else 0.7
    return numeric * (trust if width > 1 else trust - 0.1), width > 1


def _numeric_columns(rows: list[Cells], is_value: Callable[[str], bool]) -> set[int]:
    counts = collections.Counter(i for row in rows for i, cell in enumerate(row) if is_value(cell))
    most = max(counts.values(), default=0)
    return {i for i, count in counts.items() if 2 * count >= most}


def _find_header(
    cells: list[Cells], filled: list[int], numeric: set[int], is_value: Callable[[str], bool]
) -> tuple[int | None, int | None]:
    """The header, if any, and the first record of data. Titles and notes may come before."""
    is_word = functools.cache(is_text)

    def values(k: int) -> list[int]:
        return [i for i, cell in enumerate(cells[k]) if is_value(cell)]

    def has_text(k: int) -> bool:
        return any(is_word(cells[k][i]) for i in numeric if i < len(cells[k]))

    def is_data(k: int) -> bool:
        return 2 * len(numeric.intersection(values(k))) > len(numeric)

    early = list(itertools.islice(filter(is_data, filled), _PROBED))
    if not early:
        return None, None
    first = next((k for k in early if not has_text(k)), early[0])
    place, last_column = filled.index(first), max(numeric)
    above = [k for k in filled[:place] if len(cells[k]) > last_column]
    labels = [k for k in above if has_text(k) and not is_data(k)] or [
        k for k in above if has_text(k)
    ]
    if not labels:
        following = filled[place + 1 : place + 2]
        if following and _are_names(
            *([cells[k][i] for i in values(k)] for k in (first, following[0]))
        ):
            return first, following[0]
        wordless = [k for k in filled[:place] if not any(map(is_word, cells[k]))]
        rows = [k for k in above if numeric.intersection(values(k))]
        rows += wordless if len(wordless) > _LONGEST_TITLE else set(wordless) & set(above)
        return None, min([first, *rows])
    fullest = max(labels, key=lambda k: sum(bool(cell.strip()) for cell in cells[k]))
    below = (k for k in filled if k > labels[-1])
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
        last = table.lines[k + 1] - 2
        texts[last] = extended(texts[last], [*padding, *cells], table.delimiter)
    write_lines(path, texts)


def extended(line: str, cells: Iterable[str], delimiter: str) -> str:
    content = line.rstrip("\r\n")
    quoted = [f'"{cell}"' if delimiter in cell else cell for cell in cells]
    return delimiter.join([content, *quoted]) + line[len(content) :]


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_bytes("".join(lines).encode("utf-8", "surrogateescape"))
