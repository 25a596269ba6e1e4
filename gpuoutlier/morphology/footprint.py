"""Footprints, and how to cover one with few shifted copies of a mask."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import adopt, to_host
from ..errors import InputError

LONGEST_SIDE = 1 << 14

# A tap reads (plane, rows down, columns right). Step k of a plan is the union of its taps, and
# becomes plane k + 1. Plane 0 is the mask.
type Tap = tuple[int, int, int]
type Plan = list[list[Tap]]


@dataclass(frozen=True)
class Footprint:
    """Runs of (row, first column, length), as offsets from the centre at `shape // 2`."""

    runs: tuple[tuple[int, int, int], ...]

    @classmethod
    def of(cls, value: Any) -> "Footprint":
        """From a size, a (rows, columns) shape or a 2-D array."""
        if type(value) is int:
            return _square(value)
        if isinstance(value, Footprint):
            return value
        # Plain arrays skip the checks of `adopt`, which a quick operation would notice.
        plain = type(value) is np.ndarray and value.dtype.char in "?B"
        array = value if plain else to_host(adopt(value, "footprint"))
        return _parse(array.shape, array.dtype, array.tobytes())

    @functools.cached_property
    def reach(self) -> tuple[int, int]:
        return (
            max(abs(row) for row, _, _ in self.runs),
            max(max(-first, first + length - 1) for _, first, length in self.runs),
        )

    def reflected(self) -> "Footprint":
        runs = ((-row, 1 - first - length, length) for row, first, length in self.runs[::-1])
        return Footprint(tuple(runs))

    def with_centre(self) -> "Footprint":
        if any(row == 0 and first <= 0 < first + length for row, first, length in self.runs):
            return self
        return Footprint((*self.runs, (0, 0, 1)))

    def within(self, height: int, width: int) -> "Footprint":
        """Without the offsets that lead out of an image of this size from all of its pixels."""
        ends = (
            (row, max(first, 1 - width), min(first + length, width))
            for row, first, length in self.runs
            if abs(row) < height
        )
        return Footprint(tuple((row, a, b - a) for row, a, b in ends if b > a))

    def taps(self) -> list[Tap]:
        """One for each element."""
        return [(0, row, first + k) for row, first, length in self.runs for k in range(length)]

    def plans(self) -> list[Plan]:
        """Applied one after another, they give the union of a mask over the footprint."""
        if not self.runs:
            return [[[]]]
        top, left, width = self.runs[0]
        if self.runs == tuple((top + k, left, width) for k in range(len(self.runs))):
            return [[step] for step in _rectangle_steps(top, left, len(self.runs), width)]
        # Plane k is the union over 4^k columns, so that four taps at most cover any run.
        levels = [(length.bit_length() - 1) // 2 for _, _, length in self.runs]
        steps = [[(k, 0, j * 4**k) for j in range(4)] for k in range(max(levels))]
        last = [
            (level, row, first + start)
            for level, (row, first, length) in zip(levels, self.runs, strict=True)
            for start in _cover(length, 4**level)
        ]
        return [[*steps, last]]


@functools.lru_cache(maxsize=16)
def _square(side: int) -> Footprint:
    return Footprint.of(adopt(side, "footprint"))


@functools.lru_cache(maxsize=16)
def _parse(shape: tuple[int, ...], dtype: np.dtype, content: bytes) -> Footprint:
    array = np.frombuffer(content, dtype).reshape(shape)
    is_shape = dtype.kind in "iu" and shape in ((), (2,))
    if not is_shape and array.ndim != 2:
        raise InputError(
            f"footprint must be a size, a (rows, columns) shape or a 2-D array, not {array}"
        )
    height, width = np.broadcast_to(array, 2).tolist() if is_shape else shape
    if min(height, width) < 1 or max(height, width) > LONGEST_SIDE:
        raise InputError(
            f"a footprint's sides must be from 1 to {LONGEST_SIDE}, not {height} x {width}"
        )
    if is_shape:
        return Footprint(tuple((row - height // 2, -(width // 2), width) for row in range(height)))
    edges = np.zeros((height, width + 2), bool)
    edges[:, 1:-1] = array
    rows, columns = np.nonzero(edges[:, 1:] != edges[:, :-1])
    if not len(rows):
        raise InputError("footprint has no true element")
    runs = rows[::2] - height // 2, columns[::2] - width // 2, columns[1::2] - columns[::2]
    return Footprint(tuple(zip(*(part.tolist() for part in runs), strict=True)))


def _cover(length: int, piece: int) -> list[int]:
    """Where to start pieces so that they cover `range(length)` exactly."""
    return [*range(0, length - piece, piece), length - piece]


def _rectangle_steps(top: int, left: int, height: int, width: int) -> list[list[Tap]]:
    steps = []
    for length, first, down, right in ((width, left, 0, 1), (height, top, 1, 0)):
        covered = 1
        while covered < length or first:
            grown = min(8 * covered, length)
            # Moving last keeps every step's reads inside the margins.
            move, first = (first, 0) if grown == length else (0, first)
            steps.append(
                [(0, (k + move) * down, (k + move) * right) for k in _cover(grown, covered)]
            )
            covered = grown
    return steps or [[(0, 0, 0)]]
