"""Tells a camera's harmless departures from the JPEG standard from damage.

libjpeg warns of both, and of only the first in a file. So the harmless ones are taken out of a
copy, which must then decode with no warning at all.
"""

import re
from pathlib import Path

import rasterio

from ...errors import FileError
from .environment import gdal_errors

_SEQUENTIAL, _SCAN, _JFIF = (0xC0, 0xC1), 0xDA, 0xE0
_START = b"\xff\xd8"
_MARKER = re.compile(rb"\xff[^\x00\xff]")
_PADDED_MARKER = re.compile(rb"\xff(?<=\0\0\xff)[\xd0-\xd7\xd9]")


def has_only_quirks(path: Path) -> bool:
    """Whether it is a JPEG that a strict decoder would refuse for those alone."""
    with path.open("rb") as file:
        if file.read(2) != _START:
            return False
        data = _START + file.read()
    mended = _mended(data)
    return mended != data and not _is_sound(data) and _is_sound(mended)


def _is_sound(data: bytes) -> bool:
    try:
        with gdal_errors(""), rasterio.MemoryFile(data) as file, file.open(driver="JPEG") as jpeg:
            jpeg.read(1, window=((jpeg.height - 1, jpeg.height), (0, 1)))
    except FileError:
        return False
    return True


def _mended(data: bytes) -> bytes:
    """Without bytes between the segments, odd fields that decoders ignore, or padding."""
    segments, end, is_sequential = [_START], 2, False
    while found := _MARKER.search(data, end):
        kind, end = found[0][1], found.end() + int.from_bytes(data[found.end() : found.end() + 2])
        segment = data[found.start() : end]
        is_sequential |= kind in _SEQUENTIAL
        if kind == _JFIF and segment[4:9] == b"JFIF\0":
            segment = segment[:9] + b"\1" + segment[10:]
        if kind == _SCAN:
            segment = segment[:-3] + b"\0\x3f\0" if is_sequential else segment
            return b"".join([*segments, segment, _without_padding(data[end:])])
        segments.append(segment)
    return data


def _without_padding(scan: bytes) -> bytes:
    parts, start = [], 0
    for found in _PADDED_MARKER.finditer(scan):
        part = scan[start : found.end() - 2].rstrip(b"\0")
        parts.append(part + b"\0" * part.endswith(b"\xff"))  # That zero is part of the data.
        start = found.end() - 2
    return b"".join([*parts, scan[start:]])
