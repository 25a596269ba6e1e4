"""Reading paired values, x and y, of any number of bands, layout and type."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device, Strided
from ..backend.language import (
    LANES,
    Crew,
    Fixed,
    Lanes,
    Pointer,
    cast,
    element,
    kernel,
    lane_index,
    lane_max,
    lanes,
    leader,
    load,
    local,
    where,
)

# The lowest float32 marks missing data in most raster tools, so it and beyond count as missing.
LARGEST = 3e38
_RUN = 1024  # columns of one row; segments are made of these, whatever the device
_MOST_PARTIAL_SUMS = 1 << 18


class Observations(NamedTuple):
    """Each has the axes (items, rows, columns, bands); the weights have one band.

    Weights of one byte only say which observations count.
    """

    x: Strided
    y: Strided
    weights: Strided
    weighted: int
    items: int
    height: int
    width: int
    top: int  # where they lie within a larger scene
    left: int

    @classmethod
    def of(
        cls, device: Device, x: Array, y: Array, weights: Array | None, top: int = 0, left: int = 0
    ) -> "Observations":
        given = _everything(device) if weights is None else weights
        items = max(len(x), len(y), len(given))
        weighted, (height, width) = int(weights is not None), x.shape[1:3]
        arrays = Strided.of(x), Strided.of(y), Strided.of(given)
        return cls(*arrays, weighted, items, height, width, top, left)

    def segments(self, device: Device, sums: int) -> int:
        """Into how many parts to split an item, if each gives this many sums."""
        pixels, runs = self.height * self.width, self.height * -(-self.width // _RUN)
        return max(1, min(pixels // device.least_segment, runs, _MOST_PARTIAL_SUMS // sums))


@functools.cache
def _everything(device: Device) -> Array:
    return device.constant(np.ones((1, 1, 1, 1), bool))


class Place(NamedTuple):
    """32 columns of one row."""

    item: int
    row: int
    column: int


@element
def read(array: Strided, place: Place, band: int, width: int) -> Lanes:
    offset = place.item * array.item_step + place.row * array.row_step + band * array.band_step
    return load(array.first + offset, array.column_step, place.column, width)


@element
def read_scaled(array: Strided, place: Place, band: int, width: int, frame: Pointer) -> Lanes:
    """A frame holds each band's centre and inverse scale, in a type wide enough for the data."""
    return (cast(read(array, place, band, width), frame) - frame[2 * band]) * frame[2 * band + 1]


@element
def _is_present(array: Strided, place: Place, width: int) -> Lanes:
    present = lane_index() < width - place.column
    for band in range(array.missable):
        present &= abs(cast(read(array, place, band, width), np.float32)) < LARGEST
    return present


@element
def weight_at(data: Observations, place: Place, dtype: Any) -> Lanes:
    """Zero past the end of the row, and where a value or the weight is missing."""
    present = _is_present(data.x, place, data.width) & _is_present(data.y, place, data.width)
    weight = lanes(1, dtype)
    if data.weighted != 0:
        weight = cast(read(data.weights, place, 0, data.width), dtype)
        present &= weight > 0
        if data.weights.item_bytes == 1:
            weight = lanes(1, dtype)
    return where(present, weight, 0)


@element
def run_count(data: Observations) -> int:
    return data.height * ((data.width + _RUN - 1) // _RUN)


@element
def first_run(data: Observations, segment: int, segments: int) -> int:
    return segment * run_count(data) // segments


@element
def run_start(data: Observations, item: int, run: int) -> Place:
    per_row = (data.width + _RUN - 1) // _RUN
    return Place(item, run // per_row, run % per_row * _RUN)


@element
def run_steps(data: Observations, start: Place) -> int:
    return (min(_RUN, data.width - start.column) + LANES - 1) // LANES


@element
def advance(start: Place, steps: int) -> Place:
    return Place(start.item, start.row, start.column + steps * LANES)


def frames(device: Device, parts: Iterable[Observations]) -> tuple[Array, Array]:
    """For x and for y: each item's and band's frame, which maps its usable values onto [-1, 1]."""
    result = None
    for data in parts:
        bands = data.x.bands + data.y.bands
        segments = data.segments(device, 2 * bands)
        extremes = device.xp.empty((data.items, segments, bands, 2))
        cost = 30 + 0.2 * data.height * data.width * bands / segments
        device.run(
            find_extremes, data.items * segments, data, Fixed(2 * bands), segments, extremes,
            cost=cost,
        )  # fmt: skip
        own = extremes.max(axis=1) if segments > 1 else extremes[:, 0]
        result = own if result is None else device.xp.maximum(result, own)
    assert result is not None
    device.run(make_frames, data.items * bands, result, cost=5)
    return result[:, : data.x.bands].copy(), result[:, data.x.bands :].copy()


@element
def _stretch(array: Strided, place: Place, width: int, usable: Lanes, reaches: Pointer) -> None:
    for band in range(array.bands):
        value = cast(read(array, place, band, width), np.float64)
        reaches[2 * band] = max(reaches[2 * band], where(usable, -value, -LARGEST))
        reaches[2 * band + 1] = max(reaches[2 * band + 1], where(usable, value, -LARGEST))


@kernel(Crew.WARP)
def find_extremes(
    index: int, data: Observations, count: Fixed, segments: int, extremes: Pointer
) -> None:
    """Each band's lowest value, negated, and its highest."""
    item, segment = index // segments, index % segments
    reaches = local(count, np.float64)
    for k in range(count):
        reaches[k] = -LARGEST
    for run in range(first_run(data, segment, segments), first_run(data, segment + 1, segments)):
        start = run_start(data, item, run)
        for step in range(run_steps(data, start)):
            place = advance(start, step)
            usable = weight_at(data, place, np.float64) > 0
            _stretch(data.x, place, data.width, usable, reaches)
            _stretch(data.y, place, data.width, usable, reaches + 2 * data.x.bands)
    for k in range(count):
        reach = lane_max(reaches[k])
        if leader():
            extremes[index * count + k] = reach


@kernel(Crew.THREAD)
def make_frames(index: int, pairs: Pointer) -> None:
    low, high = -pairs[2 * index], pairs[2 * index + 1]
    pairs[2 * index] = (low + high) / 2
    pairs[2 * index + 1] = 2 / (high - low) if high - low > 1e-300 else 1.0
