"""The typical frame of several: their median, at the middle exposure."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl
from ...regression.observations import LARGEST, Observations, Place, read, weight_at
from .exposure import CENTRE, HIGHEST, LEVELS, LOWEST, SPREAD, TERMS, Exposures, adjustment


class Room(NamedTuple):
    frames: kl.Fixed  # at least; a power of two, so that few versions are compiled


def typical_frame(
    device: Device, frames: Array, valid: Array, exposures: Exposures
) -> tuple[Array, Array]:
    """Shaped as one of the frames, and where any of them is valid."""
    xp, (count, height, width, bands) = device.xp, frames.shape
    median = xp.empty((1, bands, height, width), exposures.levels.dtype)
    seen = xp.empty((1, height, width, 1), bool)
    data, room = Observations.of(device, frames, frames, valid), Room(kl.Fixed(16))
    if count > room.frames:
        room = Room(kl.Fixed(1 << (count - 1).bit_length()))
    chunks, cost = height * -(-width // kl.LANES), count * bands * (30 + 2 * count)
    device.run(take_medians, chunks, data, exposures, room, median, seen, cost=cost)
    if frames.dtype.kind != "f" and frames.itemsize < 8:
        ends = (0, 1) if frames.dtype == bool else attrgetter("min", "max")(np.iinfo(frames.dtype))
        median = xp.clip(xp.rint(median), *ends).astype(frames.dtype)
    return median.transpose(0, 2, 3, 1), seen


@kl.element
def _insert(ordered: kl.Pointer, count: int, value: kl.Lanes) -> None:
    for k in range(count):
        lower = min(ordered[k], value)
        value = max(ordered[k], value)
        ordered[k] = lower
    ordered[count] = value


@kl.element
def _ranked(ordered: kl.Pointer, count: int, rank: kl.Lanes) -> kl.Lanes:
    value = ordered[0]
    for k in range(1, count):
        value = kl.where(rank >= k, ordered[k], value)
    return value


@kl.element
def _adjusted(
    data: Observations, exposures: Exposures, place: Place, band: int, value: kl.Lanes
) -> kl.Lanes:
    """It never leaves the sensor's range, so that what is saturated is still seen to be."""
    levels = exposures.levels + band * LEVELS
    across = kl.cast(kl.lane_index() + place.column, levels) * (2 / data.width) - 1
    down = kl.lanes(place.row * (2 / data.height) - 1, levels)
    weights = exposures.weights + (band * data.items + place.item) * TERMS
    added = adjustment(weights, (value - levels[CENTRE]) / levels[SPREAD], across, down)
    adjusted = max(value + added * levels[SPREAD], min(value, levels[LOWEST]))
    return min(adjusted, max(value, levels[HIGHEST]))


@kl.kernel(kl.Scope.WARP)
def take_medians(
    index: int, data: Observations, exposures: Exposures, room: Room, medians: kl.Pointer,
    seen: kl.Pointer,
) -> None:  # fmt: skip
    chunks, frames, bands = (data.width + kl.LANES - 1) // kl.LANES, data.items, data.x.bands
    row, column, size = index // chunks, index % chunks * kl.LANES, data.height * data.width
    ordered, present = kl.local(room.frames, medians), kl.local(room.frames, medians)
    count = kl.lanes(0, np.int32)
    for frame in range(frames):
        present[frame] = weight_at(data, Place(frame, row, column), medians)
        count += kl.cast(present[frame], np.int32)
    for band in range(bands):
        levels = exposures.levels + band * LEVELS
        for frame in range(frames):
            place = Place(frame, row, column)
            value = kl.cast(read(data.x, place, band, data.width), medians)
            at_end = (value == levels[LOWEST]) | (value == levels[HIGHEST])
            value = kl.where(at_end, value, _adjusted(data, exposures, place, band, value))
            _insert(ordered, frame, kl.where(present[frame] > 0, value, LARGEST))
        lower = _ranked(ordered, frames, (count - 1) >> 1)
        median = kl.where(count > 0, lower + (_ranked(ordered, frames, count >> 1) - lower) / 2, 0)
        kl.store(medians + (band * size + row * data.width), column, data.width, median)
    kl.store(seen + row * data.width, column, data.width, count > 0)
