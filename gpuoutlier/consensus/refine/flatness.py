"""Tells a circle, sphere or cylinder from something flat, which a huge one fits as well."""

import math

import numpy as np

from ...backend import Device, language as kl
from ..distances import measure, read_chunk
from ..model import ModelSpec
from ..search.evidence import finest_width
from ..state import (
    FAR,
    FLAT,
    FOUND,
    UNDETERMINED,
    Problems,
    Sample,
    ScratchPool,
    chunks_of,
    make_scratch,
    sample_of,
    scratch_of,
    state_of,
    turns_of,
)

_NUDGE = 0.01
_TRIM = 2.5  # deviations; the far side of the shape catches some clutter
_MOST_TRIMS = 8


def mark_flat(device: Device, spec: ModelSpec, problems: Problems, pitch: int) -> None:
    """Give the status FLAT to each fit whose inliers bend by less than their noise."""
    scratches = make_scratch(device, spec, problems.length, pitch)
    cost = 3.0 * pitch * problems.length / scratches.teams
    device.run(judge_bends, scratches.teams, scratches, spec, problems, cost=cost, warps=1)


@kl.kernel(kl.Scope.BLOCK)
def judge_bends(team: int, scratches: ScratchPool, spec: ModelSpec, problems: Problems) -> None:
    scratch = scratch_of(spec, scratches, team)
    for turn in range(turns_of(team, scratches.teams, problems.length)):
        state = state_of(spec, problems, team + turn * scratches.teams)
        if state.status == FOUND or state.status == UNDETERMINED:
            sample = sample_of(problems, state)
            measure(spec, sample, state.best.params, state.gate, scratch.distances)
            if _is_flat(spec, sample, state, kl.as_lanes(scratch.distances)):
                with kl.as_leader():
                    state.status = FLAT


@kl.routine
def _is_flat(spec: ModelSpec, sample: Sample, state: kl.Record, distances: kl.Pointer) -> bool:
    """Compare the inliers' heights, along the normal at their middle, with their residuals."""
    row = kl.local(spec.width, np.float64)
    middle = kl.local(spec.width, np.float64)
    normal = kl.local(spec.width, np.float64)
    cut, least, before = state.threshold / state.scale, finest_width(state), FAR
    for _ in range(_MOST_TRIMS):
        counts, squares = kl.lanes(0, np.float64), kl.lanes(0, np.float64)
        for k in range(spec.width):
            middle[k] = 0.0
        for chunk in range(chunks_of(sample.length)):
            read_chunk(sample, spec.width, chunk, row)
            inside = distances[chunk] <= cut * cut
            counts += kl.cast(inside, np.float64)
            squares += kl.where(inside, kl.cast(distances[chunk], np.float64), 0)
            for k in range(spec.width):
                middle[k] += kl.where(inside, row[k], 0)
        count = kl.lane_sum(counts)
        if count == before or count <= spec.absorbed:
            return False
        for k in range(spec.width):
            middle[k] = kl.lane_sum(middle[k]) / count
        _find_normal(spec, state.best.params, middle, normal)
        heights = kl.lanes(0, np.float64)
        for chunk in range(chunks_of(sample.length)):
            height = _squared_height(spec, sample, chunk, middle, normal)
            heights += kl.where(distances[chunk] <= cut * cut, height, 0)
        variance, before = kl.lane_sum(heights) / count, count
        if variance <= 2 * kl.lane_sum(squares) / count + least * least:
            return True
        for chunk in range(chunks_of(sample.length)):
            near = _squared_height(spec, sample, chunk, middle, normal) <= _TRIM * _TRIM * variance
            distances[chunk] = kl.where(near, distances[chunk], FAR)
    return False


@kl.element
def _find_normal(
    spec: ModelSpec, params: kl.Pointer, point: kl.Pointer, normal: kl.Pointer
) -> None:
    """The direction in which the residual grows."""
    row = kl.local(spec.width, np.float64)
    residual = kl.local(spec.residuals, np.float64)
    squared = kl.lanes(0, np.float64)
    for k in range(spec.width):
        for j in range(spec.width):
            row[j] = point[j]
        row[k] = point[k] + _NUDGE
        spec.residual(params, row, residual)
        normal[k], row[k] = residual[0], point[k] - _NUDGE
        spec.residual(params, row, residual)
        normal[k] -= residual[0]
        squared += normal[k] * normal[k]
    for k in range(spec.width):
        normal[k] /= math.sqrt(squared)


@kl.element
def _squared_height(
    spec: ModelSpec, sample: Sample, chunk: int, middle: kl.Pointer, normal: kl.Pointer
) -> kl.Lanes:
    height = kl.lanes(0, np.float64)
    for k in range(spec.width):
        height += (kl.as_lanes(sample.columns + k * sample.pitch)[chunk] - middle[k]) * normal[k]
    return height * height
