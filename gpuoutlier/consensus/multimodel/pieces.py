"""The connected pieces of some rows of a sample."""

import numpy as np

from ...backend import language as kl
from ..distances import select
from ..model import ModelSpec
from ..state import (
    Problems,
    Sample,
    Scratch,
    ScratchPool,
    chunks_of,
    sample_of,
    scratch_of,
    state_of,
    turns_of,
)

_SPACINGS = 1.5  # of a row's neighbourhood, that still join it to another
_LEAST_GAP = 0.06  # of the frame


@kl.routine
def list_members(shares: kl.Pointer, length: int, most: int, scratch: Scratch) -> int:
    """Make the pool of the rows that a structure has more than half of."""
    for chunk in range(chunks_of(length)):
        kl.as_lanes(scratch.distances)[chunk] = 1 - kl.as_lanes(shares)[chunk]
    return select(scratch.distances, length, 0.5, most, scratch.pool)


@kl.element
def _touches(
    spec: ModelSpec, rows: kl.Pointer, pitch: int, others: kl.Pointer, count: int
) -> kl.Lanes:
    """Which of 32 rows join any of the others. Both are columns, and the last is the reach."""
    own, reach = kl.local(spec.width, np.float32), kl.as_lanes(rows + spec.width * pitch)[0]
    for k in range(spec.width):
        own[k] = kl.as_lanes(rows + k * pitch)[0]
    excess = kl.lanes(1, np.float32)
    for other in range(count):
        squared, least = kl.lanes(0, np.float32), min(reach, others[spec.width * kl.LANES + other])
        for k in range(spec.width):
            step = own[k] - others[k * kl.LANES + other]
            squared += step * step
        excess = min(excess, squared - least * least)
    return excess <= 0


@kl.routine
def flood(
    spec: ModelSpec, sample: Sample, scratch: Scratch, size: int, radii: kl.Pointer, factor: float,
    gap: float, spare: kl.Pointer, pieces: kl.Pointer,
) -> int:  # fmt: skip
    """Number the pieces of the pool, in `pieces` by place in the pool. Returns the largest's.

    Two rows are joined within `gap`, or within `factor` times the lesser of their radii.
    """
    pitch, stack = sample.pitch, scratch.members
    for chunk in range(chunks_of(size)):
        places = kl.load(scratch.pool, 1, chunk * kl.LANES, size)
        for k in range(spec.width):
            kl.as_lanes(spare + k * pitch)[chunk] = kl.gather(sample.columns + k * pitch, places)
        kl.as_lanes(spare + spec.width * pitch)[chunk] = max(kl.gather(radii, places) * factor, gap)
        kl.as_lanes(pieces)[chunk] = kl.where(
            kl.lane_index() < size - chunk * kl.LANES, kl.lanes(-1, np.int32), 0
        )
    seen, piece, largest, most = 0, 0, 0, 0
    for first in range(chunks_of(size)):
        while kl.ballot(kl.as_lanes(pieces)[first] < 0) != 0:
            own = kl.as_lanes(pieces)[first]
            seed = kl.lane_index() == kl.lane_max(kl.where(own < 0, kl.lane_index(), 0))
            kl.as_lanes(pieces)[first], start = kl.where(seed, piece, own), seen
            kl.block_sync()
            top, seen = kl.append(stack, 0, kl.lane_index() + first * kl.LANES, seed), seen + 1
            while top > 0 and seen < size:  # The latest rows first, which reach the most new ones.
                count = min(top, kl.LANES)
                top -= count
                kl.block_sync()
                rows = kl.load(stack + top, 1, 0, count)
                for k in range(spec.width + 1):
                    kl.as_lanes(scratch.queue)[k] = kl.gather(spare + k * pitch, rows)
                kl.block_sync()
                seen -= top
                for chunk in range(first, chunks_of(size)):
                    own = kl.as_lanes(pieces)[chunk]
                    if kl.ballot(own < 0) != 0:
                        near = _touches(
                            spec, spare + chunk * kl.LANES, pitch, scratch.queue, count
                        ) & (own < 0)
                        kl.as_lanes(pieces)[chunk] = kl.where(near, piece, own)
                        top = kl.append(stack, top, kl.lane_index() + chunk * kl.LANES, near)
                seen += top
            if seen - start > most:
                largest, most = piece, seen - start
            piece += 1
    kl.block_sync()
    return largest


@kl.kernel(kl.Scope.BLOCK)
def number_pieces(
    team: int, scratches: ScratchPool, spec: ModelSpec, whole: Problems, shares: kl.Pointer,
    count: int, radii: kl.Pointer, spare: kl.Pointer, pieces: kl.Pointer,
) -> None:  # fmt: skip
    """For each of `count` structures and each of its rows, the piece. Others are left alone."""
    scratch, sample = scratch_of(spec, scratches, team), sample_of(whole, state_of(spec, whole, 0))
    numbers, room = scratch.members + sample.pitch, spare + team * (spec.width + 1) * sample.pitch
    for turn in range(turns_of(team, scratches.teams, count)):
        first = (team + turn * scratches.teams) * sample.pitch
        size = list_members(shares + first, sample.length, sample.length, scratch)
        flood(spec, sample, scratch, size, radii, _SPACINGS, _LEAST_GAP, room, numbers)
        for place in range(0, size, kl.LANES):
            rows, own = kl.load(scratch.pool, 1, place, size), kl.load(numbers, 1, place, size)
            kl.scatter(pieces + first, rows, own, kl.lane_index() < size - place)
