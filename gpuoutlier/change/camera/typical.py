"""The typical frame of several, and how far each pixel strays from it."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device
from ...backend.language import (
    LANES,
    Crew,
    Fixed,
    Lanes,
    Pointer,
    cast,
    element,
    kernel,
    lane_index,
    lanes,
    local,
    store,
    where,
)
from ...regression.observations import LARGEST, Observations, Place, read, weight_at
from ..adaptive.model import WILDEST
from .exposure import CENTRE, HIGHEST, LEVELS, LOWEST, SPREAD, TERMS, Exposures, adjustment

_FEWEST_TO_DROP = 5  # With fewer frames, a screen that lit up once would pass for a passer-by.
_ODD = 12.0  # times the next largest squared deviation

# The planes of a summary. The first two sum squared deviations, in units of the bands' spread.
BRIGHTNESS, COLOUR, FRAMES, CLIPPED, PLANES = range(5)


class Room(NamedTuple):
    frames: Fixed  # at least; a power of two, so that few versions are compiled


def summarise(
    device: Device, frames: Array, valid: Array, exposures: Exposures
) -> tuple[Array, Array]:
    """The median of the adjusted frames, shaped as one of them, and the planes of the summary."""
    xp, (count, height, width, bands) = device.xp, frames.shape
    median = xp.empty((1, bands, height, width), exposures.levels.dtype)
    summary = xp.empty((PLANES, height, width), np.float32)
    data, room = Observations.of(device, frames, frames, valid), Room(Fixed(16))
    if count > room.frames:
        room = Room(Fixed(1 << (count - 1).bit_length()))
    chunks, cost = height * -(-width // LANES), count * (bands + 2) * (30 + 2 * count)
    device.run(summarise_pixels, chunks, data, exposures, room, median, summary, cost=cost)
    if frames.dtype.kind != "f" and frames.itemsize < 8:
        ends = (0, 1) if frames.dtype == bool else attrgetter("min", "max")(np.iinfo(frames.dtype))
        median = xp.clip(xp.rint(median), *ends).astype(frames.dtype)
    return median.transpose(0, 2, 3, 1), summary


@element
def _insert(ordered: Pointer, count: int, value: Lanes) -> None:
    for k in range(count):
        lower = min(ordered[k], value)
        value = max(ordered[k], value)
        ordered[k] = lower
    ordered[count] = value


@element
def _ranked(ordered: Pointer, count: int, rank: Lanes) -> Lanes:
    value = ordered[0]
    for k in range(1, count):
        value = where(rank >= k, ordered[k], value)
    return value


@element
def _adjusted(
    data: Observations, exposures: Exposures, place: Place, band: int, value: Lanes
) -> Lanes:
    """It never leaves the sensor's range, so that what is saturated is still seen to be."""
    levels = exposures.levels + band * LEVELS
    across = cast(lane_index() + place.column, levels) * (2 / data.width) - 1
    down = lanes(place.row * (2 / data.height) - 1, levels)
    weights = exposures.weights + (band * data.items + place.item) * TERMS
    added = adjustment(weights, (value - levels[CENTRE]) / levels[SPREAD], across, down)
    adjusted = max(value + added * levels[SPREAD], min(value, levels[LOWEST]))
    return min(adjusted, max(value, levels[HIGHEST]))


@element
def _sum_of_usual(squares: Pointer, ordered: Pointer, frames: int, count: Lanes) -> Lanes:
    """A frame in which something passed by counts only as much as the next worst."""
    for frame in range(frames):
        _insert(ordered, frame, squares[frame])  # Missing frames have zeros, which come first.
    dropped = where(count >= _FEWEST_TO_DROP, 1 + (count >> 4), 0)
    usual, total = _ranked(ordered, frames, (frames - 1) - dropped), lanes(0, squares)
    for frame in range(frames):
        total += where(squares[frame] > _ODD * usual, usual, squares[frame])
    return total


@kernel(Crew.WARP)
def summarise_pixels(
    index: int, data: Observations, exposures: Exposures, room: Room, medians: Pointer,
    summary: Pointer,
) -> None:  # fmt: skip
    chunks, frames, bands = (data.width + LANES - 1) // LANES, data.items, data.x.bands
    row, column, size = index // chunks, index % chunks * LANES, data.height * data.width
    ordered, present = local(room.frames, medians), local(room.frames, medians)
    sums, squares = local(room.frames, medians), local(room.frames, medians)
    count, clipped = lanes(0, np.int32), lanes(0, np.float32)
    for frame in range(frames):
        present[frame] = weight_at(data, Place(frame, row, column), medians)
        sums[frame], squares[frame] = 0.0, 0.0
        count += cast(present[frame], np.int32)
    for band in range(bands):
        levels = exposures.levels + band * LEVELS
        for frame in range(frames):
            place = Place(frame, row, column)
            value = cast(read(data.x, place, band, data.width), medians)
            at_end = (value == levels[LOWEST]) | (value == levels[HIGHEST])
            value = where(at_end, value, _adjusted(data, exposures, place, band, value))
            _insert(ordered, frame, where(present[frame] > 0, value, LARGEST))
        lower = _ranked(ordered, frames, (count - 1) >> 1)
        median = where(count > 0, lower + (_ranked(ordered, frames, count >> 1) - lower) / 2, 0)
        store(medians + (band * size + row * data.width), column, data.width, median)
        clipped = where(
            (median == levels[LOWEST]) | (median == levels[HIGHEST]), clipped + 1, clipped
        )
        for frame in range(frames):
            place = Place(frame, row, column)
            value = cast(read(data.x, place, band, data.width), medians)
            stray = (_adjusted(data, exposures, place, band, value) - median) / levels[SPREAD]
            # A clipped value stands for any beyond it.
            excused = (value == levels[HIGHEST]) & (stray < 0) | (value == levels[LOWEST]) & (
                stray > 0
            )
            stray = where((present[frame] > 0) & ~excused, min(max(stray, -WILDEST), WILDEST), 0)
            sums[frame] += stray / bands
            squares[frame] += stray * stray / bands
    for frame in range(frames):
        sums[frame] *= sums[frame]
        squares[frame] = max(squares[frame] - sums[frame], 0)
    line = summary + row * data.width
    brightness = cast(_sum_of_usual(sums, ordered, frames, count), np.float32)
    colour = cast(_sum_of_usual(squares, ordered, frames, count), np.float32)
    store(line + BRIGHTNESS * size, column, data.width, brightness)
    store(line + COLOUR * size, column, data.width, colour)
    store(line + FRAMES * size, column, data.width, cast(count, np.float32))
    store(line + CLIPPED * size, column, data.width, clipped / bands)
