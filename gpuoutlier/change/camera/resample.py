"""Moves images back by their shift, onto the reference's grid."""

import math
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl
from ...regression.observations import LARGEST, Observations, Place, read
from .windows import floor_of

_TILE_ROWS, _TILE_COLUMNS = 32, 8 * kl.LANES


class Target(NamedTuple):
    pixels: kl.Pointer  # (items, bands, height, width)
    valid: kl.Pointer
    precision: kl.Pointer
    rounds: kl.Fixed
    holed: kl.Fixed  # whether any pixel may be missing


class _Taps(NamedTuple):
    """Of Keys's cubic, along one axis. For a whole shift all four fall on one pixel."""

    whole: int
    apart: int
    before: kl.Lanes
    first: kl.Lanes
    second: kl.Lanes
    after: kl.Lanes


def resample(
    device: Device, images: Array, valid: Array | None, shifts: np.ndarray
) -> tuple[Array, Array]:
    """The moved images, and where they are valid: `valid` moves with them."""
    data, (_, height, width, bands) = Observations.of(device, images, images, valid), images.shape
    precision = np.result_type(images.dtype, np.float32)
    rounds = images.dtype.kind != "f" and images.itemsize <= 2
    items, size = len(shifts), len(shifts) * height * width
    target = Target(
        device.scratch(size * bands, images.dtype if rounds else precision),
        device.scratch(size, bool),
        device.xp.empty(1, precision),
        kl.Fixed(rounds),
        kl.Fixed(valid is not None or images.dtype.kind == "f"),
    )
    tiles = items * -(-height // _TILE_ROWS) * -(-width // _TILE_COLUMNS)
    cost = 0.7 * _TILE_ROWS * _TILE_COLUMNS * bands
    device.run(move_tiles, tiles, data, device.put(shifts), target, cost=cost)
    moved = target.pixels.reshape(items, bands, height, width).transpose(0, 2, 3, 1)
    return moved, target.valid.reshape(items, height, width, 1)


@kl.element
def _taps(shift: float, precision: kl.Pointer) -> _Taps:
    whole = floor_of(shift)
    t = shift - whole
    s = 1 - t
    return _Taps(
        whole,
        1 if t > 0 else 0,
        kl.lanes(-0.5 * t * s * s, precision),
        kl.lanes(1 + t * t * (1.5 * t - 2.5), precision),
        kl.lanes(1 + s * s * (1.5 * s - 2.5), precision),
        kl.lanes(-0.5 * s * t * t, precision),
    )


@kl.element
def _between(
    taps: _Taps,
    target: Target,
    before: kl.Lanes,
    first: kl.Lanes,
    second: kl.Lanes,
    after: kl.Lanes,
) -> kl.Lanes:
    """NaN if one of the inner two is.

    It stays between those two, so that a saturated area keeps its exact value and no ringing
    rises above it: either would hide the clipping from `Adaptive`.
    """
    if target.holed != 0:
        before, after = (
            kl.where(before == before, before, first),
            kl.where(after == after, after, second),
        )
    value = taps.first * first + taps.second * second + taps.before * before + taps.after * after
    bounded = min(max(value, min(first, second)), max(first, second))
    if target.holed != 0:
        bounded = kl.where(value == value, bounded, math.nan)
    return bounded


@kl.element
def _value(data: Observations, target: Target, place: Place, right: int, band: int) -> kl.Lanes:
    beside = Place(place.item, place.row, place.column + right)
    value = kl.cast(read(data.x, beside, band, data.width), target.precision)
    if target.holed != 0:
        value = kl.where(abs(value) < LARGEST, value, math.nan)
        if data.weighted != 0:
            value = kl.where(read(data.weights, beside, 0, data.width) != 0, value, math.nan)
    return value


@kl.element
def _along_row(
    data: Observations, target: Target, taps: _Taps, item: int, row: int, column: int, band: int
) -> kl.Lanes:
    place = Place(item, min(max(row, 0), data.height - 1), column + taps.whole)
    before, first = (
        _value(data, target, place, -taps.apart, band),
        _value(data, target, place, 0, band),
    )
    second = _value(data, target, place, taps.apart, band)
    after = _value(data, target, place, 2 * taps.apart, band)
    return _between(taps, target, before, first, second, after)


@kl.kernel(kl.Scope.WARP)
def move_tiles(index: int, data: Observations, shifts: kl.Pointer, target: Target) -> None:
    height, width = data.height, data.width
    tiles_down = (height + _TILE_ROWS - 1) // _TILE_ROWS
    tiles_across = (width + _TILE_COLUMNS - 1) // _TILE_COLUMNS
    item, top = index // tiles_across // tiles_down, index // tiles_across % tiles_down * _TILE_ROWS
    left = index % tiles_across * _TILE_COLUMNS
    down = _taps(shifts[2 * item], target.precision)
    across = _taps(shifts[2 * item + 1], target.precision)
    for step in range((min(_TILE_COLUMNS, width - left) + kl.LANES - 1) // kl.LANES):
        column = left + step * kl.LANES
        sources = kl.lane_index() + (column + across.whole)
        covered = (sources >= 0) & (sources < width - across.apart)
        for band in range(data.x.bands):
            first = kl.lanes(0, target.precision)
            second, after = first, first
            for row in range(top - 3, min(top + _TILE_ROWS, height)):
                before, source = first, row + down.whole
                first = second
                second = after
                after = _along_row(data, target, across, item, source + 2, column, band)
                if row < top:
                    continue
                value = first
                if down.apart != 0:
                    value = _between(down, target, before, first, second, after)
                if band == 0:  # A float's other bands keep their own NaN.
                    inside = 1 if source >= 0 and source < height - down.apart else 0
                    valid = kl.where(covered & (value == value), kl.lanes(inside, np.int32), 0)
                    kl.store(target.valid + (item * height + row) * width, column, width, valid)
                line = target.pixels + ((item * data.x.bands + band) * height + row) * width
                if target.rounds != 0:
                    half = kl.where(value < 0, kl.lanes(-0.5, target.precision), 0.5)
                    kl.store(
                        line,
                        column,
                        width,
                        kl.cast(kl.where(value == value, value + half, 0), np.int32),
                    )
                else:
                    kl.store(line, column, width, value)
