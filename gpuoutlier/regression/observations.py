"""Reading paired values, x and y, of any number of bands, layout and type."""

from typing import Any, NamedTuple

import numpy as np

from ..backend import Array, Device, Strided
from ..backend.language import (
    LANES,
    Crew,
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
    """Each has the axes (items, rows, columns, bands); the weights have one band."""

    x: Strided
    y: Strided
    weights: Strided
    weighted: int
    items: int
    height: int
    width: int

    @classmethod
    def of(cls, device: Device, x: Array, y: Array, weights: Array | None) -> "Observations":
        given = device.xp.ones((1, 1, 1, 1), bool) if weights is None else weights
        items = max(len(x), len(y), len(given))
        weighted, (height, width) = int(weights is not None), x.shape[1:3]
        return cls(Strided.of(x), Strided.of(y), Strided.of(given), weighted, items, height, width)

    def segments(self, sums: int) -> int:
        """Into how many parts to split an item, if each gives this many sums."""
        pixels, runs = self.height * self.width, self.height * -(-self.width // _RUN)
        return max(1, min(pixels // 8192, runs, _MOST_PARTIAL_SUMS // sums))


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


def frames(device: Device, data: Observations, array: Strided) -> Array:
    """For each item and band of `array`, the frame that maps its usable values onto [-1, 1]."""
    xp, segments = device.xp, data.segments(2 * array.bands)
    extremes = xp.empty((data.items, segments, array.bands, 2))
    cost = 30 + 0.2 * data.height * data.width * array.bands / segments
    device.run(find_extremes, data.items * segments, data, array, segments, extremes, cost=cost)
    result = extremes.max(axis=1) if segments > 1 else extremes[:, 0]
    device.run(make_frames, data.items * array.bands, result, cost=5)
    return result


@kernel(Crew.WARP)
def find_extremes(
    index: int, data: Observations, array: Strided, segments: int, extremes: Pointer
) -> None:
    item, segment = index // segments, index % segments
    highest, negated_lowest = local(array.bands, np.float64), local(array.bands, np.float64)
    for band in range(array.bands):
        highest[band], negated_lowest[band] = -LARGEST, -LARGEST
    for run in range(first_run(data, segment, segments), first_run(data, segment + 1, segments)):
        start = run_start(data, item, run)
        for step in range(run_steps(data, start)):
            place = advance(start, step)
            usable = weight_at(data, place, np.float64) > 0
            for band in range(array.bands):
                value = cast(read(array, place, band, data.width), np.float64)
                highest[band] = max(highest[band], where(usable, value, -LARGEST))
                negated_lowest[band] = max(negated_lowest[band], where(usable, -value, -LARGEST))
    for band in range(array.bands):
        negated_low, high = lane_max(negated_lowest[band]), lane_max(highest[band])
        if leader():
            extremes[2 * (index * array.bands + band)] = negated_low
            extremes[2 * (index * array.bands + band) + 1] = high


@kernel(Crew.THREAD)
def make_frames(index: int, pairs: Pointer) -> None:
    low, high = -pairs[2 * index], pairs[2 * index + 1]
    pairs[2 * index] = (low + high) / 2
    pairs[2 * index + 1] = 2 / (high - low) if high - low > 1e-300 else 1.0
