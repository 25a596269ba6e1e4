"""Draws each problem's sample and sets its frame. Nothing else reads rows until the last passes."""

import math
from typing import Any

import numpy as np

from ..backend.hashing import scramble
from ..backend.language import (
    LANES,
    Crew,
    Lanes,
    Pointer,
    append,
    as_lanes,
    ballot,
    cast,
    element,
    float_bits,
    gather,
    kernel,
    lane_index,
    lane_max,
    lane_sum,
    lanes,
    leader,
    local,
    routine,
    store,
    team_sync,
    unballot,
    where,
)
from . import state as at
from .distances import cut_holding
from .evidence import least_evidence
from .limits import LEAST_RADIUS, LIMIT_COUNT, MOST_RADIUS
from .model import Form
from .rows import Rows, is_finite
from .state import FAR, Desk, Desks, Problems, Sample, chunks_of, desk_of, note

_GOLDEN = (math.sqrt(5) - 1) / 2
_MOST_REPEATS = 32  # rows read for each one kept, before the sample is left short
_WILD = 1e4  # times the usual squared distance from the centre
_ARITHMETIC = 1e-14  # the rounding of a refit


@element
def pitch_for(rows: Any) -> Any:
    """Room for a chunk too many, and then for a chunk of NaN."""
    return (chunks_of(rows) + 2) * LANES


@kernel(Crew.TEAM)
def draw_samples(
    team: int, desks: Desks, form: Form, problems: Problems, rows: Rows, places: Pointer,
    most: int, least: int, epsilon: float, limits: Pointer, seed: int,
) -> None:  # fmt: skip
    """`limits` holds the caller's, and then none."""
    desk = desk_of(form, desks, team)
    for turn in range(at.turns_of(team, desks.teams, problems.length)):
        task = team + turn * desks.teams
        state, start = at.state_of(form, problems, task), rows.starts[problems.chosen[task]]
        total = rows.starts[problems.chosen[task] + 1] - start
        if leader():
            for k in range(at.state_size(form.size)):
                state[k] = 0.0
            state[at.SAMPLE_AT], state[at.PITCH] = places[task], pitch_for(min(total, most))
        team_sync()
        _fill(form, rows, start, total, most, seed, at.sample_of(problems, state), desk, state)
        if state[at.FINITE] < least:
            note(state, at.STATUS, at.TOO_FEW)
        elif state[at.COUNT] < least or not _frame(
            form, at.sample_of(problems, state), desk, state
        ):
            note(state, at.STATUS, at.DEGENERATE)
        elif leader():
            _begin(form, epsilon, limits, state)


@element
def _stride(total: int) -> int:
    """Steps of this length visit every row once, and any run of them is evenly spread."""
    stride = int(total * _GOLDEN)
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


