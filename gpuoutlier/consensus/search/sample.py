"""Draws each problem's sample and sets its frame. Nothing else reads rows until the last passes."""

import math
from typing import Any

import numpy as np

from ...backend import language as kl
from ...backend.hashing import scramble
from ..cameras import CAMERA_SIZE, move_into_frame
from ..distances import cut_holding
from ..limits import CAMERAS, LEAST_RADIUS, LIMIT_COUNT, MOST_RADIUS
from ..model import ModelSpec, pixel_column, unit_of
from ..rows import Rows, gather_values, is_finite
from ..state import (
    DEGENERATE,
    FAR,
    SEARCHING,
    TOO_FEW,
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
from .evidence import least_evidence
from .hash_set import clear, insert
from .ranks import rank_scores, ranks_of
from .repeats import find_ties, median_of_first, median_of_lanes, thin_matches

GOLDEN = (math.sqrt(5) - 1) / 2
_MOST_REPEATS = 32  # rows read for each one kept, before the sample is left short
_WILD = 1e4  # times the usual squared distance from the centre
_ARITHMETIC = 1e-14  # the rounding of a refit


@kl.element
def pitch_for(rows: Any) -> Any:
    """Room for a chunk too many, and then for a chunk of NaN."""
    return (chunks_of(rows) + 2) * kl.LANES


@kl.kernel(kl.Scope.BLOCK)
def draw_samples(
    team: int, scratches: ScratchPool, spec: ModelSpec, problems: Problems, rows: Rows,
    places: kl.Pointer, most: int, least: int, wary: int, epsilon: float, limits: kl.Pointer,
    seed: int, words: int,
) -> None:  # fmt: skip
    """`limits` holds the caller's, and then none. A state is so many `words` long."""
    scratch = scratch_of(spec, scratches, team)
    for turn in range(turns_of(team, scratches.teams, problems.length)):
        task = team + turn * scratches.teams
        state, start = state_of(spec, problems, task), rows.starts[problems.chosen[task]]
        total = rows.starts[problems.chosen[task] + 1] - start
        if kl.leader():
            for k in range(words):
                problems.states[problems.chosen[task] * words + k] = 0.0
            state.sample_at, state.pitch = places[task], pitch_for(min(total, most))
            state.scored = rows.scored
        kl.block_sync()
        _fill(spec, rows, start, total, most, seed, sample_of(problems, state), scratch, state)
        status = TOO_FEW if state.finite < least else DEGENERATE
        if state.count >= least and _frame(spec, sample_of(problems, state), scratch, state):
            if wary != 0 and spec.matches != 0:
                thin_matches(spec, sample_of(problems, state), scratch, state)
            elif wary != 0:
                find_ties(spec, sample_of(problems, state), scratch, state)
            if state.scored != 0:
                rank_scores(ranks_of(spec, sample_of(problems, state)), state.count, scratch)
            status = SEARCHING if state.count >= least else DEGENERATE
        with kl.as_leader():
            state.status = status
            if status == SEARCHING:
                _begin(spec, epsilon, limits, state)


@kl.element
def _stride(total: int) -> int:
    """Steps of this length visit every row once, and any run of them is evenly spread."""
    stride = int(total * GOLDEN)
    while True:
        divisor, rest = total, stride
        while rest > 0:
            last = rest
            rest = divisor % rest
            divisor = last
        if divisor <= 1:
            break
        stride += 1
    return stride


@kl.routine
def _fill(
    spec: ModelSpec, rows: Rows, start: int, total: int, most: int, seed: int, sample: Sample,
    scratch: Scratch, state: kl.Record,
) -> None:  # fmt: skip
    row = kl.local(spec.columns, np.float64)
    stride, places, slots = _stride(total), kl.lanes(0, np.int64), 2 * kl.LANES
    place, leap = seed % max(total, 1), kl.LANES * stride % max(total, 1)
    for lane in range(kl.LANES):
        places = kl.where(kl.lane_index() == lane, place, places)
        place += stride if place + stride < total else stride - total
    while slots < 2 * sample.pitch:
        slots *= 2
    clear(scratch.pool, slots)
    count, finite, visited = 0, 0, 0
    while visited < total and count < most and finite < _MOST_REPEATS * most:
        usable = gather_values(spec, rows, start, places, spec.columns, row)
        usable &= is_finite(spec, row) & (kl.lane_index() < min(total - visited, kl.LANES))
        # Repeated rows would pass for perfect evidence. Rarely, a new row is taken for a repeat.
        fresh = insert(scratch.pool, slots, _hash(spec, row), kl.ballot(usable), scratch.slots) >= 0
        before = count
        for k in range(spec.columns):
            count = kl.append(sample.columns + k * sample.pitch, before, row[k], fresh)
        if rows.scored != 0:  # NaN becomes the lowest.
            scores = kl.gather(rows.scores + start, places)
            scores = kl.where(scores == scores, scores, -math.inf)
            kl.append(ranks_of(spec, sample), before, scores, fresh)
        finite += kl.lane_sum(kl.cast(usable, np.int32))
        visited += kl.LANES
        places += leap
        places = kl.where(places >= total, places - total, places)
    with kl.as_leader():
        state.complete = visited >= total and count <= most
        state.finite = finite
        state.count = min(count, most)
    for k in range(spec.columns):
        padding = kl.lanes(math.nan, np.float64)
        kl.store(sample.columns + k * sample.pitch, min(count, most), sample.pitch, padding)
    kl.block_sync()


@kl.element
def _hash(spec: ModelSpec, row: kl.Pointer) -> kl.Lanes:
    bits = kl.lanes(0, np.uint32)
    for k in range(spec.width):
        high = kl.cast(row[k], np.float32)
        low = kl.cast(row[k] - kl.cast(high, np.float64), np.float32)
        bits = scramble(bits + kl.cast(kl.float_bits(high), np.uint32))
        bits = bits * 0x9E3779B1 + kl.cast(kl.float_bits(low), np.uint32)
    return max(kl.cast(scramble(bits) >> 1, np.int32), 1)


@kl.element
def _spread(sample: Sample, state: kl.Record, start: int, stop: int, chunk: int) -> kl.Lanes:
    total = kl.lanes(0, np.float64)
    for k in range(start, stop):
        step = kl.as_lanes(sample.columns + k * sample.pitch)[chunk] - state.centre[k]
        total += step * step
    return total


@kl.subroutine
def _radius(
    sample: Sample, scratch: Scratch, state: kl.Record, start: int, stop: int, points: int
) -> float:
    """That holds three quarters of the points, of which these columns are so many a row."""
    first = _spread(sample, state, start, stop, 0)
    usual = median_of_lanes(first, sample.length, scratch.staging)
    if usual == 0:
        usual = kl.lane_max(max(0, first))
    if usual == 0:
        return 0.0
    for chunk in range(chunks_of(sample.length)):
        ratio = min(FAR, _spread(sample, state, start, stop, chunk) * (1 / usual))
        kl.as_lanes(scratch.distances)[chunk] = kl.cast(ratio, np.float32)
    least = 3 * sample.length // 4
    cut = cut_holding(scratch.distances, sample.length, least, least + sample.length // 32, 2.0)
    return math.sqrt(usual * (max(cut, 1.0) if cut < _WILD else 2.0) / points)


@kl.routine
def _frame(spec: ModelSpec, sample: Sample, scratch: Scratch, state: kl.Record) -> bool:
    """Centre on a median, and scale so that three quarters of the points lie within 1."""
    for k in range(spec.width):
        middle = median_of_first(sample.columns + k * sample.pitch, sample.length)
        with kl.as_leader():
            state.centre[k] = middle
    points = max((spec.width - spec.spanned_from) // spec.dimension, 1)
    scale = _radius(sample, scratch, state, spec.spanned_from, spec.width, points)
    own = _radius(sample, scratch, state, 0, spec.own_columns, 1) if spec.own_columns > 0 else scale
    with kl.as_leader():
        state.scale, state.source_scale = scale, own
    if scale > 0 and own > 0:
        for k in range(spec.width):
            column, unit = kl.as_lanes(sample.columns + k * sample.pitch), unit_of(spec, state, k)
            for chunk in range(chunks_of(sample.length)):
                column[chunk] = (column[chunk] - state.centre[k]) * (1 / unit)
    kl.block_sync()
    return scale > 0 and own > 0


@kl.element
def _begin(spec: ModelSpec, epsilon: float, limits: kl.Pointer, state: kl.Record) -> None:
    # Only the finest column sets the floor: a coarser one's rounding shows in the residuals.
    nearest = FAR
    for k in range(spec.width):
        nearest = min(nearest, abs(state.centre[k]) / unit_of(spec, state, k))
    precision = epsilon * (1 + nearest) + _ARITHMETIC
    state.precision, state.reach, state.crowd, state.parts = precision, 1, 1, 1
    state.least_score = least_evidence(spec, state.count)
    for k in range(LIMIT_COUNT):
        state.limits[k], state.no_limits[k] = limits[k], limits[LIMIT_COUNT + k]
    for k in range(LEAST_RADIUS, MOST_RADIUS + 1):
        state.limits[k] /= state.scale
    for camera in range(spec.cameras):
        place, centre = CAMERAS + camera * CAMERA_SIZE, state.centre + pixel_column(spec, camera)
        move_into_frame(state.limits + place, centre, state.scale)
        move_into_frame(state.no_limits + place, centre, state.scale)
    for k in range(spec.width):
        state.floors[k] = precision * precision
    for k in range(spec.residuals):
        state.gate.whitening[k * spec.residuals + k] = 1.0
