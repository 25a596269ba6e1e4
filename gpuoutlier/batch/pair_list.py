"""Reads a list of pairs, as a spreadsheet saves it or a person types it."""

import codecs
import csv
import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

from ..errors import FileError
from ..io.inputs import require_file
from ..io.tables.delimited import text_lines
from .finding import source_of, within
from .items import Item

_ROLES = {
    "reference": "reference", "before": "reference", "image": "image", "after": "image",
    "ignore": "ignore", "name": "name",
}  # fmt: skip
_NEEDED = ("reference", "image")
_DELIMITERS = "\t;|, "  # Commas and spaces come last, as a cell may hold them.
_FILE = re.compile(r'\.[A-Za-z]\w{1,6}"?(:|\s*$)|\*"?\s*$')
_UNFIT_FOR_A_NAME = re.compile(r'[\x00-\x1f<>:"|?*\\]|(^|/)(\.|/|$)')

Row = tuple[int, list[str]]  # its line, and its cells


def listed(path: Path, ignore: Sequence[str] = ()) -> list[Item]:
    """One item a row. A row's own `ignore` cells add to those given."""
    roles, rows = _read(path)
    folder, items = os.path.dirname(os.path.abspath(path)), []
    for line, cells in rows:
        given: dict[str | None, list[str]] = {role: [] for role in (None, *_ROLES.values())}
        for role, cell in zip(roles, cells, strict=False):
            given[role] += [cell] * bool(cell)
        items.append(_item(given, f"line {line} of {path.name}", folder, ignore))
    return items


def _read(path: Path) -> tuple[list[str | None], list[Row]]:
    """What each column holds, and the rows of pairs."""
    require_file(path)
    lines = text_lines(path, path.read_bytes().removeprefix(codecs.BOM_UTF8))
    readings = []
    for delimiter in _DELIMITERS:
        readings.append(rows := _rows(path, lines, delimiter))
        for k, (start, header) in enumerate(rows):
            roles = [_ROLES.get(re.sub(r"[\s_\d]+(file|path)?$", "", c.lower())) for c in header]
            if not (roles.count("reference") == roles.count("image") == 1 and rows[k + 1 :]):
                continue
            # Split at its spaces, a title such as "Before and after" looks like a header.
            below = dict(zip(roles, rows[k + 1][1], strict=False))
            if delimiter != " " or all(_FILE.search(below.get(r, "")) for r in _NEEDED):
                return roles, _under(path, start, header, rows[k + 1 :])
    rows = max(readings, key=lambda rows: sum(_is_pair(cells) for _, cells in rows))
    first = next((k for k, (_, cells) in enumerate(rows) if _is_pair(cells)), None)
    # Under a header that is not understood, the order of the columns would be a guess.
    if first is not None and all(sum(map(bool, cells)) < 2 for _, cells in rows[:first]):
        width = max(len(cells) for _, cells in rows)
        return ["reference", "image", *["ignore"] * width], rows[first:]
    raise FileError(
        f"cannot read {path}: it needs columns named reference and image, and rows of file names"
    )


def _rows(path: Path, lines: list[str], delimiter: str) -> list[Row]:
    """Without comments and empty rows."""
    bare = ("\n" if re.match(r'"?(#(\s|$)|sep=)|```', line) else line.strip(" ") for line in lines)
    reader = csv.reader(bare, delimiter=delimiter, skipinitialspace=True)
    rows, start = [], 1
    try:
        for cells in reader:
            # A note may run over several lines, but only one of them can name the pair.
            spanned = lines[start - 1 : reader.line_num]
            if len(spanned) > 1 and sum(_is_pair(line.split(delimiter)) for line in spanned) > 1:
                raise csv.Error
            rows.append((start, [cell.strip() for cell in cells]))
            start = reader.line_num + 1
    except csv.Error as error:
        raise FileError(
            f"cannot read {path}: one cell runs from line {start} to line {reader.line_num}; "
            "look for a lone quotation mark"
        ) from error
    return [row for row in rows if any(row[1])]


def _is_pair(cells: list[str]) -> bool:
    return len(cells) > 1 and any(map(_FILE.search, cells))


def _under(path: Path, start: int, header: list[str], rows: list[Row]) -> list[Row]:
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise FileError(
                f"cannot read {path}: line {line} has {len(cells)} cells, but the header on line "
                f"{start} has {len(header)}; put a cell that holds commas in quotation marks"
            )
    return [row for row in rows if row[1] != header]


def _item(
    given: dict[str | None, list[str]], place: str, folder: str, ignore: Sequence[str]
) -> Item:
    inputs: dict[str, Any] = {}
    stems, problem = [], None
    for role in _NEEDED:
        if given[role]:
            text = _with_slashes(given[role][0], folder)
            inputs[role] = source = source_of(text, folder)
            stems.append(_stem(source))
        else:
            problem = f"{place} names no {role}"
    if given["ignore"]:
        own = (within(folder, _with_slashes(text, folder)) for text in given["ignore"])
        inputs["ignore"] = [*ignore, *own]
    for name in given["name"][:1]:
        if not _UNFIT_FOR_A_NAME.search(name):
            return Item(name, inputs, problem)
        problem = f"{place} has the name {name!r}, which cannot name a file in the output folder"
    if problem:
        return Item(stems[-1][1] if stems else place, inputs, problem)
    (_, earlier), (parent, later) = stems
    return Item(later, inputs, None, (f"{parent}/{later}", f"{parent}/{earlier}_to_{later}"))


def _with_slashes(text: str, folder: str) -> str:
    """A list made on Windows may be run elsewhere."""
    if "\\" in text and not os.path.lexists(os.path.join(folder, text)):
        return text.replace("\\", "/")
    return text


def _stem(source: str | list[str]) -> tuple[str, str]:
    """The names of a source's folder and of its first file, without wildcards or suffix."""
    path = PurePath(os.path.normpath(source[0] if isinstance(source, list) else source))
    parent, stem = (re.sub(r"[*?]|^\.+", "", part) for part in (path.parent.name, path.stem))
    return parent or "_", stem or parent or "_"
