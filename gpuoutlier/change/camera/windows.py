"""Small grey copies of parts of an image, from which its transform is measured.

They are float64, with the axes (items, windows, rows, columns), and NaN where nothing is valid.
Their width is a multiple of 32.
"""

import math
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl
from ...regression.observations import Observations, Place, read, weight_at
from .transforms import Point, apply

_MOST_BANDS = 8  # More would cost time and add nothing to the brightness.
_TAPS, _REACH = kl.Fixed(5), 2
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


def blur(device: Device, windows: Array) -> Array:
    """Smooth, and fill small holes."""
    shape, result = Shape(*windows.shape[1:]), device.scratch(windows.size, np.float64)
    strips = windows.size // (shape.rows * kl.LANES)
    device.run(blur_strips, strips, windows, shape, result, cost=50 * shape.rows)
    return result.reshape(windows.shape)


def warp(
    device: Device, windows: Array, transforms: Array, cell: int, outside: float,
    corners: tuple[Array, Array] | None = None,
) -> Array:  # fmt: skip
    """An image's windows as the reference would see them, for each of an item's `transforms`.

    Those are (items, count, 3, 3), in pixels. `corners` are the reference's windows' and the
    image's, unless all begin at the origin. The result has `count` times as many windows.
    """
    shape, (items, count) = Shape(*windows.shape[1:]), transforms.shape[:2]
    targets, sources = corners or (device.xp.zeros((items, shape.windows, 2), np.int64),) * 2
    result = device.scratch(windows.size * count, windows.dtype)
    device.run(
        warp_rows, len(result) // shape.columns, windows, shape, transforms, count, targets,
        int(len(targets) == 1), sources, cell, outside, result, cost=40 + 3 * shape.columns,
    )  # fmt: skip
    return result.reshape(items, -1, *shape[1:])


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
def _tap(k: int) -> float:
    """A cubic B-spline, widened."""
    return 5 / 12 if k == 2 else 0.25 if k == 1 or k == 3 else 1 / 24


@kl.kernel(kl.Scope.WARP)
def blur_strips(index: int, windows: kl.Pointer, shape: Shape, result: kl.Pointer) -> None:
    chunks, size = shape.columns // kl.LANES, shape.rows * shape.columns
    start, column = index // chunks * size, index % chunks * kl.LANES
    sums, weights = kl.local(_TAPS, np.float64), kl.local(_TAPS, np.float64)  # of the last rows
    for k in range(_TAPS):
        sums[k], weights[k] = 0.0, 0.0
    columns = kl.lane_index() + column
    inside = (columns >= _REACH) & (columns < shape.columns - _REACH)
    for step in range(shape.rows + 2 * _REACH):
        # Reading past the end of a row is quicker than clamping; those lanes are not `inside`.
        first = min(max(step - _REACH, 0), shape.rows - 1) * shape.columns + column - _REACH
        total, weight = kl.lanes(0, np.float64), kl.lanes(0, np.float64)
        for k in range(_TAPS):
            value = kl.load(windows + start, 1, first + k, size)
            total += kl.where(value == value, value * _tap(k), 0)
            weight += kl.where(value == value, kl.lanes(_tap(k), np.float64), 0)
        for k in range(_TAPS - 1):
            sums[k], weights[k] = sums[k + 1], weights[k + 1]
        sums[_TAPS - 1], weights[_TAPS - 1] = total, weight
        row = step - 2 * _REACH
        if row >= 0:
            total, weight = kl.lanes(0, np.float64), kl.lanes(0, np.float64)
            if row >= _REACH and row < shape.rows - _REACH:
                for k in range(_TAPS):
                    total += _tap(k) * sums[k]
                    weight += _tap(k) * weights[k]
            mean = kl.where(inside & (weight > _MOSTLY), total / weight, math.nan)
            kl.store(result + (start + row * shape.columns), column, shape.columns, mean)


@kl.kernel(kl.Scope.WARP)
def warp_rows(
    line: int, windows: kl.Pointer, shape: Shape, transforms: kl.Pointer, count: int,
    targets: kl.Pointer, shared: int, sources: kl.Pointer, cell: int, outside: float,
    result: kl.Pointer,
) -> None:  # fmt: skip
    number, width = line // shape.rows // shape.windows, shape.columns
    own = line // shape.rows % shape.windows
    window, middle = number // count * shape.windows + own, (cell - 1) / 2
    target, source = targets + 2 * (own if shared != 0 else window), sources + 2 * window
    values = windows + window * shape.rows * width
    y = kl.lanes(target[0] + middle + line % shape.rows * cell, np.float64)
    for step in range(width // kl.LANES):
        x = kl.cast(kl.lane_index() + step * kl.LANES, np.float64) * cell + (target[1] + middle)
        there = apply(transforms + 9 * number, Point(x, y))
        down = kl.cast((there.y - (source[0] + middle)) * (1 / cell), np.float32)
        across = kl.cast((there.x - (source[1] + middle)) * (1 / cell), np.float32)
        inside = (down >= 0) & (down < shape.rows - 1) & (across >= 0) & (across < width - 1)
        top = kl.cast(kl.where(inside, down, 0), np.int32)
        left = kl.cast(kl.where(inside, across, 0), np.int32)
        lower = kl.cast(down - kl.cast(top, np.float32), windows)
        right, places = kl.cast(across - kl.cast(left, np.float32), windows), top * width + left
        above, below = kl.gather(values, places), kl.gather(values + width, places)
        above += right * (kl.gather(values + 1, places) - above)
        below += right * (kl.gather(values + (width + 1), places) - below)
        value = kl.where(inside, above + lower * (below - above), outside)
        kl.store(result + line * width, step * kl.LANES, width, value)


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
