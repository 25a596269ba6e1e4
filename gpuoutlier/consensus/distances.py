"""Squared distances of a sample's rows, and the rows that they single out."""

import math

import numpy as np

from ..backend.language import (
    LANES,
    Fixed,
    Lanes,
    Pointer,
    append,
    as_lanes,
    cast,
    element,
    gather,
    lane_index,
    lane_sum,
    lanes,
    load,
    local,
    routine,
    team_sync,
)
from ..regression.solve import squared_distance
from .model import Form
from .state import FAR, Sample, chunks_of


@element
def read_chunk(sample: Sample, width: Fixed, chunk: int, row: Pointer) -> None:
    for k in range(width):
        row[k] = as_lanes(sample.columns + k * sample.pitch)[chunk]


@element
def read_places(sample: Sample, width: Fixed, places: Lanes, row: Pointer) -> None:
    for k in range(width):
        row[k] = gather(sample.columns + k * sample.pitch, places)


@element
def read_pool(
    sample: Sample, width: Fixed, pool: Pointer, size: int, chunk: int, row: Pointer
) -> Lanes:
    """Returns which lanes are within the pool."""
    read_places(sample, width, load(pool, 1, chunk * LANES, size), row)
    return lane_index() < size - chunk * LANES


@element
def gated(form: Form, residual: Pointer, gate: Pointer) -> Lanes:
    """The squared length that is compared with the threshold."""
    centred = local(form.residuals, np.float64)
    for k in range(form.residuals):
        centred[k] = residual[k] - gate[k]
    return squared_distance(gate + 3, centred, form.residuals)


@routine
def measure(form: Form, sample: Sample, params: Pointer, gate: Pointer, distances: Pointer) -> None:
    row = local(form.width, np.float64)
    residual = local(form.residuals, np.float64)
    for chunk in range(chunks_of(sample.length)):
        read_chunk(sample, form.width, chunk, row)
        form.residual(params, row, residual)
        as_lanes(distances)[chunk] = min(FAR, cast(gated(form, residual, gate), np.float32))


@routine
def measure_from_row(sample: Sample, width: Fixed, centre: int, distances: Pointer) -> None:
    """The row itself counts as far."""
    for chunk in range(chunks_of(sample.length)):
        total = lanes(0, np.float64)
        for k in range(width):
            column = sample.columns + k * sample.pitch
            step = as_lanes(column)[chunk] - column[centre]
            total += step * step
        own = cast(lane_index() == centre - chunk * LANES, np.float32)
        as_lanes(distances)[chunk] = min(FAR, cast(total, np.float32) + own * FAR)


@routine
def count_within(distances: Pointer, count: int, cut: float) -> int:
    found = lanes(0, np.int32)
    for chunk in range(chunks_of(count)):
        found += cast(as_lanes(distances)[chunk] <= cut, np.int32)
    return lane_sum(found)


@routine
def cut_holding(distances: Pointer, count: int, least: int, most: int, guess: float) -> float:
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


@routine
def select(distances: Pointer, count: int, cut: float, most: int, pool: Pointer) -> int:
    """List the first rows within a squared distance, up to `most`. Returns how many."""
    size = 0
    team_sync()
    for chunk in range(chunks_of(count)):
        within = as_lanes(distances)[chunk] <= min(cut, FAR / 2)
        size = append(pool, size, lane_index() + chunk * LANES, within)
        if size >= most:
            break
    team_sync()
    return min(size, most)
