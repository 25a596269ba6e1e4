"""The two passes over every row: a last refit, and the mask."""

import math

import numpy as np

from ...backend import Array, Device, language as kl
from ..distances import gated
from ..model import ModelSpec, squared_length
from ..rows import Rows, gather_values, into_frame, read_rows
from ..state import FOUND, ScratchPool, adopt, chunks_of, make_scratch, scratch_of, turns_of
from .refit import add_rows, breaks_limits, take_step, vary, write_sums
from .rough import GATE_SIZE, Rough, judge_roughly, roughen

_MOST_SEGMENTS = 8192  # of one problem, whose sums one warp adds up
_BATCH = 1024  # rows whose inliers are listed together


def _segments(device: Device, starts: np.ndarray, chosen: np.ndarray) -> list[np.ndarray]:
    """(problem, start, stop) for each; and where each problem's begin. Only its size counts."""
    first, sizes = starts[chosen], starts[chosen + 1] - starts[chosen]
    length = np.maximum(
        max(device.least_segment // 8, 2 * _BATCH), -(-sizes // (_MOST_SEGMENTS * _BATCH)) * _BATCH
    )
    counts = -(-sizes // length)
    bounds = np.concatenate([[0], counts.cumsum()])
    owner = np.arange(len(chosen)).repeat(counts)
    start = first[owner] + (np.arange(bounds[-1]) - bounds[owner]) * length[owner]
    stop = np.minimum(start + length[owner], (first + sizes)[owner])
    return [np.column_stack([chosen[owner], start, stop]), bounds]


def refit_on_all(
    device: Device,
    spec: ModelSpec,
    rows: Rows,
    starts: np.ndarray,
    chosen: np.ndarray,
    states: Array,
) -> None:
    segments, bounds = device.put_together(*_segments(device, starts, chosen))
    count, total = len(segments), int((starts[chosen + 1] - starts[chosen]).sum())
    sums = device.scratch(count * spec.products, np.float64)
    scratches = make_scratch(device, spec, count, _BATCH)
    for _ in range(1 + 2 * spec.loose):
        device.run(
            sum_segments, scratches.teams, scratches, spec, rows, states, segments, count,
            kl.Fixed(device.gathers_freely), sums,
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
    result, span = device.xp.empty(int(starts[-1]), dtype), max(device.least_segment // 8, _BATCH)
    device.run(
        judge_rows, -(-len(result) // span), span, len(starts) - 1, spec, rows, states,
        kl.Fixed(dtype is bool), result, cost=spec.residuals * min(span, len(result)),
    )  # fmt: skip
    return result


@kl.element
def _add_inliers(
    spec: ModelSpec, state: kl.Record, variants: kl.Pointer, row: kl.Pointer, counted: kl.Lanes,
    sums: kl.Pointer,
) -> None:  # fmt: skip
    residual, cut = kl.local(spec.residuals, np.float64), state.threshold / state.scale
    spec.residual(variants + spec.free * spec.size, row, residual)
    counted &= gated(spec, residual, state.gate) <= cut * cut
    if kl.ballot(counted) != 0:
        add_rows(spec, variants, row, residual, counted, state.soft, sums)


@kl.kernel(kl.Scope.BLOCK)
def sum_segments(
    team: int, scratches: ScratchPool, spec: ModelSpec, rows: Rows, states: kl.Pointer,
    segments: kl.Pointer, count: int, listed: kl.Fixed, totals: kl.Pointer,
) -> None:  # fmt: skip
    """If rows that may be inliers are first `listed`, no lane works in float64 on an outlier."""
    row, sums = kl.local(spec.width, np.float64), kl.local(spec.products, np.float64)
    params, scales = kl.local(spec.size, np.float32), kl.local(spec.width, np.float32)
    centre, gate = kl.local(spec.width, rows.first), kl.local(GATE_SIZE, np.float32)
    scratch = scratch_of(spec, scratches, team)
    for task in range(team * count // scratches.teams, (team + 1) * count // scratches.teams):
        state = kl.as_records(states, spec.layouts.state)[segments[3 * task]]
        start, stop = segments[3 * task + 1], segments[3 * task + 2]
        rough = Rough(
            params, centre, scales, gate, kl.lanes(state.threshold / state.scale, np.float32)
        )
        roughen(spec, state, vary(spec, state.best.params, state.no_limits, scratch), rough)
        for k in range(spec.products):
            sums[k] = 0.0
        for first in range(start, stop, _BATCH):
            last, size = min(first + _BATCH, stop), 0
            for place in range(first, last, kl.LANES):
                if listed != 0:
                    wanted = kl.lane_index() < last - place
                    if place + kl.LANES <= last:
                        verdict = judge_roughly(spec, rows, rough, place)
                        wanted = verdict.inside | verdict.unsure
                    size = kl.append(scratch.pool, size, kl.lane_index() + (place - first), wanted)
                else:
                    counted = read_rows(spec, rows, state, place, last, row)
                    _add_inliers(spec, state, scratch.variants, row, counted, sums)
            kl.block_sync()
            for place in range(0, size, kl.LANES):
                places = kl.load(scratch.pool, 1, place, size)
                usable = gather_values(spec, rows, first, places, spec.width, row)
                usable &= into_frame(spec, state, row)
                usable &= kl.lane_index() < size - place
                _add_inliers(spec, state, scratch.variants, row, usable, sums)
            kl.block_sync()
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


@kl.element
def _problem_of(starts: kl.Pointer, count: int, row: int) -> int:
    low, high = 0, count - 1
    while low < high:
        middle = (low + high + 1) >> 1
        if starts[middle] <= row:
            low = middle
        else:
            high = middle - 1
    return low


@kl.element
def _judge_exactly(
    spec: ModelSpec, rows: Rows, state: kl.Record, start: int, stop: int, as_mask: kl.Fixed,
    result: kl.Pointer,
) -> None:  # fmt: skip
    row, residual = kl.local(spec.width, np.float64), kl.local(spec.residuals, np.float64)
    scale = state.scale if state.status == FOUND else math.nan
    usable = read_rows(spec, rows, state, start, stop, row)
    spec.residual(state.best.params, row, residual)
    if as_mask != 0:
        distance = math.sqrt(gated(spec, residual, state.gate)) * scale
        kl.store(result, start, stop, usable & (distance <= state.threshold))
    else:
        distance = math.sqrt(squared_length(spec, residual)) * scale
        kl.store(result, start, stop, kl.where(usable, distance, math.nan))


@kl.kernel(kl.Scope.WARP)
def judge_rows(
    task: int, span: int, count: int, spec: ModelSpec, rows: Rows, states: kl.Pointer,
    as_mask: kl.Fixed, result: kl.Pointer,
) -> None:  # fmt: skip
    """A task is a span of rows, of one problem or of several."""
    params, scales = kl.local(spec.size, np.float32), kl.local(spec.width, np.float32)
    centre, gate = kl.local(spec.width, rows.first), kl.local(GATE_SIZE, np.float32)
    for problem in range(_problem_of(rows.starts, count, task * span), count):
        start = max(rows.starts[problem], task * span)
        stop = min(rows.starts[problem + 1], (task + 1) * span)
        if start >= (task + 1) * span:
            break
        state = kl.as_records(states, spec.layouts.state)[problem]
        rough = Rough(
            params, centre, scales, gate, kl.lanes(state.threshold / state.scale, np.float32)
        )
        roughen(spec, state, state.best.params, rough)
        is_rough = as_mask != 0 and state.status == FOUND
        for place in range(start, stop, kl.LANES):
            if is_rough and place + kl.LANES <= stop:
                verdict = judge_roughly(spec, rows, rough, place)
                if kl.ballot(verdict.unsure) == 0:
                    kl.store(result + place, 0, kl.LANES, verdict.inside)
                    continue
            _judge_exactly(spec, rows, state, place, stop, as_mask, result)
