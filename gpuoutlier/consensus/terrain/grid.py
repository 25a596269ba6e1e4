"""Square cells, of which only the occupied ones are stored."""

import functools
import math
from typing import Any

import numpy as np

from ...backend import Array

_ROW = 1 << 31
_FARTHEST = 1 << 29  # cells from the origin; points beyond share the last ones
_PER_CELL = 20
_REACH = 2  # the longest step


def window(reach: int) -> list[tuple[int, int]]:
    """The steps to the cells of a square, its middle included."""
    return [(i, j) for i in range(-reach, reach + 1) for j in range(-reach, reach + 1)]


class Grid:
    def __init__(self, xp: Any, points: Array, size: float) -> None:
        self.xp, self.size = xp, size
        self.keys, self.of_point = xp.unique(self.keys_of(points), return_inverse=True)
        self.count = len(self.keys)

    def keys_of(self, points: Array) -> Array:
        places = self.xp.clip(self.xp.floor(points[:, :2] / self.size), -_FARTHEST, _FARTHEST)
        whole = places.astype(np.int64)
        return whole[:, 0] * _ROW + whole[:, 1]

    def _positions(self) -> list[Array]:
        column = (self.keys + _ROW // 2) // _ROW
        return [column, self.keys - column * _ROW]

    def corners(self) -> Array:
        """The least x and y of each cell."""
        return self.xp.stack(self._positions(), axis=1) * self.size

    def beside(self, step: tuple[int, int], keys: Array | None = None) -> tuple[Array, Array]:
        """The cell a step from each cell, or from each key, and whether it is occupied."""
        if keys is None and self._map is not None:
            cells, places, pitch = self._map
            index = cells[places + (step[0] * pitch + step[1])]
            return index, index >= 0
        wanted = (self.keys if keys is None else keys) + (step[0] * _ROW + step[1])
        index = self.xp.minimum(self.xp.searchsorted(self.keys, wanted), self.count - 1)
        return index, self.keys[index] == wanted

    @functools.cached_property
    def _map(self) -> tuple[Array, Array, int] | None:
        """Unless the cells are scattered: which is at each place, their places, and the pitch."""
        x, y = (own - own.min() + _REACH for own in self._positions())
        width, pitch = (int(own.max()) + _REACH + 1 for own in (x, y))
        if width * pitch > 8 * self.count:
            return None
        cells, places = self.xp.full(width * pitch, -1), x * pitch + y
        cells[places] = self.xp.arange(self.count)
        return cells, places, pitch

    def lowest(self, heights: Array) -> Array:
        """Which point is the lowest in each cell."""
        xp, order = self.xp, self.xp.argsort(heights)
        total = len(order)
        ranked = xp.sort(self.of_point[order] * total + xp.arange(total))
        return order[ranked[xp.searchsorted(ranked, xp.arange(self.count) * total)] % total]

    def totals(self, values: Array) -> Array:
        """The sum of each column in each cell."""
        xp = self.xp
        if xp is np:
            return np.stack([np.bincount(self.of_point, column) for column in values.T], axis=1)
        # CuPy's `bincount` adds by atomics, so its last bits would change from call to call.
        order = xp.argsort(self.of_point)
        cells, sums, reach = self.of_point[order], values[order], 1
        while reach < len(cells) and bool((same := cells[reach:] == cells[:-reach]).any()):
            sums[:-reach] += xp.where(same[:, None], sums[reach:], 0)
            reach *= 2
        return sums[xp.searchsorted(cells, xp.arange(self.count))]


def tally(xp: Any, indices: Array, length: int = 0) -> Array:
    """`bincount` for many bins. Without weights, CuPy gives each block its own copy of them."""
    if xp is np:
        return np.bincount(indices, minlength=length)
    return xp.bincount(indices, xp.ones(len(indices)), length).astype(np.int64)


def point_spacing(xp: Any, points: Array, extent: float) -> float:
    """From the occupied cells alone, so that gaps and strays do not count."""
    spacing = extent / math.sqrt(len(points))
    for _ in range(8):
        cells = Grid(xp, points, spacing * math.sqrt(_PER_CELL)).count
        factor = math.sqrt(_PER_CELL * cells / len(points))
        spacing *= factor
        if abs(factor - 1) < 0.05 or cells == 1:
            break
    return spacing
