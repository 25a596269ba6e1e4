"""Small grey copies of parts of an image, from which a shift is measured.

They are float64, with the axes (items, windows, rows, columns), and NaN where nothing is valid.
Their width is a multiple of 32.
"""

import math
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl
from ...regression.observations import Observations, Place, read, weight_at

_MOST_BANDS = 8  # More would cost time and add nothing to the brightness.
_TAPS = kl.Fixed(6)
_MOSTLY = 0.6  # of a blur's weight must fall on valid pixels


class Shape(NamedTuple):
    windows: int
    rows: int
    columns: int


class Slope(NamedTuple):
    down: kl.Lanes
    across: kl.Lanes


def cut(
    device: Device, pixels: Array, valid: Array | None, corners: Array, shape: Shape, cell: int
) -> Array:
    """Each value is the mean of a square of side `cell`. `corners` is (items, windows, 2)."""
    pixels = pixels[..., :: -(-pixels.shape[3] // _MOST_BANDS)]
    data = Observations.of(device, pixels, pixels, valid)
    lines, length = len(corners) * shape.windows * shape.rows, shape.columns * cell
    means = device.scratch(lines * length, np.float64)
    precision = device.xp.empty(1, np.result_type(pixels.dtype, np.float32))
    cost = 20 + 0.15 * length * cell * pixels.shape[3]
    device.run(average_rows, lines, data, corners, shape, cell, precision, means, cost=cost)
    if cell > 1:
        narrow, means = means, device.scratch(lines * shape.columns, np.float64)
        device.run(average_columns, len(means), narrow, cell, means, cost=2 + cell)
    return means.reshape(-1, *shape)


def blur(device: Device, windows: Array, offsets: Array | None = None) -> Array:
    """Smooth, fill small holes, and sample at each item's offset of (rows, columns)."""
    shape, result = Shape(*windows.shape[1:]), device.scratch(windows.size, np.float64)
    offsets = device.xp.zeros((len(windows), 2)) if offsets is None else offsets
    strips = windows.size // (shape.rows * kl.LANES)
    device.run(blur_strips, strips, windows, shape, offsets, result, cost=60 * shape.rows)
    return result.reshape(windows.shape)


@kl.kernel(kl.Scope.WARP)
def average_rows(
    line: int, data: Observations, corners: kl.Pointer, shape: Shape, cell: int,
    precision: kl.Pointer, means: kl.Pointer,
) -> None:  # fmt: skip
    window, length = line // shape.rows, shape.columns * cell
    top = corners[2 * window] + line % shape.rows * cell
    for step in range(length // kl.LANES):
        column = corners[2 * window + 1] + step * kl.LANES
        total, count = kl.lanes(0, precision), kl.lanes(0, precision)
        if column < data.width:
            for row in range(max(top, 0), min(top + cell, data.height)):
                place = Place(window // shape.windows, row, column)
                weight, value = weight_at(data, place, precision), kl.lanes(0, precision)
                for band in range(data.x.bands):
                    value += kl.cast(read(data.x, place, band, data.width), precision)
                total += kl.where(weight > 0, value, 0)
                count += weight
        mean = kl.where((count > 0) & (kl.lane_index() >= -column), total / count, math.nan)
        kl.store(means + line * length, step * kl.LANES, length, kl.cast(mean, np.float64))


@kl.kernel(kl.Scope.THREAD)
def average_columns(index: int, narrow: kl.Pointer, cell: int, means: kl.Pointer) -> None:
    total, count = 0.0, 0
    for k in range(cell):
        value = narrow[index * cell + k]
        if value == value:
            total += value
            count += 1
    means[index] = total / count if count > 0 else math.nan


@kl.element
def floor_of(value: float) -> int:
    return int(value) - (1 if value < int(value) else 0)


@kl.element
def _spline(distance: float) -> float:
    far, near = max(2 - abs(distance), 0.0), max(1 - abs(distance), 0.0)
    return (far * far * far - 4 * near * near * near) / 6


@kl.element
def _tap(k: int, offset: float) -> float:
    """A cubic B-spline, widened. Unlike a cut Gaussian's, its centre lies exactly at the offset."""
    distance = k - 2 - (offset - floor_of(offset))
    return (_spline(distance - 1) + 2 * _spline(distance) + _spline(distance + 1)) / 4


@kl.kernel(kl.Scope.WARP)
def blur_strips(
    index: int, windows: kl.Pointer, shape: Shape, offsets: kl.Pointer, result: kl.Pointer
) -> None:
    window, column = (
        index // (shape.columns // kl.LANES),
        index % (shape.columns // kl.LANES) * kl.LANES,
    )
    start, offset = window * shape.rows * shape.columns, offsets + 2 * (window // shape.windows)
    top, left = floor_of(offset[0]) - 2, floor_of(offset[1]) - 2 + column
    down, across = kl.local(_TAPS, np.float64), kl.local(_TAPS, np.float64)
    sums, weights = kl.local(_TAPS, np.float64), kl.local(_TAPS, np.float64)  # of the last six rows
    for k in range(_TAPS):
        down[k], across[k] = _tap(k, offset[0]), _tap(k, offset[1])
        sums[k], weights[k] = 0.0, 0.0
    inside = (kl.lane_index() >= -left) & (kl.lane_index() <= shape.columns - _TAPS - left)
    for step in range(shape.rows + _TAPS - 1):
        # Reading past the end of a row is quicker than clamping; those lanes are not `inside`.
        first = min(max(top + step, 0), shape.rows - 1) * shape.columns + left
        total, weight = kl.lanes(0, np.float64), kl.lanes(0, np.float64)
        for k in range(_TAPS):
            value = kl.load(windows + start, 1, first + k, shape.rows * shape.columns)
            total += kl.where(value == value, value * across[k], 0)
            weight += kl.where(value == value, across[k], 0)
        for k in range(_TAPS - 1):
            sums[k], weights[k] = sums[k + 1], weights[k + 1]
        sums[_TAPS - 1], weights[_TAPS - 1] = total, weight
        row = step - (_TAPS - 1)
        if row >= 0:
            total, weight = kl.lanes(0, np.float64), kl.lanes(0, np.float64)
            if top + row >= 0 and top + step < shape.rows:
                for k in range(_TAPS):
                    total += down[k] * sums[k]
                    weight += down[k] * weights[k]
            mean = kl.where(inside & (weight > _MOSTLY), total / weight, math.nan)
            kl.store(result + (start + row * shape.columns), column, shape.columns, mean)


@kl.element
def slope_at(window: kl.Pointer, shape: Shape, row: int, column: int) -> Slope:
    """NaN beside a hole, so that its edge is no feature."""
    width = shape.columns
    above, below = window + max(row - 1, 0) * width, window + min(row + 1, shape.rows - 1) * width
    # Reading past the end of a row is quicker than clamping, and a blurred row ends in NaN.
    start, size = row * width + column, shape.rows * width
    return Slope(
        (kl.load(below, 1, column, width) - kl.load(above, 1, column, width)) * 0.5,
        (kl.load(window, 1, start + 1, size) - kl.load(window, 1, start - 1, size)) * 0.5,
    )
