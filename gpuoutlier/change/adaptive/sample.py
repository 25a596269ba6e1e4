"""The pixels that the fit sees, and what they tell about each band on its own."""

import math
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, Strided
from ...backend.language import (
    LANES,
    Crew,
    Pointer,
    as_lanes,
    element,
    kernel,
    lanes,
    leader,
    prefetch,
    routine,
    spread,
    team_max,
    team_sum,
    where,
)
from ...regression.observations import LARGEST, Observations

_LEAST_SLOTS = 8192
_SLOTS_PER_BAND = 512
_MOST_SLOTS = 32768
_AHEAD = 8  # slots; nearly every pixel is a cache miss

# What is known of a band. The clipping levels are in the input's units.
STEP, CLIPPED_BELOW, CLIPPED_ABOVE, VARIES, TWO_LEVELS, SPECKLED, TRAITS = range(7)


class Sample(NamedTuple):
    """Float64 columns, in chunks of 32 slots.

    They are the reference's bands, the image's, the column, the row, each band's squared
    differences from its neighbours, and 1 if the slot is filled.
    """

    values: Pointer
    chunks: int
    reference_bands: int
    bands: int  # of both images
    frames: Pointer  # for the bands, the column and the row
    traits: Pointer


@element
def sample_row(sample: Sample, item: int, chunk: int) -> Pointer:
    return as_lanes(sample.values) + (item * sample.chunks + chunk) * (2 * sample.bands + 3)


@element
def filled_column(sample: Sample) -> int:
    return 2 * sample.bands + 2


