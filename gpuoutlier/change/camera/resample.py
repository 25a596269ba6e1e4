"""Moves images back by their transform, onto the reference's grid."""

import math
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl
from ...regression.observations import LARGEST, Observations, Place, read
from .transforms import Point, apply, is_shift
from .windows import floor_of

_TILE_ROWS, _TILE_COLUMNS = 32, 8 * kl.LANES
_CUBIC = kl.Fixed(4)


class Target(NamedTuple):
    pixels: kl.Pointer  # (items, bands, height, width)
    valid: kl.Pointer
    precision: kl.Pointer
    rounds: kl.Fixed
    holed: kl.Fixed  # whether any pixel may be missing


class _Moves(NamedTuple):
    chosen: kl.Pointer  # items
    transforms: kl.Pointer
    nearest: kl.Pointer


class _Weights(NamedTuple):
    """Of Keys's cubic, along one axis."""

    before: kl.Lanes
    first: kl.Lanes
    second: kl.Lanes
    after: kl.Lanes


class _Taps(NamedTuple):
    """For a whole shift all four fall on one pixel."""

    whole: int
    apart: int
    weights: _Weights


def resample(
    device: Device, images: Array, valid: Array | None, transforms: np.ndarray, nearest: np.ndarray
) -> tuple[Array, Array]:
    """The moved images, and where they are valid: `valid` moves with them.

    The items marked in `nearest` take the nearest pixel.
    """
    data, (_, height, width, bands) = Observations.of(device, images, images, valid), images.shape
    precision = np.result_type(images.dtype, np.float32)
    rounds = images.dtype.kind != "f" and images.itemsize <= 2
    items, size = len(transforms), len(transforms) * height * width
    target = Target(
        device.scratch(size * bands, images.dtype if rounds else precision),
        device.scratch(size, bool),
        device.xp.empty(1, precision),
        kl.Fixed(rounds),
        kl.Fixed(valid is not None or images.dtype.kind == "f"),
    )
    tiles = -(-height // _TILE_ROWS) * -(-width // _TILE_COLUMNS)
    shifted, cost = is_shift(transforms), _TILE_ROWS * _TILE_COLUMNS * bands
    for kernel, some, each in (move_tiles, shifted, 0.7), (warp_tiles, ~shifted, 10):
        if len(chosen := np.flatnonzero(some)):
            moves = _Moves(*device.put_together(chosen, transforms, nearest.astype(np.int64)))
            device.run(kernel, len(chosen) * tiles, data, moves, target, cost=each * cost)
    moved = target.pixels.reshape(items, bands, height, width).transpose(0, 2, 3, 1)
    return moved, target.valid.reshape(items, height, width, 1)


@kl.element
def _weights(t: kl.Lanes) -> _Weights:
    s = 1 - t
    first, second = 1 + t * t * (1.5 * t - 2.5), 1 + s * s * (1.5 * s - 2.5)
    return _Weights(-0.5 * t * s * s, first, second, -0.5 * s * t * t)


@kl.element
def _taps(shift: float, nearest: int, precision: kl.Pointer) -> _Taps:
    whole = floor_of(shift + 0.5 * nearest)
    t = shift - whole if nearest == 0 else 0.0
    return _Taps(whole, 1 if t > 0 else 0, _weights(kl.lanes(t, precision)))


@kl.element
def _between(
    taps: _Weights,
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
    return _between(taps.weights, target, before, first, second, after)


@kl.element
def _tile(data: Observations, moves: _Moves, index: int) -> Place:
    down = (data.height + _TILE_ROWS - 1) // _TILE_ROWS
    across = (data.width + _TILE_COLUMNS - 1) // _TILE_COLUMNS
    item = moves.chosen[index // across // down]
    return Place(item, index // across % down * _TILE_ROWS, index % across * _TILE_COLUMNS)


@kl.element
def _store(
    data: Observations, target: Target, place: Place, band: int, value: kl.Lanes, inside: kl.Lanes
) -> None:
    if band == 0:  # A float's other bands keep their own NaN.
        valid = target.valid + (place.item * data.height + place.row) * data.width
        kl.store(valid, place.column, data.width, inside & (value == value))
    plane = place.item * data.x.bands + band
    line = target.pixels + (plane * data.height + place.row) * data.width
    if target.rounds != 0:
        half = kl.where(value < 0, kl.lanes(-0.5, target.precision), 0.5)
        whole = kl.cast(kl.where(value == value, value + half, 0), np.int32)
        kl.store(line, place.column, data.width, whole)
    else:
        kl.store(line, place.column, data.width, value)


@kl.kernel(kl.Scope.WARP)
def move_tiles(index: int, data: Observations, moves: _Moves, target: Target) -> None:
    """For a shift, each row's cubic serves four pixels, and no load is a gather."""
    height, width, tile = data.height, data.width, _tile(data, moves, index)
    item, top, left = tile.item, tile.row, tile.column
    down = _taps(moves.transforms[9 * item + 5], moves.nearest[item], target.precision)
    across = _taps(moves.transforms[9 * item + 2], moves.nearest[item], target.precision)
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
                    value = _between(down.weights, target, before, first, second, after)
                rows = kl.lanes(source, np.int32)
                inside = covered & (rows >= 0) & (rows < height - down.apart)
                _store(data, target, Place(item, row, column), band, value, inside)


@kl.element
def _spread(place: kl.Lanes, size: int, nearest: int, lines: kl.Pointer) -> kl.Lanes:
    """Sets the four pixels along one axis, and returns how far the place is past the second."""
    inside = kl.where((place >= 0) & (place <= size - 1), place, 0)
    whole = kl.cast(inside + 0.5 * nearest, np.int64)
    for k in range(_CUBIC):
        lines[k] = min(max(whole + (k - 1) * (1 - nearest), 0), size - 1)
    return (inside - kl.cast(whole, np.float64)) * (1 - nearest)


@kl.element
def _gather(
    data: Observations, target: Target, item: int, band: int, row: kl.Lanes, column: kl.Lanes
) -> kl.Lanes:
    pixels, mask = data.x, data.weights
    first = pixels.first + (item * pixels.item_step + band * pixels.band_step)
    value = kl.gather(first, row * pixels.row_step + column * pixels.column_step)
    found = kl.cast(value, target.precision)
    if target.holed != 0:
        found = kl.where(abs(found) < LARGEST, found, math.nan)
        if data.weighted != 0:
            places = row * mask.row_step + column * mask.column_step
            valid = kl.gather(mask.first + item * mask.item_step, places) != 0
            found = kl.where(valid, found, math.nan)
    return found


@kl.kernel(kl.Scope.WARP)
def warp_tiles(index: int, data: Observations, moves: _Moves, target: Target) -> None:
    height, width, tile = data.height, data.width, _tile(data, moves, index)
    rows, columns = kl.local(_CUBIC, np.int64), kl.local(_CUBIC, np.int64)
    taps, lines = kl.local(_CUBIC, target.precision), kl.local(_CUBIC, target.precision)
    item, nearest = tile.item, moves.nearest[tile.item]
    for row in range(tile.row, min(tile.row + _TILE_ROWS, height)):
        for step in range((min(_TILE_COLUMNS, width - tile.column) + kl.LANES - 1) // kl.LANES):
            place = Place(item, row, tile.column + step * kl.LANES)
            x = kl.cast(kl.lane_index() + place.column, np.float64)
            there = apply(moves.transforms + 9 * item, Point(x, kl.lanes(row, np.float64)))
            inside = (there.x >= 0) & (there.x <= width - 1)
            inside &= (there.y >= 0) & (there.y <= height - 1)
            down = _weights(kl.cast(_spread(there.y, height, nearest, rows), target.precision))
            across = _weights(kl.cast(_spread(there.x, width, nearest, columns), target.precision))
            for band in range(data.x.bands + 0):
                for j in range(_CUBIC):
                    for k in range(_CUBIC):
                        taps[k] = _gather(data, target, item, band, rows[j], columns[k])
                    lines[j] = _between(across, target, taps[0], taps[1], taps[2], taps[3])
                value = _between(down, target, lines[0], lines[1], lines[2], lines[3])
                _store(data, target, place, band, value, inside)
