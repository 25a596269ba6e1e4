"""Reads a list of pairs, as a spreadsheet saves it or a person types it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

from ..errors import FileError
from ..io.inputs import require_file
from ..io.tables import Table, parse_table, text_lines
from .finding import source_of, within
from .items import Item

_ROLES = {
    "reference": "reference", "before": "reference", "image": "image", "after": "image",
    "ignore": "ignore", "name": "name",
}  # fmt: skip
_SUFFIX = r"\.[A-Za-z]\w{1,6}"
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
    lines = text_lines(path, path.read_bytes())
    # The first test keeps a whole line from passing for a name; the second admits lists of bands.
    tables, errors = [], []
    for is_value in (_is_one_file, _holds_a_file):
        try:
            tables.append(parse_table(path, lines, is_value))
        except FileError as error:
            errors.append(error)
    for table in tables:
        rows = _rows(table)
        for k, (_, header) in enumerate(rows):
            roles = [_ROLES.get(re.sub(r"[\s_\d]+(file|path)?$", "", c.lower())) for c in header]
            if roles.count("reference") == roles.count("image") == 1:
                return roles, [row for row in rows[k + 1 :] if row[1] != header]
    if errors and "the header on line" in str(errors[0]):
        raise FileError(f"{errors[0]}; put a cell that holds commas in quotation marks")
    if tables:
        rows = _rows(tables[0])
        first = next(k for k, (_, cells) in enumerate(rows) if any(map(_holds_a_file, cells)))
        # Under a header that is not understood, the order of the columns would be a guess.
        if tables[0].width > 1 and all(sum(map(bool, cells)) < 2 for _, cells in rows[:first]):
            return ["reference", "image", *["ignore"] * tables[0].width], rows[first:]
    raise FileError(
        f"cannot read {path}: it needs columns named reference and image, and rows of file names"
    )


def _holds_a_file(cell: str) -> bool:
    return bool(re.search(_SUFFIX + r"(:|\s*$)|\*\s*$", cell))


def _is_one_file(cell: str) -> bool:
    return _holds_a_file(cell) and not re.search(_SUFFIX + r'"?\s*[,;|\s]\s*\S', cell)


def _rows(table: Table) -> list[Row]:
    rows = zip(
        table.lines, ([cell.strip() for cell in cells] for cells in table.cells), strict=True
    )
    return [
        (line, cells)
        for line, cells in rows
        if any(cells) and not re.match(r"#(\s|$)|sep=", cells[0])
    ]


def _item(
    given: dict[str | None, list[str]], place: str, folder: str, ignore: Sequence[str]
) -> Item:
    inputs: dict[str, Any] = {}
    stems, problem = [], None
    for role in ("reference", "image"):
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
