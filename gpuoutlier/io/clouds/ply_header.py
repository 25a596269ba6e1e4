"""The header of a PLY file, kept line by line so that it can be written again."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .source import ByteOrder, FormatError

TYPE_NAMES = {
    "i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort",
    "i4": "int", "u4": "uint", "f4": "float", "f8": "double",
}  # fmt: skip
_CODES = {name: code for code, name in TYPE_NAMES.items()}
_CODES |= {np.dtype(code).name: code for code in (*TYPE_NAMES, "i8", "u8")}
_ORDERS: dict[str, ByteOrder] = {
    "ascii": "<",
    "binary_little_endian": "<",
    "binary_big_endian": ">",
}


class Property(NamedTuple):
    name: str
    dtype: np.dtype
    length: np.dtype | None  # the type of a list's length


@dataclass
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)  # those that declare the properties

    @property
    def scalars(self) -> np.dtype:
        return np.dtype(
            [(name, dtype) for name, dtype, length in self.properties if length is None]
        )

    @property
    def lists(self) -> list[str]:
        return [name for name, _, length in self.properties if length is not None]


@dataclass
class Header:
    encoding: str
    comments: list[str]
    elements: list[Element]

    @property
    def order(self) -> ByteOrder:
        return _ORDERS[self.encoding]

    def to_bytes(self) -> bytes:
        lines = ["ply", f"format {self.encoding} 1.0", *self.comments]
        for element in self.elements:
            lines += [f"element {element.name} {element.count}", *element.lines]
        return "\n".join([*lines, "end_header\n"]).encode("utf-8", "surrogateescape")


def declaration(name: str, dtype: np.dtype) -> str:
    return f"property {TYPE_NAMES[dtype.str[1:]]} {name}"


def parse_header(data: bytes) -> tuple[Header, int]:
    """The header, and where the body starts."""
    if not (first := re.match(rb"(?:\xef\xbb\xbf)?ply[ \t]*(\r\n|\r|\n)", data, re.IGNORECASE)):
        raise FormatError("it is not a PLY file")
    # A binary body may start with a line feed, so take only the ending that the header uses.
    ending = rb"\r" if first[1] == b"\r" else rb"\r?\n"
    if not (last := re.search(rb"[\r\n]end_header[ \t]*(?:%b|\Z)" % ending, data)):
        raise FormatError("it is cut short: its header has no end")
    header = Header("", [], [])
    for raw in data[first.end() : last.start()].splitlines():
        line = raw.decode("utf-8", "surrogateescape")
        try:
            _take(header, line)
        except (KeyError, IndexError, ValueError) as error:
            raise FormatError(f"its header is damaged at {line[:80]!r}") from error
    if not header.encoding:
        raise FormatError("its header has no format line")
    return header, last.end()


def _take(header: Header, line: str) -> None:
    match line.split():
        case ["format", encoding, _] if encoding in _ORDERS:
            header.encoding = encoding
        case ["element", name, count] if count.isdecimal():
            header.elements.append(Element(name, int(count)))
        case ["property", *kinds, name]:
            element, is_list = header.elements[-1], kinds[:1] == ["list"]
            types = [np.dtype(header.order + _CODES[kind]) for kind in kinds[is_list:]]
            if len(types) != 1 + is_list or any(name == each.name for each in element.properties):
                raise ValueError(line)
            if is_list and types[0].kind == "f":
                raise ValueError(line)
            element.properties.append(Property(name, types[-1], types[0] if is_list else None))
            element.lines.append(line)
        case ["comment" | "obj_info", *_]:
            header.comments.append(line)
        case []:
            pass
        case _:
            raise ValueError(line)
