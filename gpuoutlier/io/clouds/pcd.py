"""PCL's PCD files: text, binary, or binary compressed field by field.

pypcd4 is not used: it refuses early headers, returns a truncated file as a smaller cloud, and
orders the values of a compressed field with COUNT above 1 unlike PCL.
"""

import io
import struct
from pathlib import Path

import numpy as np

from .source import (
    Columns,
    FormatError,
    Records,
    binary_records,
    check_nothing_follows,
    filled_lines,
    miscounted,
    numeric_fields,
    packed,
    text_records,
    with_cells,
)

_TYPES = ("f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
_ORIGIN = "0 0 0 1 0 0 0"
_MOST_KEYS = 1000  # beyond which it is some other file
_LZF_BEST_RATIO = 88  # Three bytes copy at most 264.


class PcdFile(Records):
    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        header, start = _header(data)
        try:
            dtype, self.shape = _dtype(header), _shape(header)
        except (KeyError, IndexError, ValueError, OverflowError) as error:
            cause = f"it has no {error.args[0]}" if isinstance(error, KeyError) else error
            raise FormatError(f"its header is damaged: {cause}") from error
        count = self.shape[0] * self.shape[1]
        self.viewpoint = " ".join(header.get("VIEWPOINT", [_ORIGIN]))
        self.encoding, self.lines = " ".join(header["DATA"]).lower(), []
        if self.encoding == "ascii":
            self.lines = filled_lines(data[start:])
            if len(self.lines) != count:
                raise miscounted(count, len(self.lines))
            if count and dtype.itemsize > 8 * len(self.lines[0]):
                raise FormatError("its header has more fields than its records")
            records = text_records(self.lines, dtype)
        elif self.encoding == "binary":
            records = binary_records(data, start, dtype, count)
            check_nothing_follows(data[start + records.nbytes :], dtype.itemsize, count)
        elif self.encoding == "binary_compressed":
            records = _decompressed(data[start:], dtype, count)
        else:
            raise FormatError(f"its DATA is {self.encoding!r}, which PCD does not define")
        super().__init__(records, self.lines)

    def attributes(self, as_text: bool) -> list[tuple[str, np.ndarray]]:
        # Padding stays as a column of no parts, so that the positions hold.
        pairs = super().attributes(as_text)
        empty = np.empty((len(self.records), 0))
        return [(name.split()[0], empty if name.split()[0] == "_" else c) for name, c in pairs]

    def write(self, path: Path, keep: np.ndarray, labels: Columns) -> None:
        records = packed(self.kept(keep, labels))
        shape = self.shape if keep.all() else (1, len(records))
        if self.encoding == "ascii":
            body = with_cells(self.lines, keep, labels)
        else:
            body = records.tobytes() if self.encoding == "binary" else _compressed(records)
        _save(path, records.dtype, shape, self.viewpoint, self.encoding, body)


def export(path: Path, columns: Columns) -> None:
    records = packed(numeric_fields(columns, _TYPES))
    _save(path, records.dtype, (1, len(records)), _ORIGIN, "binary", records.tobytes())


def _header(data: bytes) -> tuple[dict[str, list[str]], int]:
    stream = io.BytesIO(data)
    header: dict[str, list[str]] = {}
    while len(header) < _MOST_KEYS and (line := stream.readline()):
        words = line.decode("utf-8-sig", "surrogateescape").split()
        if words and not words[0].startswith("#"):
            header[words[0].upper()] = words[1:]
        if "DATA" in header:
            return header, stream.tell()
    raise FormatError("it is not a PCD file, or is cut short: its header has no DATA line")


def _dtype(header: dict[str, list[str]]) -> np.dtype:
    names = header.get("COLUMNS") or header["FIELDS"]
    defaults = {"TYPE": "F", "SIZE": "4", "COUNT": "1"}  # The earliest files leave these out.
    rows = [header.get(key, [default] * len(names)) for key, default in defaults.items()]
    if not names or any(len(row) != len(names) for row in rows):
        raise ValueError("FIELDS, SIZE, TYPE and COUNT differ in length")
    fields = []
    for index, (name, kind, size, count) in enumerate(zip(names, *rows, strict=True)):
        if (code := kind.lower() + size) not in _TYPES or int(count) < 1:
            raise ValueError(f"field {name} has TYPE {kind}, SIZE {size} and COUNT {count}")
        # Padding repeats the name _. What follows the space is dropped on writing.
        unique = f"{name} {index}" if name in names[:index] else name
        fields.append((unique, "<" + code, (int(count),) if int(count) > 1 else ()))
    return np.dtype(fields)


def _shape(header: dict[str, list[str]]) -> tuple[int, int]:
    width = int((header.get("WIDTH") or header["POINTS"])[0])
    height = int(header.get("HEIGHT", ["1"])[0])
    points = int(header["POINTS"][0]) if "POINTS" in header else width * height
    if min(width, height) < 0 or points != width * height:
        raise ValueError(f"POINTS {points} is not WIDTH {width} times HEIGHT {height}")
    return height, width


def _decompressed(body: bytes, dtype: np.dtype, count: int) -> np.ndarray:
    import lzf

    if not count and not body.strip(b"\0"):
        return np.empty(0, dtype)
    stored, size = struct.unpack_from("<II", body.ljust(8, b"\xff"))
    if stored > len(body) - 8:
        raise FormatError("it is cut short: its compressed records end early")
    if size != count * dtype.itemsize:
        raise miscounted(count, size // dtype.itemsize)
    try:
        plain = size <= _LZF_BEST_RATIO * stored and lzf.decompress(body[8 : 8 + stored], size)
    except ValueError:
        plain = None
    if not plain or len(plain) != size:
        raise FormatError("its compressed records are damaged")
    records, start = np.empty(count, dtype), 0
    for name in dtype.names or ():
        records[name] = np.frombuffer(plain, dtype[name], count, start)
        start += count * dtype[name].itemsize
    return records


def _compressed(records: np.ndarray) -> bytes:
    import lzf

    plain = b"".join(records[name].tobytes() for name in records.dtype.names or ())
    room = len(plain) + len(plain) // 16 + 64  # Noise grows a little.
    if room >= 2**31:
        raise FormatError("the cloud is too large for compressed PCD; write .ply")
    stored = lzf.compress(plain, room) if plain else b""
    return struct.pack("<II", len(stored), len(plain)) + stored


def _save(
    path: Path, dtype: np.dtype, shape: tuple[int, int], viewpoint: str, encoding: str, body: bytes
) -> None:
    names = dtype.names or ()
    header: dict[str, list] = {
        "VERSION": ["0.7"],
        "FIELDS": [name.split()[0] for name in names],
        "SIZE": [dtype[name].base.itemsize for name in names],
        "TYPE": [dtype[name].base.kind.upper() for name in names],
        "COUNT": [(dtype[name].shape or (1,))[0] for name in names],
        "WIDTH": [shape[1]],
        "HEIGHT": [shape[0]],
        "VIEWPOINT": [viewpoint],
        "POINTS": [shape[0] * shape[1]],
        "DATA": [encoding],
    }
    text = "".join(f"{key} {' '.join(map(str, values))}\n" for key, values in header.items())
    path.write_bytes(text.encode("utf-8", "surrogateescape") + body)
