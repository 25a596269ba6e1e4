"""Squared distances of a sample's rows, and the rows that they single out."""

import math

import numpy as np

from ..backend import language as kl
from ..regression.solve import squared_distance
from .model import ModelSpec
from .state import FAR, Sample, chunks_of


@kl.element
def read_chunk(sample: Sample, width: kl.Fixed, chunk: int, row: kl.Pointer) -> None:
    for k in range(width):
        row[k] = kl.as_lanes(sample.columns + k * sample.pitch)[chunk]


@kl.element
def read_places(sample: Sample, width: kl.Fixed, places: kl.Lanes, row: kl.Pointer) -> None:
    for k in range(width):
        row[k] = kl.gather(sample.columns + k * sample.pitch, places)


@kl.element
def read_pool(
    sample: Sample, width: kl.Fixed, pool: kl.Pointer, size: int, chunk: int, row: kl.Pointer
) -> kl.Lanes:
    """Returns which lanes are within the pool."""
    read_places(sample, width, kl.load(pool, 1, chunk * kl.LANES, size), row)
    return kl.lane_index() < size - chunk * kl.LANES


@kl.element
def gated(spec: ModelSpec, residual: kl.Pointer, gate: kl.Record) -> kl.Lanes:
    """The squared length that is compared with the threshold."""
    centred = kl.local(spec.residuals, residual)
    for k in range(spec.residuals):
        centred[k] = residual[k] - gate.centre[k]
    return squared_distance(gate.whitening, centred, spec.residuals)


@kl.subroutine
def measure(
    spec: ModelSpec, sample: Sample, params: kl.Pointer, gate: kl.Record, distances: kl.Pointer
) -> None:
    row = kl.local(spec.width, np.float64)
    residual = kl.local(spec.residuals, np.float64)
    for chunk in range(chunks_of(sample.length)):
        read_chunk(sample, spec.width, chunk, row)
        spec.residual(params, row, residual)
        kl.as_lanes(distances)[chunk] = min(FAR, kl.cast(gated(spec, residual, gate), np.float32))


@kl.routine
def measure_from_row(sample: Sample, width: kl.Fixed, centre: int, distances: kl.Pointer) -> None:
    """The row itself counts as far."""
    for chunk in range(chunks_of(sample.length)):
        total = kl.lanes(0, np.float64)
        for k in range(width):
            column = sample.columns + k * sample.pitch
            step = kl.as_lanes(column)[chunk] - column[centre]
            total += step * step
        own = kl.cast(kl.lane_index() == centre - chunk * kl.LANES, np.float32)
        kl.as_lanes(distances)[chunk] = min(FAR, kl.cast(total, np.float32) + own * FAR)


@kl.routine
def count_within(distances: kl.Pointer, count: int, cut: float) -> int:
    found = kl.lanes(0, np.int32)
    for chunk in range(chunks_of(count)):
        found += kl.cast(kl.as_lanes(distances)[chunk] <= cut, np.int32)
    return kl.lane_sum(found)


@kl.subroutine
def cut_holding(distances: kl.Pointer, count: int, least: int, most: int, guess: float) -> float:
    """A squared distance within which lie `least` to `most` rows; more, if rows are tied."""
    low, high, cut = 0.0, FAR / 2, guess
    for _ in range(40):
        found = count_within(distances, count, cut)
        if found < least:
            low = cut
        else:
            high = cut
            if found <= most:
                break
        if high < 1.001 * low:
            break
        cut = high / 4 if low == 0 else min(math.sqrt(low * high), 4 * low)
    return high


@kl.subroutine
def select(distances: kl.Pointer, count: int, cut: float, most: int, pool: kl.Pointer) -> int:
    """List the first rows within a squared distance, up to `most`. Returns how many."""
    size = 0
    kl.block_sync()
    for chunk in range(chunks_of(count)):
        within = kl.as_lanes(distances)[chunk] <= min(cut, FAR / 2)
        size = kl.append(pool, size, kl.lane_index() + chunk * kl.LANES, within)
        if size >= most:
            break
    kl.block_sync()
    return min(size, most)


@kl.routine
def select_beyond(distances: kl.Pointer, count: int, cut: float, pool: kl.Pointer) -> int:
    """List the rows that are farther than a squared distance. Returns how many."""
    size = 0
    kl.block_sync()
    for chunk in range(chunks_of(count)):
        places = kl.lane_index() + chunk * kl.LANES
        beyond = (kl.as_lanes(distances)[chunk] > cut) & (places < count)
        size = kl.append(pool, size, places, beyond)
    kl.block_sync()
    return size