@routine
def _fill(
    form: Form, rows: Rows, start: int, total: int, most: int, seed: int, sample: Sample,
    desk: Desk, state: Pointer,
) -> None:  # fmt: skip
    row = local(form.columns, np.float64)
    stride, places, slots = _stride(total), lanes(0, np.int64), 2 * LANES
    for lane in range(LANES):
        places = where(lane_index() == lane, (seed + lane * stride) % max(total, 1), places)
    while slots < 2 * sample.pitch:
        slots *= 2
    for chunk in range(slots // LANES):
        as_lanes(desk.pool)[chunk] = 0
    count, finite, visited = 0, 0, 0
    while visited < total and count < most and finite < _MOST_REPEATS * most:
        for k in range(form.columns):
            if k < form.dimension:
                values = gather(rows.first + k, (places + start) * rows.first_step)
                row[k] = cast(values, np.float64)
            elif rows.paired != 0:
                second = rows.second + (k - form.dimension)
                row[k] = cast(gather(second, (places + start) * rows.second_step), np.float64)
            else:
                row[k] = math.nan
        usable = is_finite(form, row) & (lane_index() < min(total - visited, LANES))
        if rows.masked != 0:
            usable &= gather(rows.valid + start, places) != 0
        fresh, before = _first_seen(_hash(form, row), ballot(usable), desk, slots), count
        for k in range(form.columns):
            count = append(sample.columns + k * sample.pitch, before, row[k], fresh)
        finite += lane_sum(cast(usable, np.int32))
        visited += LANES
        places += LANES * stride % total
        places = where(places >= total, places - total, places)
    note(state, at.COMPLETE, visited >= total and count <= most)
    note(state, at.FINITE, finite)
    note(state, at.COUNT, min(count, most))
    for k in range(form.columns):
        padding = lanes(math.nan, np.float64)
        store(sample.columns + k * sample.pitch, min(count, most), sample.pitch, padding)
    team_sync()


@element
def _hash(form: Form, row: Pointer) -> Lanes:
    bits = lanes(0, np.uint32)
    for k in range(form.width):
        high = cast(row[k], np.float32)
        low = cast(row[k] - cast(high, np.float64), np.float32)
        bits = scramble(bits + cast(float_bits(high), np.uint32))
        bits = bits * 0x9E3779B1 + cast(float_bits(low), np.uint32)
    return cast(scramble(bits) >> 1, np.int32)


@element
def _first_seen(hashes: Lanes, usable: int, desk: Desk, slots: int) -> Lanes:
    """Repeated rows would pass for perfect evidence. Rarely, a new row is taken for a repeat."""
    team_sync()
    as_lanes(desk.slots)[0] = max(hashes, 1)
    team_sync()
    if leader():
        for lane in range(LANES):
            if usable >> lane & 1 != 0:
                value = desk.slots[lane]
                slot = value & (slots - 1)
                while desk.pool[slot] != 0 and desk.pool[slot] != value:
                    slot = (slot + 1) & (slots - 1)
                desk.slots[lane] = desk.pool[slot] == 0
                desk.pool[slot] = value
    team_sync()
    return unballot(usable) & (as_lanes(desk.slots)[0] != 0)


@routine
def _median(values: Pointer, count: int) -> float:
    """Of the first 32."""
    own, ranks = as_lanes(values)[0], lanes(0, np.int32)
    for lane in range(min(count, LANES)):
        tied = (own == values[lane]) & (lane_index() > lane)
        ranks += cast((own > values[lane]) | tied, np.int32)
    return lane_sum(where(ranks == min(count, LANES) // 2, own, 0))


@element
def _spread(form: Form, sample: Sample, state: Pointer, chunk: int) -> Lanes:
    total = lanes(0, np.float64)
    for k in range(form.spanned_from, form.width):
        step = as_lanes(sample.columns + k * sample.pitch)[chunk] - state[at.CENTRE + k]
        total += step * step
    return total


@routine
def _frame(form: Form, sample: Sample, desk: Desk, state: Pointer) -> bool:
    """Centre on a median, and scale so that three quarters of the points lie within 1."""
    for k in range(form.width):
        note(state, at.CENTRE + k, _median(sample.columns + k * sample.pitch, sample.length))
    first = _spread(form, sample, state, 0)
    as_lanes(desk.staging)[0] = first
    team_sync()
    usual = _median(desk.staging, sample.length)
    if usual == 0:
        usual = lane_max(max(0, first))
    if usual > 0:
        for chunk in range(chunks_of(sample.length)):
            ratio = min(FAR, _spread(form, sample, state, chunk) * (1 / usual))
            as_lanes(desk.distances)[chunk] = cast(ratio, np.float32)
        least = 3 * sample.length // 4
        cut = cut_holding(desk.distances, sample.length, least, least + sample.length // 32, 2.0)
        points = (form.width - form.spanned_from) // form.dimension
        scale = math.sqrt(usual * (max(cut, 1.0) if cut < _WILD else 2.0) / points)
        note(state, at.SCALE, scale)
        for k in range(form.width):
            column = as_lanes(sample.columns + k * sample.pitch)
            for chunk in range(chunks_of(sample.length)):
                column[chunk] = (column[chunk] - state[at.CENTRE + k]) * (1 / scale)
    team_sync()
    return usual > 0


@element
def _begin(form: Form, epsilon: float, limits: Pointer, state: Pointer) -> None:
    # Only the finest column sets the floor: a coarser one's rounding shows in the residuals.
    nearest = abs(state[at.CENTRE])
    for k in range(1, form.width):
        nearest = min(nearest, abs(state[at.CENTRE + k]))
    precision = epsilon * (1 + nearest / state[at.SCALE]) + _ARITHMETIC
    state[at.PRECISION], state[at.REACH], state[at.CROWD], state[at.PARTS] = precision, 1, 1, 1
    state[at.LEAST_MERIT] = least_evidence(form, int(state[at.COUNT]))
    for k in range(2 * LIMIT_COUNT):
        state[at.LIMITS + k] = limits[k]
    for k in range(LEAST_RADIUS, MOST_RADIUS + 1):
        state[at.LIMITS + k] /= state[at.SCALE]
    for k in range(form.width):
        state[at.FLOORS + k] = precision * precision
    for k in range(form.residuals):
        state[at.GATE + 3 + k * form.residuals + k] = 1.0
