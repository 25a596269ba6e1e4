"""A pair of 8-bit bands, reduced to the count of each pair of values."""

import functools
import operator
from collections.abc import Iterable

import numpy as np

from ..backend import Array, Device, language as kl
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


def suits(data: Observations, pixels: int) -> bool:
    is_byte = all(array.bands == 1 and array.first.dtype.char in "?B" for array in (data.x, data.y))
    return is_byte and pixels > 2 * CELLS


def as_histogram(device: Device, parts: Iterable[Observations], pixels: int) -> Observations:
    """A 256 x 256 pair that holds each pair of values once, weighted by its count."""
    counts = (_count(device, data, np.int32 if pixels < 1 << 31 else np.int64) for data in parts)
    return Observations.of(device, *_levels(device), functools.reduce(operator.add, counts))


def _count(device: Device, data: Observations, dtype: type) -> Array:
    pixels = data.height * data.width
    # Counts are exact, so how they are split does not change the result. None may pass 2^31.
    segments = max(
        min(device.teams // data.items, pixels // (8 * device.least_segment)), 1 + (pixels >> 30)
    )
    counts = device.scratch(data.items * segments * CELLS, np.int32)
    device.run(count_pairs, data.items * segments, data, segments, counts, cost=pixels / segments)
    tables = counts.reshape(data.items, segments, 256, 256, 1)
    return (
        tables.sum(axis=1, dtype=dtype) if segments > 1 else tables[:, 0].astype(dtype, copy=False)
    )


@functools.cache
def _levels(device: Device) -> tuple[Array, Array]:
    down, across = np.indices((256, 256), np.uint8)[:, None, :, :, None]
    return device.constant(across), device.constant(down)


@kl.kernel(kl.Scope.BLOCK)
def count_pairs(index: int, data: Observations, segments: int, counts: kl.Pointer) -> None:
    item, segment = index // segments, index % segments
    for k in kl.spread(CELLS // kl.LANES):
        kl.as_lanes(counts + index * CELLS)[k] = 0
    kl.block_sync()
    first = first_run(data, segment, segments)
    for run in kl.spread(first_run(data, segment + 1, segments) - first):
        start = run_start(data, item, first + run)
        for step in range(run_steps(data, start)):
            place = advance(start, step)
            y = kl.cast(read(data.y, place, 0, data.width), np.int32)
            x = kl.cast(read(data.x, place, 0, data.width), np.int32)
            kl.tally(counts + index * CELLS, y << 8 | x, weight_at(data, place, np.float32) > 0)
