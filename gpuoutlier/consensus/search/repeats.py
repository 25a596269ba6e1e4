"""What looks like evidence and is not: matches that share a point, and tied values."""

import math
from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from ...backend.hashing import scramble
from .. import tuning
from ..model import ModelSpec
from ..state import FAR, Sample, Scratch, chunks_of
from .hash_set import clear, insert

_ROWS_FOR_TIES, _LEAST_TIED, _LEAST_LEVELS = 1024, 3 / 4, 4


class _Cells(NamedTuple):
    first_of_target: int  # column
    source: float
    target: float


@kl.subroutine
def median_of_first(values: kl.Pointer, count: int) -> float:
    """Of the first 32."""
    own, ranks = kl.as_lanes(values)[0], kl.lanes(0, np.int32)
    for lane in range(min(count, kl.LANES)):
        tied = (own == values[lane]) & (kl.lane_index() > lane)
        ranks += kl.cast((own > values[lane]) | tied, np.int32)
    return kl.lane_sum(kl.where(ranks == min(count, kl.LANES) // 2, own, 0))


@kl.routine
def median_of_lanes(values: kl.Lanes, count: int, staging: kl.Pointer) -> float:
    kl.block_sync()
    kl.as_lanes(staging)[0] = values
    kl.block_sync()
    return median_of_first(staging, count)


@kl.element
def _cell(sample: Sample, start: int, stop: int, staging: kl.Pointer) -> float:
    """The two sides of a match may have different units."""
    squares = kl.lanes(0, np.float64)
    for k in range(start, stop):
        values = kl.as_lanes(sample.columns + k * sample.pitch)[0]
        squares += values * values
    usual = math.sqrt(median_of_lanes(squares, sample.length, staging))
    return max(tuning.SHARED_POINT * usual, 1e-12)


@kl.element
def thin_matches(spec: ModelSpec, sample: Sample, scratch: Scratch, state: kl.Record) -> None:
    """Keep one of the matches that a wrong model could take all at once.

    An epipole takes all that share either end, and a map that shrinks all that share a target.
    """
    middle, width, columns = spec.dimension, spec.width, spec.columns + state.scored
    source = _cell(sample, 0, middle, scratch.staging)
    cells = _Cells(middle, source, _cell(sample, middle, width, scratch.staging))
    start = middle * spec.collapses
    kept = _keep_one_a_cell(sample, scratch, cells, start, width, state.scored, columns)
    if spec.residuals == 1:
        rest = Sample(sample.columns, sample.pitch, kept)
        kept = _keep_one_a_cell(rest, scratch, cells, 0, middle, state.scored, columns)
    with kl.as_leader():
        state.count = kept


@kl.subroutine
def _keep_one_a_cell(
    sample: Sample, scratch: Scratch, cells: _Cells, start: int, stop: int, scored: int,
    columns: int,
) -> int:  # fmt: skip
    """Of the rows whose columns from `start` to `stop` fall in one cell. Returns the new length.

    If there are scores, they are the last of the `columns`, and the best row stays.
    """
    table, places, slots = scratch.pool, scratch.pool + 3 * sample.pitch, kl.LANES
    scores, dropped = sample.columns + (columns - 1) * sample.pitch, scratch.distances
    while 2 * slots <= 3 * sample.pitch:
        slots *= 2
    clear(table, slots)
    repeats = 0
    for chunk in range(chunks_of(sample.length)):
        bits = kl.lanes(0, np.uint32)
        for k in range(start, stop):
            cell = cells.source if k < cells.first_of_target else cells.target
            place = kl.as_lanes(sample.columns + k * sample.pitch)[chunk] * (1 / cell)
            # Adding 1.5 * 2**23 rounds to a whole number, and cannot overflow.
            whole = kl.float_bits(kl.cast(place, np.float32) + 12582912.0)
            bits = scramble(bits + kl.cast(whole, np.uint32))
        present = kl.ballot(kl.lane_index() < sample.length - chunk * kl.LANES)
        found = insert(table, slots, max(kl.cast(bits >> 1, np.int32), 1), present, scratch.slots)
        kl.as_lanes(places)[chunk], kl.as_lanes(dropped)[chunk] = found, found < 0
        repeats |= kl.ballot(found < 0) & present
    if repeats == 0:
        return sample.length
    kl.block_sync()
    if kl.leader() and scored != 0:  # The table now holds each cell's best row.
        for row in range(sample.length):
            if places[row] >= 0:
                table[places[row]] = row
            elif scores[row] > scores[table[~places[row]]]:
                dropped[table[~places[row]]], dropped[row] = 1.0, 0.0
                table[~places[row]] = row
    kl.block_sync()
    kept = 0
    for chunk in range(chunks_of(sample.length)):  # The table now lists the rows that stay.
        own = kl.lane_index() + chunk * kl.LANES
        kept = kl.append(table, kept, own, kl.as_lanes(dropped)[chunk] == 0)
    kl.block_sync()
    for chunk in range(chunks_of(sample.length)):
        rows = kl.load(table, 1, chunk * kl.LANES, kept)
        present_rows = kl.lane_index() < kept - chunk * kl.LANES
        for k in range(columns):
            column = sample.columns + k * sample.pitch
            values = kl.where(present_rows, kl.gather(column, rows), math.nan)
            kl.block_sync()
            kl.as_lanes(column)[chunk] = values
    kl.block_sync()
    return kept


@kl.element
def find_ties(spec: ModelSpec, sample: Sample, scratch: Scratch, state: kl.Record) -> None:
    for k in range(spec.dimension):
        step = _step_of(sample.columns + k * sample.pitch, sample.length, scratch.staging)
        with kl.as_leader():
            state.steps[k], state.tied = step, state.tied != 0 or step > 0


@kl.subroutine
def _step_of(column: kl.Pointer, count: int, staging: kl.Pointer) -> float:
    """The usual gap between the levels of a column that takes only a few values; else 0."""
    own, first = kl.as_lanes(column)[0], min(count, kl.LANES)
    gaps, ties = kl.lanes(FAR, np.float64), kl.lanes(0, np.int32)
    levels = kl.lane_index() < first
    for row in range(min(count, _ROWS_FOR_TIES)):
        gap = abs(own - column[row])
        gaps = kl.where(gap > 0, min(gaps, gap), gaps)
        ties += kl.cast(gap == 0, np.int32)
        levels &= (gap > 0) | (kl.lane_index() <= row)
        if row == 2 * kl.LANES and kl.ballot(ties > 1) == 0:
            return 0.0
    tied = kl.lane_sum(kl.cast(ties > 1, np.int32))
    if tied < _LEAST_TIED * first or kl.lane_sum(kl.cast(levels, np.int32)) < _LEAST_LEVELS:
        return 0.0
    return median_of_lanes(gaps, first, staging)


@kl.routine
def thinnest_band(
    spec: ModelSpec, sample: Sample, state: kl.Record, params: kl.Pointer
) -> kl.Lanes:
    """Half the change in a residual from one level of a tied column to the next."""
    row = kl.local(spec.width, np.float32)
    here = kl.local(spec.residuals, np.float32)
    there = kl.local(spec.residuals, np.float32)
    most = kl.lanes(0, np.float32)
    for k in range(spec.width):
        row[k] = sample.columns[k * sample.pitch]
    spec.residual(params, row, here)
    for k in range(spec.width):
        row[k] += state.steps[k]
        spec.residual(params, row, there)
        row[k] -= state.steps[k]
        for j in range(spec.residuals):
            most = max(most, abs(there[j] - here[j]))
    return most / 2
