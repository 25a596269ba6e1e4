"""Parts of a sample as problems of their own, in its frame, for the search and for `settle`."""

import math

import numpy as np

from ...backend import Array, Device
from ...backend.language import (
    LANES,
    Crew,
    Pointer,
    as_lanes,
    gather,
    kernel,
    lane_index,
    leader,
    load,
    team_sync,
    where,
)
from ...regression.solve import copy
from .. import state as at
from ..distances import cut_holding, measure_from_row, select
from ..evidence import least_evidence
from ..model import Form
from ..sample import pitch_for
from ..state import FAR, Desks, Problems, chunks_of, desk_of, make_desks


def subsets(
    device: Device, form: Form, whole: Problems, pitch: int, eligible: Array, centres: np.ndarray,
    sizes: np.ndarray,
) -> Problems:  # fmt: skip
    """Up to that many eligible rows each: the nearest to a centre, or any if that is -1.

    `eligible` is float32, (subsets, pitch). Around a centre, it is narrowed to the rows taken.
    """
    count, room = len(sizes), form.columns * pitch_for(sizes)
    problems = Problems(
        device.xp.empty((count, at.state_size(form.size))),
        device.scratch(int(room.sum()), np.float64),
        device.put(np.arange(count)),
        count,
    )
    plans = device.put(np.array([centres, sizes, room.cumsum() - room]).T.copy())
    desks = make_desks(device, form, count, pitch)
    device.run(
        take_subsets, desks.teams, desks, form, whole, plans, eligible, problems,
        cost=3.0 * pitch * count / desks.teams, warps=1,
    )  # fmt: skip
    return problems


@kernel(Crew.TEAM)
def take_subsets(
    team: int, desks: Desks, form: Form, whole: Problems, plans: Pointer, eligible: Pointer,
    problems: Problems,
) -> None:  # fmt: skip
    desk, sample = desk_of(form, desks, team), at.sample_of(whole, whole.states)
    distances = as_lanes(desk.distances)
    for turn in range(at.turns_of(team, desks.teams, problems.length)):
        task = team + turn * desks.teams
        centre, most, cut = plans[3 * task], plans[3 * task + 1], 1.0
        own, state = as_lanes(eligible + task * sample.pitch), at.state_of(form, problems, task)
        if centre >= 0:
            measure_from_row(sample, form.width, centre, desk.distances)
        for chunk in range(chunks_of(sample.length)):
            distance = distances[chunk] if centre >= 0 else 0 * own[chunk]
            distances[chunk] = where(own[chunk] > 0.5, distance, FAR)
        if centre >= 0:
            cut = cut_holding(desk.distances, sample.length, 3 * most // 4, most, 0.05)
            for chunk in range(chunks_of(sample.length)):
                own[chunk] = distances[chunk] <= cut
        size, pitch = select(desk.distances, sample.length, cut, most, desk.pool), pitch_for(most)
        for chunk in range(chunks_of(size)):
            places = load(desk.pool, 1, chunk * LANES, size)
            for k in range(form.columns):
                values = gather(sample.columns + k * sample.pitch, places)
                column = as_lanes(problems.samples + (plans[3 * task + 2] + k * pitch))
                column[chunk] = where(lane_index() < size - chunk * LANES, values, math.nan)
        if leader():
            copy(whole.states, at.state_size(form.size), state)
            state[at.COUNT], state[at.PITCH], state[at.SAMPLE_AT] = size, pitch, plans[3 * task + 2]
            if size > form.absorbed + 1:
                state[at.LEAST_MERIT] = least_evidence(form, size)
            else:
                state[at.STATUS], state[at.PARTS] = at.TOO_FEW, 0
        team_sync()
