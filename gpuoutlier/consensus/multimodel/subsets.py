"""Parts of a sample as problems of their own, in its frame, for the search and for `refine`."""

import math

import numpy as np

from ...backend import Array, Device, language as kl
from ..distances import cut_holding, measure_from_row, select
from ..model import ModelSpec
from ..search.evidence import least_evidence
from ..search.sample import pitch_for
from ..state import (
    FAR,
    TOO_FEW,
    Problems,
    ScratchPool,
    chunks_of,
    make_scratch,
    sample_of,
    scratch_of,
    state_of,
    turns_of,
)


def subsets(
    device: Device, spec: ModelSpec, whole: Problems, pitch: int, eligible: Array,
    centres: np.ndarray, sizes: np.ndarray,
) -> Problems:  # fmt: skip
    """Up to that many eligible rows each: the nearest to a centre, or any if that is -1.

    `eligible` is float32, (subsets, pitch). Around a centre, it is narrowed to the rows taken.
    """
    count, room = len(sizes), spec.columns * pitch_for(sizes)
    problems = Problems(
        device.records(count, spec.layouts.state),
        device.scratch(int(room.sum()), np.float64),
        device.put(np.arange(count)),
        count,
    )
    plans = device.put(np.array([centres, sizes, room.cumsum() - room]).T.copy())
    scratches = make_scratch(device, spec, count, pitch)
    device.run(
        take_subsets, scratches.teams, scratches, spec, whole, plans, eligible, problems,
        cost=3.0 * pitch * count / scratches.teams, warps=1,
    )  # fmt: skip
    return problems


@kl.kernel(kl.Scope.BLOCK)
def take_subsets(
    team: int, scratches: ScratchPool, spec: ModelSpec, whole: Problems, plans: kl.Pointer,
    eligible: kl.Pointer, problems: Problems,
) -> None:  # fmt: skip
    scratch, sample = scratch_of(spec, scratches, team), sample_of(whole, state_of(spec, whole, 0))
    distances = kl.as_lanes(scratch.distances)
    for turn in range(turns_of(team, scratches.teams, problems.length)):
        task = team + turn * scratches.teams
        centre, most, cut = plans[3 * task], plans[3 * task + 1], 1.0
        own, state = kl.as_lanes(eligible + task * sample.pitch), state_of(spec, problems, task)
        if centre >= 0:
            measure_from_row(sample, spec.width, centre, scratch.distances)
        for chunk in range(chunks_of(sample.length)):
            distance = distances[chunk] if centre >= 0 else 0 * own[chunk]
            distances[chunk] = kl.where(own[chunk] > 0.5, distance, FAR)
        if centre >= 0:
            cut = cut_holding(scratch.distances, sample.length, 3 * most // 4, most, 0.05)
            for chunk in range(chunks_of(sample.length)):
                own[chunk] = distances[chunk] <= cut
        size, pitch = (
            select(scratch.distances, sample.length, cut, most, scratch.pool),
            pitch_for(most),
        )
        for chunk in range(chunks_of(size)):
            places = kl.load(scratch.pool, 1, chunk * kl.LANES, size)
            for k in range(spec.columns):
                values = kl.gather(sample.columns + k * sample.pitch, places)
                column = kl.as_lanes(problems.samples + (plans[3 * task + 2] + k * pitch))
                column[chunk] = kl.where(
                    kl.lane_index() < size - chunk * kl.LANES, values, math.nan
                )
        if kl.leader():
            state[0] = state_of(spec, whole, 0)
            state.count, state.pitch, state.sample_at = size, pitch, plans[3 * task + 2]
            if size > spec.absorbed + 1:
                state.least_score = least_evidence(spec, size)
            else:
                state.status, state.parts = TOO_FEW, 0
        kl.block_sync()
