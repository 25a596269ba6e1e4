"""PLY files. The vertices are the cloud; other elements pass through as they are stored."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from .ply_header import TYPE_NAMES, Element, Header, declaration, parse_header
from .source import (
    Columns,
    FormatError,
    Records,
    binary_records,
    check_nothing_follows,
    filled_lines,
    free_names,
    miscounted,
    numeric_fields,
    packed,
    text_records,
    with_cells,
)


class PlyFile(Records):
    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        self.header, start = parse_header(data)
        found = [element for element in self.header.elements if element.name == "vertex"]
        if len(found) != 1 or not found[0].scalars.names:
            raise FormatError("it must have one element named vertex, with properties")
        self.vertex = found[0]
        self.bodies: list[bytes] = []  # of each element; empty for the vertices
        self.lines: list[str] = []  # of the vertices, in text
        self.rows: list[bytes] = []  # of the vertices, in binary with lists
        if self.header.encoding == "ascii":
            scalars = self._read_text(data[start:])
            super().__init__(text_records(scalars, self.vertex.scalars), scalars)
        else:
            super().__init__(self._read_binary(data, start))

    def _read_text(self, body: bytes) -> list[str]:
        """The vertices without their lists."""
        lines, start = filled_lines(body), 0
        counts = [element.count if element.properties else 0 for element in self.header.elements]
        if sum(counts) != len(lines):
            raise miscounted(sum(counts), len(lines))
        for element, count in zip(self.header.elements, counts, strict=True):
            own, start = lines[start : start + count], start + count
            if element is self.vertex:
                self.lines, own = own, []
            self.bodies.append("".join(line + "\n" for line in own).encode("latin-1"))
        if not self.vertex.lists:
            return self.lines
        try:
            return [" ".join(_scalar_words(line, self.vertex)) for line in self.lines]
        except (IndexError, ValueError) as error:
            raise FormatError("its vertices do not match its header") from error

    def _read_binary(self, data: bytes, start: int) -> np.ndarray:
        for element in self.header.elements:
            if element is not self.vertex:
                end = _end_of(data, start, element)
            elif element.lists:
                pairs = list(_walk(data, start, element))
                self.rows = [row for row, _ in pairs]
                records = np.frombuffer(b"".join(scalars for _, scalars in pairs), element.scalars)
                end = start + sum(map(len, self.rows))
            else:
                records = binary_records(data, start, element.scalars, element.count)
                end = start + records.nbytes
            self.bodies.append(b"" if element is self.vertex else data[start:end])
            start = end
        check_nothing_follows(data[start:], records.itemsize, len(records))
        return records

    def attributes(self, as_text: bool) -> list[tuple[str, np.ndarray]]:
        if self.vertex.lists:
            raise FormatError(f"it cannot hold the list {self.vertex.lists[0]!r}; write .ply")
        return super().attributes(as_text)

    def label_names(self, wanted: Iterable[str]) -> list[str]:
        return free_names(wanted, self.names + self.vertex.lists)

    def write(self, path: Path, keep: np.ndarray, labels: Columns) -> None:
        if self.header.encoding == "ascii":
            body = with_cells(self.lines, keep, labels)
        elif self.vertex.lists:
            tails = map(bytes, packed(labels, self.header.order)) if labels else ()
            rows = itertools.compress(self.rows, keep.tolist())
            body = b"".join(map(b"".join, itertools.zip_longest(rows, tails, fillvalue=b"")))
        else:
            body = packed(self.kept(keep, labels), self.header.order).tobytes()
        added = [declaration(name, column.dtype) for name, column in labels.items()]
        vertex = Element("vertex", int(keep.sum()), lines=self.vertex.lines + added)
        parts = [
            (vertex, body) if element is self.vertex else (element, stored)
            for element, stored in zip(self.header.elements, self.bodies, strict=True)
            if element is self.vertex or keep.all()  # Faces refer to vertices by position.
        ]
        header = dataclasses.replace(self.header, elements=[element for element, _ in parts])
        path.write_bytes(b"".join([header.to_bytes(), *(stored for _, stored in parts)]))


def export(path: Path, columns: Columns) -> None:
    fields = numeric_fields(columns, TYPE_NAMES)
    records = packed(fields)
    lines = [declaration(name, column.dtype) for name, column in fields.items()]
    header = Header("binary_little_endian", [], [Element("vertex", len(records), lines=lines)])
    path.write_bytes(header.to_bytes() + records.tobytes())


def _scalar_words(line: str, element: Element) -> Iterator[str]:
    words, at = line.split(), 0
    for each in element.properties:
        if each.length is None:
            yield words[at]
        at += 1 if each.length is None else 1 + int(words[at])
    if at != len(words):
        raise ValueError(line)


def _walk(data: bytes, at: int, element: Element) -> Iterator[tuple[bytes, bytes]]:
    """Each record of an element with lists: the whole of it, and its scalars alone."""
    least = sum((dtype if size is None else size).itemsize for _, dtype, size in element.properties)
    if (room := (len(data) - at) // least) < element.count:
        raise FormatError(
            f"it is cut short or damaged: it announces {element.count:,} of {element.name}, "
            f"but has room for {room:,} at most"
        )
    for done in range(element.count):
        start, scalars = at, b""
        for _, dtype, length in element.properties:
            if length is None:
                scalars += data[at : at + dtype.itemsize]
                at += dtype.itemsize
            else:
                at += length.itemsize + _length(data, at, length) * dtype.itemsize
        if at > len(data):
            raise miscounted(element.count, done)
        yield data[start:at], scalars


def _length(data: bytes, at: int, dtype: np.dtype) -> int:
    return int.from_bytes(
        data[at : at + dtype.itemsize], "big" if dtype.str[0] == ">" else "little"
    )


def _end_of(data: bytes, start: int, element: Element) -> int:
    if not element.properties or not element.count:
        return start
    if not element.lists:
        return start + binary_records(data, start, element.scalars, element.count).nbytes
    # Most meshes are all triangles, and then no loop is needed.
    size = 0
    places: list[int] = []
    for _, dtype, length in element.properties:
        if length is not None:
            places += range(size, size + length.itemsize)
            size += length.itemsize + _length(data, start + size, length) * dtype.itemsize
        else:
            size += dtype.itemsize
    if start + size * element.count <= len(data):
        rows = np.frombuffer(data, np.uint8, size * element.count, start).reshape(-1, size)
        lengths = rows.take(places, axis=1)
        if (lengths == lengths[0]).all():
            return start + rows.size
    return start + sum(len(row) for row, _ in _walk(data, start, element))
