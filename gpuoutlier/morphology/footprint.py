"""Footprints, and how to cover one with few shifted copies of a mask."""

import functools
import operator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..backend import adopt, to_host
from ..errors import InputError

LONGEST_SIDE = 1 << 14

# A tap reads (plane, rows down, columns right). Step k of a plan is the union of its taps, and
# becomes plane k + 1. Plane 0 is the mask.
Tap: TypeAlias = tuple[int, int, int]
Plan: TypeAlias = list[list[Tap]]


@dataclass(frozen=True)
class Footprint:
    """Runs of (row, first column, length), as offsets from the centre at `shape // 2`."""

    runs: tuple[tuple[int, int, int], ...]

    @classmethod
    def of(cls, value: Any) -> "Footprint":
        """From a size, a (rows, columns) shape or a 2-D array."""
        if isinstance(value, Footprint):
            return value
        array = to_host(adopt(value, "footprint"))
        is_shape = array.dtype.kind in "iu" and array.shape in ((), (2,))
        if not is_shape and array.ndim != 2:
            raise InputError(
                f"footprint must be a size, a (rows, columns) shape or a 2-D array, not {value!r}"
            )
        height, width = map(operator.index, np.broadcast_to(array, 2) if is_shape else array.shape)
        if min(height, width) < 1 or max(height, width) > LONGEST_SIDE:
            raise InputError(
                f"a footprint's sides must be from 1 to {LONGEST_SIDE}, not {height} x {width}"
            )
        if is_shape:
            return cls(tuple((row - height // 2, -(width // 2), width) for row in range(height)))
        edges = np.zeros((height, width + 2), bool)
        edges[:, 1:-1] = array
        rows, columns = np.nonzero(edges[:, 1:] != edges[:, :-1])
        if not len(rows):
            raise InputError("footprint has no true element")
        runs = rows[::2] - height // 2, columns[::2] - width // 2, columns[1::2] - columns[::2]
        return cls(tuple(zip(*(part.tolist() for part in runs), strict=True)))

    @functools.cached_property
    def reach(self) -> tuple[int, int]:
        return (
            max(abs(row) for row, _, _ in self.runs),
            max(max(-first, first + length - 1) for _, first, length in self.runs),
        )

    def reflected(self) -> "Footprint":
        runs = ((-row, 1 - first - length, length) for row, first, length in self.runs[::-1])
        return Footprint(tuple(runs))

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

    def plan(self) -> Plan:
        """Steps whose last is the union of the mask over the footprint."""
        if not self.runs:
            return [[]]
        top, left, width = self.runs[0]
        if self.runs == tuple((top + k, left, width) for k in range(len(self.runs))):
            return _rectangle_plan(top, left, len(self.runs), width)
        # Plane k is the union over 4^k columns, so that four taps at most cover any run.
        levels = [(length.bit_length() - 1) // 2 for _, _, length in self.runs]
        steps = [[(k, 0, j * 4**k) for j in range(4)] for k in range(max(levels))]
        last = [
            (level, row, first + start)
            for level, (row, first, length) in zip(levels, self.runs, strict=True)
            for start in _cover(length, 4**level)
        ]
        return [*steps, last]


def _cover(length: int, piece: int) -> list[int]:
    """Where to start pieces so that they cover `range(length)` exactly."""
    return [*range(0, length - piece, piece), length - piece]


def _rectangle_plan(top: int, left: int, height: int, width: int) -> Plan:
    steps: Plan = []
    for length, down, right in ((width, 0, 1), (height, 1, 0)):
        covered = 1
        while covered < length:
            grown = min(8 * covered, length)
            steps.append([(len(steps), k * down, k * right) for k in _cover(grown, covered)])
            covered = grown
    *earlier, last = steps or [[(0, 0, 0)]]
    return [*earlier, [(plane, row + top, column + left) for plane, row, column in last]]
