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
from ..scene import Piece, Scene, Window
from .territory import PATCHES, Territory, patch, shuffled, suits_patches

_UNFILLED = 1 << 62
_CHOSEN = 2.0  # a filled slot whose values are not yet copied
_LEAST_FILLED = 0.4  # of the slots, or the patches have missed the valid part of the scene
_PATCH_ATTEMPTS = 32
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


def draw_sample(device: Device, scene: Scene) -> tuple[Sample, Observations]:
    """Also returns some of the scene, which tells its bands and types."""
    if suits_patches(scene.height, scene.width):
        sample, data, attempts = _draw(device, scene, Territory.of(scene.height, scene.width, True))
        if int((attempts < _UNFILLED).sum()) >= _LEAST_FILLED * len(attempts):
            return sample, data
    return _draw(device, scene, Territory.of(scene.height, scene.width, False))[:2]


def _draw(device: Device, scene: Scene, territory: Territory) -> tuple[Sample, Observations, Array]:
    xp, sample = device.xp, None
    for piece in scene.cover(1, territory.windows()):
        data, first = piece.observations(device), int(sample is None)
        if sample is None:
            bands = data.y.bands + data.x.bands
            chunks = chunk_count(scene.height * scene.width, bands)
            slots = data.items * chunks * LANES
            frame_type = np.result_type(data.x.first.dtype, data.y.first.dtype, np.float32)
            sample = Sample(
                device.scratch(slots * (2 * bands + 3), np.float64), chunks, int(data.y.bands),
                bands, xp.empty((data.items, bands + 2, 2), frame_type),
                xp.empty((data.items, bands + 2, TRAITS)),
            )  # fmt: skip
            attempts = xp.empty(slots, np.int64)
        core = piece.core
        if core.shape != (scene.height, scene.width) and not _has_valid(device, piece):
            core = Window(0, 0, 0, 0)  # Every slot would search the whole scene in vain.
        device.run(choose_pixels, slots, data, sample, territory, core, first, attempts, cost=20)
        device.run(copy_pixels, slots, data, sample, cost=40 + 5 * bands)
    assert sample is not None
    cost = 2.0 * chunks * LANES
    device.run(describe_bands, data.items * (bands + 2), sample, cost=cost)
    return sample, data, attempts


def _has_valid(device: Device, piece: Piece) -> bool:
    valid = device.xp.ones(1, bool) if piece.valid is None else piece.valid[..., 0] != 0
    for array in (piece.references, piece.images):
        if array.dtype.kind == "f":
            valid = valid & (abs(array[..., 0]) < LARGEST)
    return bool(valid.any())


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
def sample_cell(sample: Sample, index: int) -> Pointer:
    """A slot's first column. The others follow 32 values apart."""
    return sample.values + (index // LANES * (filled_column(sample) + 1) * LANES + index % LANES)


@kernel(Crew.THREAD)
def choose_pixels(
    index: int, data: Observations, sample: Sample, territory: Territory, core: Window, first: int,
    attempts: Pointer,
) -> None:  # fmt: skip
    """Slot i takes the first valid pixel among positions i, i + slots, ... of the permutation.

    In patches, each has its own slots. `attempts` holds the earliest that any piece has offered.
    """
    slots, cell = sample.chunks * LANES, sample_cell(sample, index)
    item, attempt, step = index // slots, index % slots, slots
    if first != 0:
        attempts[index] = _UNFILLED
        for k in range(filled_column(sample) + 1):
            cell[k * LANES] = 0.0
    area, end = Window(0, 0, territory.height, territory.width), territory.places
    if territory.patched != 0:
        # A step of 97 spreads the first few slots, which the early fits use, over the scene.
        area, step = patch(territory, attempt * 97 % (PATCHES * PATCHES)), 1
        end = min(attempt // (PATCHES * PATCHES) * _PATCH_ATTEMPTS + _PATCH_ATTEMPTS, end)
        attempt = attempt // (PATCHES * PATCHES) * _PATCH_ATTEMPTS
    if min(area.bottom, core.bottom) <= max(area.top, core.top):
        return
    while attempt < min(end, attempts[index]):
        place, width = shuffled(territory, attempt), area.right - area.left
        row, column = area.top + place // width, area.left + place % width
        inside = row >= core.top and row < core.bottom and column >= core.left
        if (
            inside
            and column < core.right
            and _is_valid(data, item, row - data.top, column - data.left)
        ):
            cell[sample.bands * LANES], cell[(sample.bands + 1) * LANES] = column, row
            cell[filled_column(sample) * LANES], attempts[index] = _CHOSEN, attempt
            return
        attempt += step


@kernel(Crew.THREAD)
def copy_pixels(index: int, data: Observations, sample: Sample) -> None:
    slots = sample.chunks * LANES
    item, cell = index // slots, sample_cell(sample, index)
    if cell[filled_column(sample) * LANES] != _CHOSEN:
        return
    if index - item * slots + _AHEAD < slots:
        later = sample_cell(sample, index + _AHEAD) + sample.bands * LANES
        across = min(max(int(later[0]) - data.left, 0), data.width - 1)
        for k in range(3):
            near = min(max(int(later[LANES]) - data.top + k - 1, 0), data.height - 1)
            prefetch(_pixel(data.y, item, near, across))
            prefetch(_pixel(data.x, item, near, across))
    cell[filled_column(sample) * LANES] = 1.0
    column = int(cell[sample.bands * LANES]) - data.left
    row = int(cell[(sample.bands + 1) * LANES]) - data.top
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
