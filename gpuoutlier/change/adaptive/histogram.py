"""Quantiles of up to 32 groups at once, from a histogram with four bins an octave.

Each group has a lane, so one sweep over the bins answers for all of them.
"""

import numpy as np

from ...backend.language import (
    LANES,
    Lanes,
    Pointer,
    as_lanes,
    cast,
    element,
    float_bits,
    lane_index,
    lane_sum,
    lanes,
    routine,
    spread,
    tally,
    team_sync,
    where,
)

_OCTAVES = 48
_LOWEST_OCTAVE = -14
_LOWEST = 2.0**_LOWEST_OCTAVE
BINS = 4 * _OCTAVES
HISTOGRAM_SIZE = BINS * LANES
POOLED = LANES - 1  # the lane in which `finish` puts all groups together


@routine
def clear(counts: Pointer) -> None:
    team_sync()
    for k in spread(BINS):
        as_lanes(counts)[k] = 0
    team_sync()


@element
def add(counts: Pointer, values: Lanes, groups: Lanes, condition: Lanes) -> None:
    place = (float_bits(max(values, _LOWEST)) >> 21) - 4 * (127 + _LOWEST_OCTAVE)
    tally(counts, min(max(place, 0), BINS - 1) * LANES + cast(groups, np.int32), condition)


@routine
def finish(counts: Pointer) -> Lanes:
    """Pool the groups, and return the size of each."""
    team_sync()
    rows = as_lanes(counts)
    for k in spread(BINS):
        rows[k] = where(lane_index() == POOLED, lane_sum(rows[k]), rows[k])
    team_sync()
    return rank_of(counts, lanes(1e30, np.float32))


@routine
def value_at(counts: Pointer, rank: Lanes) -> Lanes:
    value, width = lanes(_LOWEST, np.float32), _LOWEST / 4
    for k in range(BINS):
        count = cast(as_lanes(counts)[k], np.float32)
        value += width * min(max(rank / max(count, 1e-6), 0), 1)
        rank -= count
        width *= 2.0 if k & 3 == 3 else 1.0
    return value


@routine
def rank_of(counts: Pointer, value: Lanes) -> Lanes:
    rank, edge, width = lanes(0, np.float32), _LOWEST, _LOWEST / 4
    for k in range(BINS):
        covered = min(max(value - edge, 0), width) * (1 / width)
        rank += cast(as_lanes(counts)[k], np.float32) * covered
        edge += width
        width *= 2.0 if k & 3 == 3 else 1.0
    return rank


@element
def of_lane(values: Lanes, lane: int) -> float:
    return lane_sum(where(lane_index() == lane, values, 0))
