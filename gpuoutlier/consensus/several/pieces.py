"""The connected pieces of some rows of a sample."""

import numpy as np

from ...backend.language import (
    LANES,
    Crew,
    Pointer,
    append,
    as_lanes,
    ballot,
    gather,
    kernel,
    lane_index,
    lane_max,
    lanes,
    leader,
    load,
    routine,
    team_sync,
    where,
)
from .. import state as at
from ..distances import select
from ..model import Form
from ..state import Desk, Desks, Problems, Sample, chunks_of, desk_of

_SPACINGS = 1.5  # of a row's neighbourhood, that still join it to another
_LEAST_GAP = 0.06  # of the frame


@routine
def list_members(shares: Pointer, length: int, most: int, desk: Desk) -> int:
    """Make the pool of the rows that a structure has more than half of."""
    for chunk in range(chunks_of(length)):
        as_lanes(desk.distances)[chunk] = 1 - as_lanes(shares)[chunk]
    return select(desk.distances, length, 0.5, most, desk.pool)


@routine
def flood(
    form: Form, sample: Sample, desk: Desk, size: int, radii: Pointer, factor: float, gap: float,
    spare: Pointer, pieces: Pointer,
) -> int:  # fmt: skip
    """Number the pieces of the pool, in `pieces` by place in the pool. Returns the largest's.

    Two rows are joined within `gap`, or within `factor` times the lesser of their radii.
    """
    pitch, queue = sample.pitch, desk.members
    for chunk in range(chunks_of(size)):
        places = load(desk.pool, 1, chunk * LANES, size)
        for k in range(form.width):
            as_lanes(spare + k * pitch)[chunk] = gather(sample.columns + k * pitch, places)
        as_lanes(spare + form.width * pitch)[chunk] = max(gather(radii, places) * factor, gap)
        as_lanes(pieces)[chunk] = where(lane_index() < size - chunk * LANES, lanes(-1, np.int32), 0)
    queued, piece, largest, most = 0, 0, 0, 0
    for first in range(chunks_of(size)):
        while ballot(as_lanes(pieces)[first] < 0) != 0:
            own = as_lanes(pieces)[first]
            seed = lane_index() == lane_max(where(own < 0, lane_index(), 0))
            as_lanes(pieces)[first], start = where(seed, piece, own), queued
            queued, done = append(queue, queued, lane_index() + first * LANES, seed), start
            while done < queued and queued < size:
                team_sync()
                row = queue[done]
                for chunk in range(first, chunks_of(size)):
                    waiting = as_lanes(pieces)[chunk] < 0
                    if ballot(waiting) == 0:
                        continue
                    squared = lanes(0, np.float32)
                    for k in range(form.width):
                        step = as_lanes(spare + k * pitch)[chunk] - spare[k * pitch + row]
                        squared += step * step
                    reach = as_lanes(spare + form.width * pitch)[chunk]
                    reach = min(reach, spare[form.width * pitch + row])
                    near = waiting & (squared <= reach * reach)
                    if ballot(near) != 0:
                        as_lanes(pieces)[chunk] = where(near, piece, as_lanes(pieces)[chunk])
                        queued = append(queue, queued, lane_index() + chunk * LANES, near)
                done += 1
            if queued - start > most:
                largest, most = piece, queued - start
            piece += 1
    team_sync()
    return largest


@kernel(Crew.TEAM)
def number_pieces(
    team: int, desks: Desks, form: Form, whole: Problems, shares: Pointer, count: int,
    radii: Pointer, spare: Pointer, pieces: Pointer,
) -> None:  # fmt: skip
    """For each of `count` structures and each of its rows, the piece. Others are left alone."""
    desk, sample = desk_of(form, desks, team), at.sample_of(whole, whole.states)
    numbers, room = desk.members + sample.pitch, spare + team * (form.width + 1) * sample.pitch
    for turn in range(at.turns_of(team, desks.teams, count)):
        first = (team + turn * desks.teams) * sample.pitch
        size = list_members(shares + first, sample.length, sample.length, desk)
        flood(form, sample, desk, size, radii, _SPACINGS, _LEAST_GAP, room, numbers)
        if leader():
            for k in range(size):
                pieces[first + desk.pool[k]] = numbers[k]
