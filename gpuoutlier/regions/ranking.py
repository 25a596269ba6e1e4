"""Puts the texts of any number of regions in order, largest first, in bounded memory."""

import heapq
import struct
from collections.abc import Iterator
from typing import IO, Any

from .region import Region, rank

HELD = 1 << 16  # regions
_ENTRY = struct.Struct("=dqqqq")  # a rank, then where the text starts and its length
_READ_AT_ONCE = 256 * _ENTRY.size


class Ranking:
    """The texts go to the file `spool` as they come, and so do sorted stretches of their index."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._held: list[tuple[Any, ...]] = []
        self._stretches: list[tuple[int, int]] = []
        self._size = 0

    def add(self, region: Region, text: bytes) -> None:
        self._held.append((*rank(region), *self._append(text)))
        if len(self._held) == HELD:
            index = b"".join(_ENTRY.pack(*entry) for entry in sorted(self._held))
            self._stretches.append(self._append(index))
            self._held = []

    def __iter__(self) -> Iterator[bytes]:
        stretches = (self._entries(*stretch) for stretch in self._stretches)
        for *_, start, length in heapq.merge(sorted(self._held), *stretches):
            yield self._read(start, length)

    def _append(self, data: bytes) -> tuple[int, int]:
        self._size += self._spool.write(data)
        return self._size - len(data), len(data)

    def _entries(self, start: int, length: int) -> Iterator[tuple[Any, ...]]:
        for done in range(0, length, _READ_AT_ONCE):
            some = self._read(start + done, min(_READ_AT_ONCE, length - done))
            yield from _ENTRY.iter_unpack(some)

    def _read(self, start: int, length: int) -> bytes:
        self._spool.seek(start)
        return self._spool.read(length)
