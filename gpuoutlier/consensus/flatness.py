"""Tells a circle, sphere or cylinder from something flat, which a huge one fits as well."""

import math

import numpy as np

from ..backend import Device
from ..backend.language import (
    Crew,
    Lanes,
    Pointer,
    as_lanes,
    cast,
    element,
    kernel,
    lane_sum,
    lanes,
    local,
    routine,
    where,
)
from . import state as at
from .distances import measure, read_chunk
from .evidence import finest_width
from .model import Form
from .state import FAR, Desks, Problems, Sample, chunks_of, desk_of, make_desks, note

_NUDGE = 0.01
_TRIM = 2.5  # deviations; the far side of the shape catches some clutter
_MOST_TRIMS = 8


def mark_flat(device: Device, form: Form, problems: Problems, pitch: int) -> None:
    """Give the status FLAT to each fit whose inliers bend by less than their noise."""
    desks = make_desks(device, form, problems.length, pitch)
    cost = 3.0 * pitch * problems.length / desks.teams
    device.run(judge_bends, desks.teams, desks, form, problems, cost=cost, warps=1)


@kernel(Crew.TEAM)
def judge_bends(team: int, desks: Desks, form: Form, problems: Problems) -> None:
    desk = desk_of(form, desks, team)
    for turn in range(at.turns_of(team, desks.teams, problems.length)):
        state = at.state_of(form, problems, team + turn * desks.teams)
        if state[at.STATUS] == at.FOUND or state[at.STATUS] == at.UNDETERMINED:
            sample = at.sample_of(problems, state)
            measure(form, sample, state + (at.BEST + at.PARAMS), state + at.GATE, desk.distances)
            if _is_flat(form, sample, state, as_lanes(desk.distances)):
                note(state, at.STATUS, at.FLAT)


@routine
def _is_flat(form: Form, sample: Sample, state: Pointer, distances: Pointer) -> bool:
    """Compare the inliers' heights, along the normal at their middle, with their residuals."""
    row = local(form.width, np.float64)
    middle = local(form.width, np.float64)
    normal = local(form.width, np.float64)
    cut, least, before = state[at.THRESHOLD] / state[at.SCALE], finest_width(state), FAR
    for _ in range(_MOST_TRIMS):
        counts, squares = lanes(0, np.float64), lanes(0, np.float64)
        for k in range(form.width):
            middle[k] = 0.0
        for chunk in range(chunks_of(sample.length)):
            read_chunk(sample, form.width, chunk, row)
            inside = distances[chunk] <= cut * cut
            counts += cast(inside, np.float64)
            squares += where(inside, cast(distances[chunk], np.float64), 0)
            for k in range(form.width):
                middle[k] += where(inside, row[k], 0)
        count = lane_sum(counts)
        if count == before or count <= form.absorbed:
            return False
        for k in range(form.width):
            middle[k] = lane_sum(middle[k]) / count
        _find_normal(form, state + (at.BEST + at.PARAMS), middle, normal)
        heights = lanes(0, np.float64)
        for chunk in range(chunks_of(sample.length)):
            height = _squared_height(form, sample, chunk, middle, normal)
            heights += where(distances[chunk] <= cut * cut, height, 0)
        variance, before = lane_sum(heights) / count, count
        if variance <= 2 * lane_sum(squares) / count + least * least:
            return True
        for chunk in range(chunks_of(sample.length)):
            near = _squared_height(form, sample, chunk, middle, normal) <= _TRIM * _TRIM * variance
            distances[chunk] = where(near, distances[chunk], FAR)
    return False


@element
def _find_normal(form: Form, params: Pointer, point: Pointer, normal: Pointer) -> None:
    """The direction in which the residual grows."""
    row = local(form.width, np.float64)
    residual = local(form.residuals, np.float64)
    squared = lanes(0, np.float64)
    for k in range(form.width):
        for j in range(form.width):
            row[j] = point[j]
        row[k] = point[k] + _NUDGE
        form.residual(params, row, residual)
        normal[k], row[k] = residual[0], point[k] - _NUDGE
        form.residual(params, row, residual)
        normal[k] -= residual[0]
        squared += normal[k] * normal[k]
    for k in range(form.width):
        normal[k] /= math.sqrt(squared)


@element
def _squared_height(
    form: Form, sample: Sample, chunk: int, middle: Pointer, normal: Pointer
) -> Lanes:
    height = lanes(0, np.float64)
    for k in range(form.width):
        height += (as_lanes(sample.columns + k * sample.pitch)[chunk] - middle[k]) * normal[k]
    return height * height
