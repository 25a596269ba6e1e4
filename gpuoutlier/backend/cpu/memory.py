"""Reuses the CPU's scratch arrays, as CuPy does the GPU's.

The allocator hands arrays of a few megabytes back to the system, and touching their pages again
costs more than a whole pass over a packed mask.
"""

import weakref
from typing import Any

import numpy as np

_CACHE_LINE = 64
_SMALLEST = 1 << 18
_MOST_KEPT = 40 << 20

# Oldest first. Each use is one operation on the dictionary, so threads need no lock.
_spare: dict[int, np.ndarray] = {}


def scratch(count: int, dtype: Any) -> np.ndarray:
    size = count * np.dtype(dtype).itemsize
    if size < _SMALLEST:
        return np.empty(count, dtype)
    block = _take(size)
    # Every view of the result keeps it alive, because its own base is not an array.
    array = np.frombuffer(block.data, dtype)
    if size <= _MOST_KEPT:
        weakref.finalize(array, _give_back, block).atexit = False
    return array


def _take(size: int) -> np.ndarray:
    for key, block in reversed(_spare.copy().items()):
        if block.nbytes == size and _spare.pop(key, None) is block:
            return block
    room = np.empty(size + _CACHE_LINE, np.uint8)
    skip = -room.ctypes.data % _CACHE_LINE
    return room[skip : skip + size]


def _give_back(block: np.ndarray) -> None:
    _spare[id(block)] = block
    kept = 0
    for key, other in reversed(_spare.copy().items()):
        kept += other.nbytes
        if kept > _MOST_KEPT:
            _spare.pop(key, None)
