"""Geometric least squares for any model, by Gauss-Newton steps on its residual function.

The slopes are finite differences, so a model needs no derivatives. Pivoting leaves out the
directions, such as a matrix's scale, that change nothing.
"""

import numpy as np

from ..backend.language import (
    LANES,
    Lanes,
    Pointer,
    add_products,
    as_lanes,
    ballot,
    element,
    lane_index,
    lane_sum,
    lanes,
    leader,
    local,
    routine,
    team_sync,
    where,
)
from . import state as at
from .distances import read_pool
from .model import Form, squared_length
from .state import Desk, Sample, adopt, chunks_of

_NUDGE = 1e-7
_LEAST_PIVOT = 1e-11  # of the first; less is the rounding of the slopes


@element
def _nudge(value: float) -> float:
    return _NUDGE * max(abs(value), 1.0)


@routine
def vary(form: Form, params: Pointer, limits: Pointer, desk: Desk) -> Pointer:
    """Fill the desk's variants. Returns the last: the parameters themselves, tidied."""
    varied = local(form.size, np.float64)
    for k in range(form.size):
        varied[k] = params[k]
    for k in range(form.free):
        varied[k] = where(lane_index() == k, varied[k] + _nudge(params[k]), varied[k])
    form.tidy(varied, limits)
    team_sync()
    for k in range(form.size):
        as_lanes(desk.staging)[k] = varied[k]
    team_sync()
    if leader():
        for j in range(form.free + 1):
            for k in range(form.size):
                desk.variants[j * form.size + k] = desk.staging[k * LANES + j]
    team_sync()
    return desk.variants + form.free * form.size


@routine
def breaks_limits(form: Form, params: Pointer, state: Pointer) -> bool:
    free = local(form.size, np.float64)
    held = local(form.size, np.float64)
    for k in range(form.size):
        free[k], held[k] = params[k], params[k]
    form.tidy(free, state + at.NO_LIMITS)
    form.tidy(held, state + at.LIMITS)
    change = lanes(0, np.float64)
    for k in range(form.free):
        change += abs(held[k] - free[k])
    return ballot(change < 1e-12) == 0


@element
def fill_slopes(
    form: Form, variants: Pointer, row: Pointer, residual: Pointer, counted: Lanes, soft: float,
    slopes: Pointer,
) -> Lanes:  # fmt: skip
    """How the residual changes with each nudge, and then the residual. Returns Student weights."""
    for j in range(form.free):
        form.residual(variants + j * form.size, row, slopes + j * form.residuals)
        for k in range(form.residuals):
            place = j * form.residuals + k
            slopes[place] = where(counted, slopes[place] - residual[k], 0)
    for k in range(form.residuals):
        slopes[form.free * form.residuals + k] = where(counted, residual[k], 0)
    return where(counted, soft / (soft + squared_length(form, residual)), 0)


@element
def add_rows(
    form: Form, variants: Pointer, row: Pointer, residual: Pointer, counted: Lanes, soft: float,
    sums: Pointer,
) -> None:  # fmt: skip
    """Add 32 rows to the normal equations."""
    slopes = local(form.jacobian_cells, np.float64)
    weight = fill_slopes(form, variants, row, residual, counted, soft, slopes)
    for a in range(form.free + 1):
        for k in range(form.residuals):
            weighted = weight * slopes[a * form.residuals + k]
            for b in range(a + 1):
                place = a * (a + 1) // 2 + b
                sums[place] = add_products(sums[place], weighted, slopes[b * form.residuals + k])


@element
def write_sums(form: Form, sums: Pointer, target: Pointer) -> None:
    for k in range(form.products):
        total = lane_sum(sums[k])
        if leader():
            target[k] = total


@routine
def take_step(form: Form, desk: Desk) -> int:
    """Solve the desk's sums and move its raw parameters. Returns the rank. For the leader.

    The sweep operator leaves the inverse of the normal equations in the desk's system.
    """
    size, system, used, first = form.free, desk.system, 0, 0.0
    pitch = size + 1
    for a in range(size):
        for b in range(size + 1):
            system[a * pitch + b] = desk.sums[max(a, b) * (max(a, b) + 1) // 2 + min(a, b)]
    rank = 0
    while rank < form.freedom:
        pivot, largest = -1, _LEAST_PIVOT * first
        for a in range(size):
            if used >> a & 1 == 0 and system[a * pitch + a] > largest:
                pivot, largest = a, system[a * pitch + a]
        if pivot < 0:
            break
        first = max(first, largest)
        used |= 1 << pivot
        rank += 1
        lead = system + pivot * pitch
        lead[pivot] = 1.0
        for b in range(size + 1):
            lead[b] *= 1 / largest
        for a in range(size):
            if a != pivot:
                factor = system[a * pitch + pivot]
                system[a * pitch + pivot] = 0.0
                for b in range(size + 1):
                    system[a * pitch + b] -= factor * lead[b]
    for a in range(size):
        for b in range(size):
            system[a * pitch + b] *= used >> a & used >> b & 1
        if used >> a & 1 != 0:
            desk.raw[a] -= _nudge(desk.raw[a]) * system[a * pitch + size]
    return rank


@routine
def step_on_pool(
    form: Form, sample: Sample, desk: Desk, size: int, soft: float, limits: Pointer
) -> int:
    row = local(form.width, np.float64)
    residual = local(form.residuals, np.float64)
    sums = local(form.products, np.float64)
    params = vary(form, desk.raw, limits, desk)
    for k in range(form.products):
        sums[k] = 0.0
    for chunk in range(chunks_of(size)):
        present = read_pool(sample, form.width, desk.pool, size, chunk, row)
        form.residual(params, row, residual)
        add_rows(form, desk.variants, row, residual, present, soft, sums)
    write_sums(form, sums, desk.sums)
    if leader():
        desk.slots[0] = take_step(form, desk)
    team_sync()
    return desk.slots[0]


@routine
def pool_cost(
    form: Form, sample: Sample, desk: Desk, size: int, soft: float, params: Pointer
) -> float:  # fmt: skip
    row = local(form.width, np.float64)
    residual = local(form.residuals, np.float64)
    total = lanes(0, np.float64)
    for chunk in range(chunks_of(size)):
        present = read_pool(sample, form.width, desk.pool, size, chunk, row)
        form.residual(params, row, residual)
        squared = squared_length(form, residual)
        total += where(present, squared * soft / (soft + squared), 0)
    return lane_sum(total)


@routine
def refit(
    form: Form, sample: Sample, state: Pointer, desk: Desk, size: int, soft: float,
    params: Pointer,
) -> int:  # fmt: skip
    """One step, in place, on the rows of the desk's pool. Returns how many numbers they fix."""
    adopt(params, form.size, desk.raw)
    rank = step_on_pool(form, sample, desk, size, soft, state + at.NO_LIMITS)
    if breaks_limits(form, desk.raw, state):
        # From outside, tidying holds the model on the limit while the rest of it moves.
        step_on_pool(form, sample, desk, size, soft, state + at.LIMITS)
    before = pool_cost(form, sample, desk, size, soft, params)
    for _ in range(3):
        moved = vary(form, desk.raw, state + at.LIMITS, desk)
        if pool_cost(form, sample, desk, size, soft, moved) <= 1.02 * before:
            adopt(moved, form.size, params)
            break
        if leader():
            for k in range(form.free):
                desk.raw[k] = params[k] + 0.3 * (desk.raw[k] - params[k])
        team_sync()
    return rank
