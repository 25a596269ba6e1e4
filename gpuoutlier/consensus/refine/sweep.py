"""The two passes over every row: a last refit, and the mask."""

import math

import numpy as np

from ...backend import Array, Device, language as kl
from ..distances import gated
from ..model import ModelSpec, squared_length
from ..rows import Rows, read_rows
from ..state import FOUND, ScratchPool, adopt, chunks_of, make_scratch, scratch_of, turns_of
from .refit import add_rows, breaks_limits, take_step, vary, write_sums

_MOST_SEGMENTS = 2048  # of one problem, whose sums one warp adds up


def _segments(device: Device, starts: np.ndarray, chosen: np.ndarray) -> tuple[Array, Array]:
    """(problem, start, stop) for each; and where each problem's begin. Only its size counts."""
    first, sizes = starts[chosen], starts[chosen + 1] - starts[chosen]
    if (sizes <= device.least_segment // 8).all():  # This is most of a small call's overhead.
        whole = np.array([chosen, first, first + sizes]).T.copy()
        return device.put(whole), device.put(np.arange(len(chosen) + 1))
    length = np.maximum(
        device.least_segment // 8, -(-sizes // (_MOST_SEGMENTS * kl.LANES)) * kl.LANES
    )
    counts = -(-sizes // length)
    bounds = np.concatenate([[0], counts.cumsum()])
    owner = np.arange(len(chosen)).repeat(counts)
    start = first[owner] + (np.arange(bounds[-1]) - bounds[owner]) * length[owner]
    stop = np.minimum(start + length[owner], (first + sizes)[owner])
    return device.put(np.column_stack([chosen[owner], start, stop])), device.put(bounds)


def refit_on_all(
    device: Device,
    spec: ModelSpec,
    rows: Rows,
    starts: np.ndarray,
    chosen: np.ndarray,
    states: Array,
) -> None:
    segments, bounds = _segments(device, starts, chosen)
    count, total = len(segments), int((starts[chosen + 1] - starts[chosen]).sum())
    sums = device.scratch(count * spec.products, np.float64)
    scratches = make_scratch(device, spec, count, 0)
    for _ in range(1 + 2 * spec.loose):
        device.run(
            sum_segments, scratches.teams, scratches, spec, rows, states, segments, count, sums,
            cost=0.2 * spec.products * total / scratches.teams + 1, warps=1,
        )  # fmt: skip
        device.run(
            step_from_sums, min(scratches.teams, len(chosen)), scratches, spec, states,
            segments, bounds, len(chosen), sums, cost=2000, warps=1,
        )  # fmt: skip


def read_off(
    device: Device, spec: ModelSpec, rows: Rows, starts: np.ndarray, states: Array, dtype: type
) -> Array:
    """For every row, whether it is an inlier (`bool`) or its distance (`float`)."""
    segments, _ = _segments(device, starts, np.arange(len(starts) - 1))
    result = device.xp.empty(int(starts[-1]), dtype)
    device.run(
        judge_rows, len(segments), spec, rows, states, segments, kl.Fixed(dtype is bool), result,
        cost=spec.residuals * len(result) / max(len(segments), 1) + 1,
    )  # fmt: skip
    return result


@kl.kernel(kl.Scope.BLOCK)
def sum_segments(
    team: int, scratches: ScratchPool, spec: ModelSpec, rows: Rows, states: kl.Pointer,
    segments: kl.Pointer, count: int, totals: kl.Pointer,
) -> None:  # fmt: skip
    row = kl.local(spec.width, np.float64)
    residual = kl.local(spec.residuals, np.float64)
    sums = kl.local(spec.products, np.float64)
    scratch = scratch_of(spec, scratches, team)
    for task in range(team * count // scratches.teams, (team + 1) * count // scratches.teams):
        state = kl.as_records(states, spec.layouts.state)[segments[3 * task]]
        start, stop = segments[3 * task + 1], segments[3 * task + 2]
        params = vary(spec, state.best.params, state.no_limits, scratch)
        cut = state.threshold / state.scale
        for k in range(spec.products):
            sums[k] = 0.0
        for chunk in range(chunks_of(stop - start)):
            counted = read_rows(spec, rows, state, start + chunk * kl.LANES, stop, row)
            spec.residual(params, row, residual)
            counted &= gated(spec, residual, state.gate) <= cut * cut
            if kl.ballot(counted) != 0:
                add_rows(spec, scratch.variants, row, residual, counted, state.soft, sums)
        write_sums(spec, sums, totals + task * spec.products)


@kl.kernel(kl.Scope.BLOCK)
def step_from_sums(
    team: int, scratches: ScratchPool, spec: ModelSpec, states: kl.Pointer, segments: kl.Pointer,
    bounds: kl.Pointer, count: int, totals: kl.Pointer,
) -> None:  # fmt: skip
    scratch, teams = scratch_of(spec, scratches, team), min(scratches.teams, count)
    for turn in range(turns_of(team, teams, count)):
        first, last = bounds[team + turn * teams], bounds[team + turn * teams + 1]
        state = kl.as_records(states, spec.layouts.state)[segments[3 * first]]
        params = state.best.params
        for chunk in range(chunks_of(spec.products)):
            total = kl.lanes(0, np.float64)
            for segment in range(first, last):
                total += kl.load(
                    totals + segment * spec.products, 1, chunk * kl.LANES, spec.products
                )
            kl.store(scratch.sums, chunk * kl.LANES, spec.products, total)
        adopt(params, spec.size, scratch.raw)
        if kl.leader():
            take_step(spec, scratch)
        kl.block_sync()
        if not breaks_limits(spec, scratch.raw, state):  # Otherwise the sample's fit stands.
            adopt(vary(spec, scratch.raw, state.limits, scratch), spec.size, params)


@kl.kernel(kl.Scope.WARP)
def judge_rows(
    task: int, spec: ModelSpec, rows: Rows, states: kl.Pointer, segments: kl.Pointer,
    as_mask: kl.Fixed, result: kl.Pointer,
) -> None:  # fmt: skip
    row = kl.local(spec.width, np.float64)
    residual = kl.local(spec.residuals, np.float64)
    state = kl.as_records(states, spec.layouts.state)[segments[3 * task]]
    start, stop = segments[3 * task + 1], segments[3 * task + 2]
    scale = state.scale if state.status == FOUND else math.nan
    for chunk in range(chunks_of(stop - start)):
        place = start + chunk * kl.LANES
        usable = read_rows(spec, rows, state, place, stop, row)
        spec.residual(state.best.params, row, residual)
        if as_mask != 0:
            distance = math.sqrt(gated(spec, residual, state.gate)) * scale
            kl.store(result, place, stop, usable & (distance <= state.threshold))
        else:
            distance = math.sqrt(squared_length(spec, residual)) * scale
            kl.store(result, place, stop, kl.where(usable, distance, math.nan))
