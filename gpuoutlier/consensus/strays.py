"""Undoes the bending of a loose model towards a few outliers.

A small object leaves a fundamental matrix loose, so the best score goes to whichever version also
passes through some distant clutter. Those strays are outliers by position: the MCD finds them.
"""

import math

import numpy as np

from ..backend.language import (
    LANES,
    Pointer,
    append,
    lane_index,
    lane_max,
    lanes,
    load,
    local,
    routine,
    team_sync,
    where,
)
from ..covariance.concentration import (
    DISTANCE,
    ELIGIBLE,
    FIRST_FREE_COLUMN,
    WEIGHT,
    Regression,
    concentrate,
    row_at,
)
from ..covariance.search import Bench, estimate_of, table_of
from . import state as at
from .distances import count_within, measure, read_pool, select
from .evidence import power
from .model import Form, squared_length
from .refit import pool_cost, refit
from .samplers import AMONG_MEMBERS, draw
from .state import FAR, Desk, Sample, adopt, note
from .threshold import Noise

MOST_ROWS = 1024  # More inliers than this hold a model firmly.
_FAR_OUT = 100.0  # a squared distance by the nearest three quarters
_STARTS, _REFITS = 5, 5


@routine
def _list_central(
    form: Form, sample: Sample, state: Pointer, desk: Desk, size: int, bench: Bench, team: int
) -> int:
    """Make members of the pool's rows that lie with the rest. Returns how many."""
    first, table = FIRST_FREE_COLUMN, table_of(bench, team, form.width, size)
    fit = Regression(first, 1, first + 1, form.width, first + 1 + form.width)
    estimate = estimate_of(bench, team, form.width, state + at.FLOORS)
    for chunk in range(table.chunks):
        row = row_at(table, chunk)
        present = read_pool(sample, form.width, desk.pool, size, chunk, row + fit.first_response)
        row[ELIGIBLE], row[WEIGHT], row[fit.first_term] = present, present, 1.0
    for _ in range(4):
        concentrate(table, fit, estimate, 3 * size // 4)
    kept = 0
    for chunk in range(table.chunks):
        row = row_at(table, chunk)
        central = (row[ELIGIBLE] > 0) & (row[DISTANCE] < _FAR_OUT)
        kept = append(desk.members, kept, load(desk.pool, 1, chunk * LANES, size), central)
    team_sync()
    return kept


@routine
def _best_of_round(
    form: Form, sample: Sample, state: Pointer, desk: Desk, size: int, soft: float, key: int,
    params: Pointer,
) -> None:  # fmt: skip
    """Of minimal samples of the members, the model that suits them all best."""
    rows = local(form.sample_cells, np.float64)
    solutions = local(form.solution_cells, np.float64)
    residual = local(form.residuals, np.float64)
    draw(form, sample, desk, AMONG_MEMBERS, size, key, 0, rows)
    form.solve(rows, solutions)
    least = FAR
    for solution in range(form.solutions):
        own, costs = solutions + solution * form.size, lanes(0, np.float64)
        form.tidy(own, state + at.LIMITS)
        for member in range(size):
            for k in range(form.width):
                rows[k] = sample.columns[k * sample.pitch + desk.members[member]]
            form.residual(own, rows, residual)
            costs += min(soft, squared_length(form, residual))
        cost = -lane_max(-costs)
        if cost < least:
            least, lane = cost, lane_max(where(costs == cost, lane_index(), 0))
            for k in range(form.size):
                note(params, k, lane_max(where(lane_index() == lane, own[k], -FAR)))


@routine
def release_strays(
    form: Form, sample: Sample, state: Pointer, desk: Desk, size: int, noise: Noise, bench: Bench,
    team: int,
) -> int:  # fmt: skip
    """Fit afresh without them, unless that loses more inliers than chance could have supplied.

    The desk's pool holds the `size` inliers, before and after. Returns their new number.
    """
    if size > MOST_ROWS or size == sample.length:
        return size
    kept = _list_central(form, sample, state, desk, size, bench, team)
    if kept == size or kept < 2 * form.sample_size:
        return size
    params, least = state + (at.BEST + at.PARAMS), FAR
    adopt(desk.members, kept, desk.pool)
    for start in range(_STARTS):  # A loose model has several optima.
        adopt(params, form.size, desk.trial)
        if start > 0:
            _best_of_round(form, sample, state, desk, kept, noise.cut, start << 20, desk.trial)
        for _ in range(_REFITS):
            refit(form, sample, state, desk, kept, noise.soft, desk.trial)
        cost = pool_cost(form, sample, desk, kept, noise.soft, desk.trial)
        if cost < least:
            adopt(desk.trial, form.size, desk.current)
            least = cost
    # What the central rows gain in log-likelihood also pays for strays, at about 3 for each.
    gain = (pool_cost(form, sample, desk, kept, noise.soft, params) / least - 1) * kept / 2
    by_chance = (sample.length - size) * power(math.sqrt(noise.cut), form.residuals)
    allowance = by_chance + 4 * math.sqrt(by_chance) + min(gain / 3, size / 4)
    if least < FAR:
        measure(form, sample, desk.current, state + at.GATE, desk.distances)
        if count_within(desk.distances, sample.length, noise.cut) >= size - allowance:
            adopt(desk.current, form.size, params)
    measure(form, sample, params, state + at.GATE, desk.distances)
    return select(desk.distances, sample.length, noise.cut, sample.length, desk.pool)
