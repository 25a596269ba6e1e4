"""Undoes the bending of a loose model towards a few outliers.

A small object leaves a fundamental matrix loose, so the best score goes to whichever version also
passes through some distant clutter. Such points lie far from the rest: the MCD finds them.
"""

import math

from ...backend import language as kl
from ...covariance.concentration import (
    DISTANCE,
    ELIGIBLE,
    FIRST_FREE_COLUMN,
    WEIGHT,
    Regression,
    concentrate,
    row_at,
)
from ...covariance.search import McdScratch, estimate_of, table_of
from ..distances import count_within, measure, read_pool, select
from ..model import ModelSpec
from ..search.evidence import power
from ..search.samplers import best_of_round
from ..state import FAR, Sample, Scratch, adopt
from .refit import pool_cost, refit
from .threshold import Noise

MOST_ROWS = 1024  # More inliers than this hold a model firmly.
_FAR_OUT = 100.0  # a squared distance by the nearest three quarters
_STARTS, _REFITS = 5, 5


@kl.routine
def _list_central(
    spec: ModelSpec,
    sample: Sample,
    state: kl.Record,
    scratch: Scratch,
    size: int,
    mcd_scratch: McdScratch,
    team: int,
) -> int:
    """Make members of the pool's rows that lie with the rest. Returns how many."""
    first, table = FIRST_FREE_COLUMN, table_of(mcd_scratch, team, spec.width, size)
    fit = Regression(first, 1, first + 1, spec.width, first + 1 + spec.width)
    estimate = estimate_of(mcd_scratch, team, spec.width, state.floors)
    for chunk in range(table.chunks):
        row = row_at(table, chunk)
        present = read_pool(sample, spec.width, scratch.pool, size, chunk, row + fit.first_response)
        row[ELIGIBLE], row[WEIGHT], row[fit.first_term] = present, present, 1.0
    for _ in range(4):
        concentrate(table, fit, estimate, 3 * size // 4)
    kept = 0
    for chunk in range(table.chunks):
        row = row_at(table, chunk)
        central = (row[ELIGIBLE] > 0) & (row[DISTANCE] < _FAR_OUT)
        kept = kl.append(
            scratch.members, kept, kl.load(scratch.pool, 1, chunk * kl.LANES, size), central
        )
    kl.block_sync()
    return kept


@kl.routine
def release_leverage_points(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, size: int, noise: Noise,
    mcd_scratch: McdScratch, team: int,
) -> int:  # fmt: skip
    """Fit afresh without them, unless that loses more inliers than chance could have supplied.

    The scratch's pool holds the `size` inliers, before and after. Returns their new number.
    """
    if size > MOST_ROWS or size == sample.length:
        return size
    kept = _list_central(spec, sample, state, scratch, size, mcd_scratch, team)
    if kept == size or kept < 2 * spec.sample_size:
        return size
    params, least = state.best.params, FAR
    trial, chosen = scratch.trial.params, scratch.current.params
    adopt(scratch.members, kept, scratch.pool)
    for start in range(_STARTS):  # A loose model has several optima.
        adopt(params, spec.size, trial)
        if start > 0:
            key, limits = start << 20, state.limits
            best_of_round(spec, sample, state, scratch, kept, noise.cut, key, limits, FAR, trial)
        for _ in range(_REFITS):
            refit(spec, sample, state, scratch, kept, noise.soft, trial)
        cost = pool_cost(spec, sample, scratch, kept, noise.soft, trial)
        if cost < least:
            adopt(trial, spec.size, chosen)
            least = cost
    # What the central rows gain in log-likelihood also pays for those left out, at about 3 each.
    gain = (pool_cost(spec, sample, scratch, kept, noise.soft, params) / least - 1) * kept / 2
    by_chance = (sample.length - size) * power(math.sqrt(noise.cut), spec.residuals)
    allowance = by_chance + 4 * math.sqrt(by_chance) + min(gain / 3, size / 4)
    if least < FAR:
        measure(spec, sample, chosen, state.gate, scratch.distances)
        if count_within(scratch.distances, sample.length, noise.cut) >= size - allowance:
            adopt(chosen, spec.size, params)
    measure(spec, sample, params, state.gate, scratch.distances)
    return select(scratch.distances, sample.length, noise.cut, sample.length, scratch.pool)
