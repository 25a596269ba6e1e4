"""A pair of 8-bit bands, reduced to the count of each pair of values."""

import numpy as np

from ..backend import Device
from ..backend.language import Crew, Pointer, cast, kernel, spread, tally
from ..regression.observations import (
    Observations,
    advance,
    first_run,
    read,
    run_start,
    run_steps,
    weight_at,
)

CELLS = 256 * 256


def suits(data: Observations) -> bool:
    is_byte = all(array.bands == 1 and array.first.dtype.char in "?B" for array in (data.x, data.y))
    return is_byte and data.height * data.width > 2 * CELLS


def as_histogram(device: Device, data: Observations) -> Observations:
    """A 256 x 256 pair that holds each pair of values once, weighted by its count."""
    xp, pixels = device.xp, data.height * data.width
    # Counts are exact, so how they are split does not change the result. None may pass 2^31.
    segments = max(min(device.teams // data.items, pixels // CELLS), 1 + (pixels >> 30))
    counts = xp.zeros((data.items, segments, 256, 256, 1), np.int32)
    device.run(count_pairs, data.items * segments, data, segments, counts, cost=pixels / segments)
    levels = xp.empty((2, 1, 256, 256, 1), np.uint8)
    levels[0] = xp.arange(256, dtype=np.uint8)[:, None]
    levels[1] = xp.arange(256, dtype=np.uint8)[:, None, None]
    return Observations.of(device, levels[0], levels[1], counts.sum(axis=1, dtype=np.int64))


@kernel(Crew.TEAM)
def count_pairs(index: int, data: Observations, segments: int, counts: Pointer) -> None:
    item, segment = index // segments, index % segments
    first = first_run(data, segment, segments)
    for run in spread(first_run(data, segment + 1, segments) - first):
        start = run_start(data, item, first + run)
        for step in range(run_steps(data, start)):
            place = advance(start, step)
            y = cast(read(data.y, place, 0, data.width), np.int32)
            x = cast(read(data.x, place, 0, data.width), np.int32)
            tally(counts + index * CELLS, y << 8 | x, weight_at(data, place, np.float32) > 0)