def chunk_count(pixels: int, bands: int) -> int:
    slots = min(max(_LEAST_SLOTS, _SLOTS_PER_BAND * bands), _MOST_SLOTS)
    return -(-min(slots, pixels) // LANES)


def draw_sample(device: Device, data: Observations, frame_type: Array) -> Sample:
    pixels, bands = data.height * data.width, data.y.bands + data.x.bands
    chunks = chunk_count(pixels, bands)
    slots = chunks * LANES
    sample = Sample(
        device.scratch(data.items * slots * (2 * bands + 3), np.float64),
        chunks,
        int(data.y.bands),
        bands,
        device.xp.empty((data.items, bands + 2, 2), frame_type),
        device.xp.empty((data.items, bands + 2, TRAITS)),
    )
    half_bits = max(1, ((pixels - 1).bit_length() + 1) // 2)
    device.run(choose_pixels, data.items * slots, data, sample, half_bits, cost=20)
    device.run(copy_pixels, data.items * slots, data, sample, cost=40 + 5 * bands)
    device.run(describe_bands, data.items * (bands + 2), sample, cost=2.0 * slots)
    return sample


@element
def _shuffled(index: int, count: int, half_bits: int) -> int:
    """A fixed permutation of `range(count)`: a Feistel network, repeated until it lands inside."""
    mask = (1 << half_bits) - 1
    while True:
        left, right = index >> half_bits, index & mask
        for key in range(2):
            left ^= _mix(right + 2 * key) & mask
            right ^= _mix(left + 2 * key + 1) & mask
        index = left << half_bits | right
        if index < count:
            break
    return index


@element
def _mix(value: int) -> int:
    product = (value + 0x1F35) * 0x5BD1E995 & 0xFFFFFFFF
    return (product ^ product >> 15) * 0x2C1B3C6D >> 20


@element
def _pixel(array: Strided, item: int, row: int, column: int) -> Pointer:
    return array.first + (
        item * array.item_step + row * array.row_step + column * array.column_step
    )


@element
def _is_valid(data: Observations, item: int, row: int, column: int) -> bool:
    if row < 0 or row >= data.height or column < 0 or column >= data.width:
        return False
    valid = data.weighted == 0 or _pixel(data.weights, item, row, column)[0] != 0
    for band in range(data.x.missable):
        valid = valid and abs(_pixel(data.x, item, row, column)[band * data.x.band_step]) < LARGEST
    for band in range(data.y.missable):
        valid = valid and abs(_pixel(data.y, item, row, column)[band * data.y.band_step]) < LARGEST
    return valid


@element
def _copy_bands(
    array: Strided, item: int, row: int, column: int, neighbours: int, values: Pointer,
    edges: Pointer,
) -> None:  # fmt: skip
    for band in range(array.bands):
        centre = _pixel(array, item, row, column) + band * array.band_step
        value, edge = float(centre[0]), 0.0
        for k in range(4):
            offset = neighbour_down(k) * array.row_step + neighbour_right(k) * array.column_step
            difference = float(centre[offset * (neighbours >> k & 1)]) - value
            edge += difference * difference
        values[band * LANES], edges[band * LANES] = value, edge


@element
def neighbour_down(k: int) -> int:
    return (2 * k - 5) * (k >> 1)


@element
def neighbour_right(k: int) -> int:
    return (2 * k - 1) * (1 - (k >> 1))


@element
def _cell(sample: Sample, index: int) -> Pointer:
    """A slot's first column. The others follow 32 values apart."""
    return sample.values + (index // LANES * (filled_column(sample) + 1) * LANES + index % LANES)


@kernel(Crew.THREAD)
def choose_pixels(index: int, data: Observations, sample: Sample, half_bits: int) -> None:
    """Slot i takes the first valid pixel among positions i, i + slots, ... of the permutation."""
    slots, pixels = sample.chunks * LANES, data.height * data.width
    item, attempt, cell = index // slots, index % slots, _cell(sample, index)
    for k in range(filled_column(sample) + 1):
        cell[k * LANES] = 0.0
    while attempt < pixels:
        place = _shuffled(attempt, pixels, half_bits)
        row, column = place // data.width, place % data.width
        if _is_valid(data, item, row, column):
            cell[sample.bands * LANES], cell[(sample.bands + 1) * LANES] = column, row
            cell[filled_column(sample) * LANES] = 1.0
            return
        attempt += slots


@kernel(Crew.THREAD)
def copy_pixels(index: int, data: Observations, sample: Sample) -> None:
    slots = sample.chunks * LANES
    item, cell = index // slots, _cell(sample, index)
    if index - item * slots + _AHEAD < slots:
        later = _cell(sample, index + _AHEAD) + sample.bands * LANES
        for k in range(3):
            near = min(max(int(later[LANES]) + k - 1, 0), data.height - 1)
            prefetch(_pixel(data.y, item, near, int(later[0])))
            prefetch(_pixel(data.x, item, near, int(later[0])))
    if cell[filled_column(sample) * LANES] == 0:
        return
    column, row = int(cell[sample.bands * LANES]), int(cell[(sample.bands + 1) * LANES])
    neighbours = 0
    for k in range(4):
        if _is_valid(data, item, row + neighbour_down(k), column + neighbour_right(k)):
            neighbours |= 1 << k
    edges, skip = cell + (sample.bands + 2) * LANES, sample.reference_bands * LANES
    _copy_bands(data.y, item, row, column, neighbours, cell, edges)
    _copy_bands(data.x, item, row, column, neighbours, cell + skip, edges + skip)


class _Moments(NamedTuple):
    found: float
    mean: float  # relative to the middle of the window
    square: float


@routine
def _moments_within(sample: Sample, item: int, band: int, middle: float, reach: float) -> _Moments:
    count, total, squares = lanes(0, np.float64), lanes(0, np.float64), lanes(0, np.float64)
    for chunk in spread(sample.chunks):
        row = sample_row(sample, item, chunk)
        offset = row[band] - middle
        counted = where(abs(offset) <= reach, row[filled_column(sample)], 0)
        count += counted
        total += counted * offset
        squares += counted * offset * offset
    found = team_sum(count)
    return _Moments(found, team_sum(total) / max(found, 1.0), team_sum(squares) / max(found, 1.0))


@kernel(Crew.TEAM)
def describe_bands(index: int, sample: Sample) -> None:
    """Everything follows from the values, not the dtype, so that a converted image fares alike."""
    item, band = index // (sample.bands + 2), index % (sample.bands + 2)
    filled, paired = filled_column(sample), 2 * sample.reference_bands == sample.bands
    partner = (band + sample.reference_bands) % sample.bands if paired else band
    highest, negated_lowest = lanes(-LARGEST, np.float64), lanes(-LARGEST, np.float64)
    negated_step, uneven = lanes(-LARGEST, np.float64), lanes(0, np.float64)
    for chunk in spread(sample.chunks):
        row, earlier = sample_row(sample, item, chunk), sample_row(sample, item, max(chunk - 1, 0))
        highest = max(highest, where(row[filled] > 0, row[band], -LARGEST))
        negated_lowest = max(negated_lowest, where(row[filled] > 0, -row[band], -LARGEST))
        if band < sample.bands:
            own, theirs = row[sample.bands + 2 + band], row[sample.bands + 2 + partner]
            uneven += where((own > 0) & ((own != theirs) | (partner == band)), row[filled], 0)
        gap = abs(row[band] - earlier[band]) * row[filled] * earlier[filled]
        negated_step = max(negated_step, where(gap > 0, -gap, -LARGEST))
    low, high, step = -team_max(negated_lowest), team_max(highest), -team_max(negated_step)
    extent = max(high - low, 0.0)
    count = _moments_within(sample, item, band, low, extent).found
    middle = _moments_within(sample, item, band, low + extent / 2, extent / 4).found
    at_low = _moments_within(sample, item, band, low, 0.0).found
    at_high = _moments_within(sample, item, band, high, 0.0).found
    # A fill value such as -9999 that nobody declared. It is kept out of the fit like clipping.
    lower_half = _moments_within(sample, item, band, low, extent / 2).found
    is_fill = low < 0 and at_low == lower_half and 100 * at_low > count and 100 * at_high < count
    # A few levels are classes or flat colours, unless they flicker as rounded noise does: from
    # pixel to pixel, and differently in the two images.
    could_be_boolean = extent == step and abs(low) <= step
    flickers = 10 * team_sum(uneven) > count and extent < 16 * step and not could_be_boolean
    if step * 64 > extent and not flickers:
        step = min(extent / 8, 1.0 if step >= 1 else extent / 64)

    # The mean and deviation, after dropping wild values such as hot pixels.
    centre, deviation, reach = high if count > 0 else 0.0, 0.0, extent / 2 if is_fill else extent
    for _ in range(12):
        shift = _moments_within(sample, item, band, centre, reach)
        moments = _moments_within(sample, item, band, centre + shift.mean, reach + abs(shift.mean))
        if moments.square <= 0:
            break
        centre, deviation = centre + shift.mean, math.sqrt(moments.square)
        if 6 * deviation > 0.9 * reach:
            break
        reach = 6 * deviation

    at_ends = at_low + at_high
    two_levels = extent == 0 or (2 * at_ends > count and 50 * middle < count and not is_fill)
    # Sensors saturate at 1.0 or just under a power of two. Other maxima are merely the brightest.
    full_scale = 1.0
    while full_scale < high:
        full_scale *= 2
    saturates = high >= 0.99 * full_scale and (full_scale == 1 or full_scale >= 256)
    if leader():
        sample.frames[2 * index] = centre
        scale = deviation if deviation > 0 else abs(centre) if centre != 0 else 1.0
        sample.frames[2 * index + 1] = 1 / max(scale, 1e-30)
        traits = sample.traits + index * TRAITS
        traits[STEP] = step
        traits[CLIPPED_BELOW] = low if is_fill or (low == 0 and extent > 0) else -LARGEST
        traits[CLIPPED_ABOVE] = 0.986 * full_scale if saturates and extent > 0 else LARGEST
        traits[VARIES] = 1.0 if extent > 0 else 0.0
        traits[TWO_LEVELS] = 1.0 if two_levels else 0.0
        traits[SPECKLED] = 1.0 if at_ends < 0.995 * count else 0.0
