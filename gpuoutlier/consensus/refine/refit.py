"""Geometric least squares for any model, by Gauss-Newton steps on its residual function.

The slopes are finite differences, so a model needs no derivatives. Pivoting leaves out the
directions, such as a matrix's scale, that change nothing.
"""

import numpy as np

from ...backend import language as kl
from ..distances import read_pool
from ..model import ModelSpec, squared_length
from ..state import Sample, Scratch, adopt, chunks_of

_NUDGE = 1e-7
_LEAST_PIVOT = 1e-11  # of the first; less is the rounding of the slopes


@kl.element
def _nudge(value: float) -> float:
    return _NUDGE * max(abs(value), 1.0)


@kl.subroutine
def vary(spec: ModelSpec, params: kl.Pointer, limits: kl.Pointer, scratch: Scratch) -> kl.Pointer:
    """Fill the scratch's variants. Returns the last: the parameters themselves, tidied."""
    varied = kl.local(spec.size, np.float64)
    for k in range(spec.size):
        varied[k] = params[k]
    for k in range(spec.free):
        varied[k] = kl.where(kl.lane_index() == k, varied[k] + _nudge(params[k]), varied[k])
    spec.tidy(varied, limits)
    kl.block_sync()
    for k in range(spec.size):
        kl.as_lanes(scratch.staging)[k] = varied[k]
    kl.block_sync()
    if kl.leader():
        for j in range(spec.free + 1):
            for k in range(spec.size):
                scratch.variants[j * spec.size + k] = scratch.staging[k * kl.LANES + j]
    kl.block_sync()
    return scratch.variants + spec.free * spec.size


@kl.routine
def breaks_limits(spec: ModelSpec, params: kl.Pointer, state: kl.Record) -> bool:
    free = kl.local(spec.size, np.float64)
    held = kl.local(spec.size, np.float64)
    for k in range(spec.size):
        free[k], held[k] = params[k], params[k]
    spec.tidy(free, state.no_limits)
    spec.tidy(held, state.limits)
    change = kl.lanes(0, np.float64)
    for k in range(spec.free):
        change += abs(held[k] - free[k])
    return kl.ballot(change < 1e-12) == 0


@kl.element
def fill_slopes(
    spec: ModelSpec, variants: kl.Pointer, row: kl.Pointer, residual: kl.Pointer, counted: kl.Lanes,
    soft: float, slopes: kl.Pointer,
) -> kl.Lanes:  # fmt: skip
    """How the residual changes with each nudge, and then the residual. Returns Student weights."""
    for j in range(spec.free):
        spec.residual(variants + j * spec.size, row, slopes + j * spec.residuals)
        for k in range(spec.residuals):
            place = j * spec.residuals + k
            slopes[place] = kl.where(counted, slopes[place] - residual[k], 0)
    for k in range(spec.residuals):
        slopes[spec.free * spec.residuals + k] = kl.where(counted, residual[k], 0)
    return kl.where(counted, soft / (soft + squared_length(spec, residual)), 0)


@kl.element
def add_rows(
    spec: ModelSpec, variants: kl.Pointer, row: kl.Pointer, residual: kl.Pointer, counted: kl.Lanes,
    soft: float, sums: kl.Pointer,
) -> None:  # fmt: skip
    """Add 32 rows to the normal equations."""
    slopes = kl.local(spec.jacobian_cells, np.float64)
    weight = fill_slopes(spec, variants, row, residual, counted, soft, slopes)
    for a in range(spec.free + 1):
        for k in range(spec.residuals):
            weighted = weight * slopes[a * spec.residuals + k]
            for b in range(a + 1):
                place = a * (a + 1) // 2 + b
                sums[place] = kl.add_products(sums[place], weighted, slopes[b * spec.residuals + k])


@kl.element
def write_sums(spec: ModelSpec, sums: kl.Pointer, target: kl.Pointer) -> None:
    for k in range(spec.products):
        total = kl.lane_sum(sums[k])
        if kl.leader():
            target[k] = total


@kl.routine
def take_step(spec: ModelSpec, scratch: Scratch) -> int:
    """Solve the scratch's sums and move its raw parameters. Returns the rank. For the leader.

    The sweep operator leaves the inverse of the normal equations in the scratch's system.
    """
    size, system, used, first = spec.free, scratch.system, 0, 0.0
    pitch = size + 1
    for a in range(size):
        for b in range(size + 1):
            system[a * pitch + b] = scratch.sums[max(a, b) * (max(a, b) + 1) // 2 + min(a, b)]
    rank = 0
    while rank < spec.freedom:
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
            scratch.raw[a] -= _nudge(scratch.raw[a]) * system[a * pitch + size]
    return rank


@kl.subroutine
def step_on_pool(
    spec: ModelSpec, sample: Sample, scratch: Scratch, size: int, soft: float, limits: kl.Pointer
) -> int:
    row = kl.local(spec.width, np.float64)
    residual = kl.local(spec.residuals, np.float64)
    sums = kl.local(spec.products, np.float64)
    params = vary(spec, scratch.raw, limits, scratch)
    for k in range(spec.products):
        sums[k] = 0.0
    for chunk in range(chunks_of(size)):
        present = read_pool(sample, spec.width, scratch.pool, size, chunk, row)
        spec.residual(params, row, residual)
        add_rows(spec, scratch.variants, row, residual, present, soft, sums)
    write_sums(spec, sums, scratch.sums)
    if kl.leader():
        scratch.slots[0] = take_step(spec, scratch)
    kl.block_sync()
    return scratch.slots[0]


@kl.subroutine
def pool_cost(
    spec: ModelSpec, sample: Sample, scratch: Scratch, size: int, soft: float, params: kl.Pointer
) -> float:  # fmt: skip
    row = kl.local(spec.width, np.float64)
    residual = kl.local(spec.residuals, np.float64)
    total = kl.lanes(0, np.float64)
    for chunk in range(chunks_of(size)):
        present = read_pool(sample, spec.width, scratch.pool, size, chunk, row)
        spec.residual(params, row, residual)
        squared = squared_length(spec, residual)
        total += kl.where(present, squared * soft / (soft + squared), 0)
    return kl.lane_sum(total)


@kl.routine
def refit(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, size: int, soft: float,
    params: kl.Pointer,
) -> int:  # fmt: skip
    """One step, in place, on the rows of the scratch's pool. Returns how many numbers they fix."""
    adopt(params, spec.size, scratch.raw)
    rank = step_on_pool(spec, sample, scratch, size, soft, state.no_limits)
    if breaks_limits(spec, scratch.raw, state):
        # From outside, tidying holds the model on the limit while the rest of it moves.
        step_on_pool(spec, sample, scratch, size, soft, state.limits)
    before = pool_cost(spec, sample, scratch, size, soft, params)
    for _ in range(3):
        moved = vary(spec, scratch.raw, state.limits, scratch)
        if pool_cost(spec, sample, scratch, size, soft, moved) <= 1.02 * before:
            adopt(moved, spec.size, params)
            break
        if kl.leader():
            for k in range(spec.free):
                scratch.raw[k] = params[k] + 0.3 * (scratch.raw[k] - params[k])
        kl.block_sync()
    return rank
