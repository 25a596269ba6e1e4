"""Reading paired values, x and y, of any number of bands, layout and type."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device, Strided, language as kl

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


@kl.element
def read(array: Strided, place: Place, band: int, width: int) -> kl.Lanes:
    offset = place.item * array.item_step + place.row * array.row_step + band * array.band_step
    return kl.load(array.first + offset, array.column_step, place.column, width)


@kl.element
def read_scaled(array: Strided, place: Place, band: int, width: int, frame: kl.Pointer) -> kl.Lanes:
    """A frame holds each band's centre and inverse scale, in a type wide enough for the data."""
    return (kl.cast(read(array, place, band, width), frame) - frame[2 * band]) * frame[2 * band + 1]


@kl.element
def _is_present(array: Strided, place: Place, width: int) -> kl.Lanes:
    present = kl.lane_index() < width - place.column
    for band in range(array.missable):
        present &= abs(kl.cast(read(array, place, band, width), np.float32)) < LARGEST
    return present


@kl.element
def weight_at(data: Observations, place: Place, dtype: Any) -> kl.Lanes:
    """Zero past the end of the row, and where a value or the weight is missing."""
    present = _is_present(data.x, place, data.width) & _is_present(data.y, place, data.width)
    weight = kl.lanes(1, dtype)
    if data.weighted != 0:
        weight = kl.cast(read(data.weights, place, 0, data.width), dtype)
        present &= weight > 0
        if data.weights.item_bytes == 1:
            weight = kl.lanes(1, dtype)
    return kl.where(present, weight, 0)


@kl.element
def run_count(data: Observations) -> int:
    return data.height * ((data.width + _RUN - 1) // _RUN)


@kl.element
def first_run(data: Observations, segment: int, segments: int) -> int:
    return segment * run_count(data) // segments


@kl.element
def run_start(data: Observations, item: int, run: int) -> Place:
    per_row = (data.width + _RUN - 1) // _RUN
    return Place(item, run // per_row, run % per_row * _RUN)


@kl.element
def run_steps(data: Observations, start: Place) -> int:
    return (min(_RUN, data.width - start.column) + kl.LANES - 1) // kl.LANES


@kl.element
def advance(start: Place, steps: int) -> Place:
    return Place(start.item, start.row, start.column + steps * kl.LANES)


def frames(device: Device, parts: Iterable[Observations]) -> tuple[Array, Array]:
    """For x and for y: each item's and band's frame, which maps its usable values onto [-1, 1]."""
    result = None
    for data in parts:
        bands = data.x.bands + data.y.bands
        segments = data.segments(device, 2 * bands)
        extremes = device.xp.empty((data.items, segments, bands, 2))
        cost = 30 + 0.2 * data.height * data.width * bands / segments
        device.run(
            find_extremes, data.items * segments, data, kl.Fixed(2 * bands), segments, extremes,
            cost=cost,
        )  # fmt: skip
        own = extremes.max(axis=1) if segments > 1 else extremes[:, 0]
        result = own if result is None else device.xp.maximum(result, own)
    assert result is not None
    device.run(make_frames, data.items * bands, result, cost=5)
    return result[:, : data.x.bands].copy(), result[:, data.x.bands :].copy()


@kl.element
def _stretch(
    array: Strided, place: Place, width: int, usable: kl.Lanes, reaches: kl.Pointer
) -> None:
    for band in range(array.bands):
        value = kl.cast(read(array, place, band, width), np.float64)
        reaches[2 * band] = max(reaches[2 * band], kl.where(usable, -value, -LARGEST))
        reaches[2 * band + 1] = max(reaches[2 * band + 1], kl.where(usable, value, -LARGEST))


@kl.kernel(kl.Scope.WARP)
def find_extremes(
    index: int, data: Observations, count: kl.Fixed, segments: int, extremes: kl.Pointer
) -> None:
    """Each band's lowest value, negated, and its highest."""
    item, segment = index // segments, index % segments
    reaches = kl.local(count, np.float64)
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
        reach = kl.lane_max(reaches[k])
        if kl.leader():
            extremes[index * count + k] = reach


@kl.kernel(kl.Scope.THREAD)
def make_frames(index: int, pairs: kl.Pointer) -> None:
    low, high = -pairs[2 * index], pairs[2 * index + 1]
    pairs[2 * index] = (low + high) / 2
    pairs[2 * index + 1] = 2 / (high - low) if high - low > 1e-300 else 1.0
