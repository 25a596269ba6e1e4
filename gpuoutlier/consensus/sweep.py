"""The two passes over every row: a last refit, and the mask."""

import math

import numpy as np

from ..backend import Array, Device
from ..backend.language import (
    LANES,
    Crew,
    Fixed,
    Pointer,
    ballot,
    kernel,
    lanes,
    leader,
    load,
    local,
    store,
    team_sync,
    where,
)
from . import state as at
from .distances import gated
from .model import Form, squared_length
from .refit import add_rows, breaks_limits, take_step, vary, write_sums
from .rows import Rows, read_rows
from .state import Desks, adopt, chunks_of, desk_of, make_desks

_MOST_SEGMENTS = 2048  # of one problem, whose sums one warp adds up


def _segments(device: Device, starts: np.ndarray, chosen: np.ndarray) -> tuple[Array, Array]:
    """(problem, start, stop) for each; and where each problem's begin. Only its size counts."""
    first, sizes = starts[chosen], starts[chosen + 1] - starts[chosen]
    if (sizes <= device.least_segment // 8).all():  # This is most of a small call's overhead.
        whole = np.array([chosen, first, first + sizes]).T.copy()
        return device.put(whole), device.put(np.arange(len(chosen) + 1))
    length = np.maximum(device.least_segment // 8, -(-sizes // (_MOST_SEGMENTS * LANES)) * LANES)
    counts = -(-sizes // length)
    bounds = np.concatenate([[0], counts.cumsum()])
    owner = np.arange(len(chosen)).repeat(counts)
    start = first[owner] + (np.arange(bounds[-1]) - bounds[owner]) * length[owner]
    stop = np.minimum(start + length[owner], (first + sizes)[owner])
    return device.put(np.column_stack([chosen[owner], start, stop])), device.put(bounds)


def refit_on_all(
    device: Device, form: Form, rows: Rows, starts: np.ndarray, chosen: np.ndarray, states: Array
) -> None:
    segments, bounds = _segments(device, starts, chosen)
    count, total = len(segments), int((starts[chosen + 1] - starts[chosen]).sum())
    sums = device.scratch(count * form.products, np.float64)
    desks = make_desks(device, form, count, 0)
    device.run(
        sum_segments, desks.teams, desks, form, rows, states, segments, count, sums,
        cost=0.2 * form.products * total / desks.teams + 1, warps=1,
    )  # fmt: skip
    device.run(
        step_from_sums, min(desks.teams, len(chosen)), desks, form, states, segments, bounds,
        len(chosen), sums, cost=2000, warps=1,
    )  # fmt: skip


def read_off(
    device: Device, form: Form, rows: Rows, starts: np.ndarray, states: Array, dtype: type
) -> Array:
    """For every row, whether it is an inlier (`bool`) or its distance (`float`)."""
    segments, _ = _segments(device, starts, np.arange(len(starts) - 1))
    result = device.xp.empty(int(starts[-1]), dtype)
    device.run(
        judge_rows, len(segments), form, rows, states, segments, Fixed(dtype is bool), result,
        cost=form.residuals * len(result) / max(len(segments), 1) + 1,
    )  # fmt: skip
    return result


@kernel(Crew.TEAM)
def sum_segments(
    team: int, desks: Desks, form: Form, rows: Rows, states: Pointer, segments: Pointer,
    count: int, totals: Pointer,
) -> None:  # fmt: skip
    row = local(form.width, np.float64)
    residual = local(form.residuals, np.float64)
    sums = local(form.products, np.float64)
    desk = desk_of(form, desks, team)
    for task in range(team * count // desks.teams, (team + 1) * count // desks.teams):
        state = states + segments[3 * task] * at.state_size(form.size)
        start, stop = segments[3 * task + 1], segments[3 * task + 2]
        params = vary(form, state + (at.BEST + at.PARAMS), state + at.NO_LIMITS, desk)
        cut = state[at.THRESHOLD] / state[at.SCALE]
        for k in range(form.products):
            sums[k] = 0.0
        for chunk in range(chunks_of(stop - start)):
            counted = read_rows(form, rows, state, start + chunk * LANES, stop, row)
            form.residual(params, row, residual)
            counted &= gated(form, residual, state + at.GATE) <= cut * cut
            if ballot(counted) != 0:
                add_rows(form, desk.variants, row, residual, counted, state[at.SOFT], sums)
        write_sums(form, sums, totals + task * form.products)


@kernel(Crew.TEAM)
def step_from_sums(
    team: int, desks: Desks, form: Form, states: Pointer, segments: Pointer, bounds: Pointer,
    count: int, totals: Pointer,
) -> None:  # fmt: skip
    desk, teams = desk_of(form, desks, team), min(desks.teams, count)
    for turn in range(at.turns_of(team, teams, count)):
        first, last = bounds[team + turn * teams], bounds[team + turn * teams + 1]
        state = states + segments[3 * first] * at.state_size(form.size)
        params = state + (at.BEST + at.PARAMS)
        for chunk in range(chunks_of(form.products)):
            total = lanes(0, np.float64)
            for segment in range(first, last):
                total += load(totals + segment * form.products, 1, chunk * LANES, form.products)
            store(desk.sums, chunk * LANES, form.products, total)
        adopt(params, form.size, desk.raw)
        if leader():
            take_step(form, desk)
        team_sync()
        if not breaks_limits(form, desk.raw, state):  # Otherwise the sample's fit stands.
            adopt(vary(form, desk.raw, state + at.LIMITS, desk), form.size, params)


@kernel(Crew.WARP)
def judge_rows(
    task: int, form: Form, rows: Rows, states: Pointer, segments: Pointer, as_mask: Fixed,
    result: Pointer,
) -> None:  # fmt: skip
    row = local(form.width, np.float64)
    residual = local(form.residuals, np.float64)
    state = states + segments[3 * task] * at.state_size(form.size)
    start, stop = segments[3 * task + 1], segments[3 * task + 2]
    scale = state[at.SCALE] if state[at.STATUS] == at.FOUND else math.nan
    for chunk in range(chunks_of(stop - start)):
        place = start + chunk * LANES
        usable = read_rows(form, rows, state, place, stop, row)
        form.residual(state + (at.BEST + at.PARAMS), row, residual)
        if as_mask != 0:
            distance = math.sqrt(gated(form, residual, state + at.GATE)) * scale
            store(result, place, stop, usable & (distance <= state[at.THRESHOLD]))
        else:
            distance = math.sqrt(squared_length(form, residual)) * scale
            store(result, place, stop, where(usable, distance, math.nan))
