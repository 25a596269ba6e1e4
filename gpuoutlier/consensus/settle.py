"""From the search's winner to a fit: set the threshold and refit, until the inliers are stable."""

import math
from typing import NamedTuple

from ..backend.language import Crew, Pointer, element, kernel, leader, routine, team_sync
from ..covariance.concentration import Regression
from ..covariance.search import Bench, estimate_of, table_of
from . import state as at
from .distances import measure, select
from .evidence import appraise
from .model import Form
from .refit import pool_cost, refit
from .state import FAR, Desk, Desks, Problems, Sample, adopt, desk_of, note
from .strays import release_strays
from .threshold import (
    PAPER_ROWS,
    START_ROWS,
    Noise,
    fit_mcd,
    fit_mixture,
    mcd_variance,
    rounding_step,
)

_MOST_PASSES = 12


class Rule(NamedTuple):
    threshold: float  # in the data's units; 0 for none
    by_paper: int
    cuts: Pointer  # Hardin and Rocke's, by the number of rows
    bench: Bench
    fit: Regression  # of the MCD of residuals


@kernel(Crew.TEAM)
def settle(team: int, desks: Desks, form: Form, problems: Problems, rule: Rule) -> None:
    desk, teams = desk_of(form, desks, team), min(desks.teams, rule.bench.teams)
    for turn in range(at.turns_of(team, teams, problems.length)):
        state = at.state_of(form, problems, team + turn * teams)
        if state[at.STATUS] == at.SEARCHING:
            sample, status = at.sample_of(problems, state), at.NO_EVIDENCE
            if state[at.SOLVED] == 0:
                status = at.DEGENERATE
            elif _is_beyond_chance(form, sample, state, desk, rule):
                status = _polish(form, sample, state, desk, rule, team)
            note(state, at.STATUS, status)


@element
def _is_beyond_chance(form: Form, sample: Sample, state: Pointer, desk: Desk, rule: Rule) -> bool:
    best = state + at.BEST
    if rule.threshold > 0 and best[at.MERIT] > 0:
        appraise(form, sample, state, 0.0, best, desk.distances)
    return state[at.DEPTH] > 0 or best[at.MERIT] >= state[at.LEAST_MERIT]


@routine
def _polish(form: Form, sample: Sample, state: Pointer, desk: Desk, rule: Rule, team: int) -> int:
    params, given = state + (at.BEST + at.PARAMS), rule.threshold / state[at.SCALE]
    noise, size, rank, last_cut = Noise(0.0, FAR, given * given), 0, 0, 0.0
    for turn in range(_MOST_PASSES):
        measure(form, sample, params, state + at.GATE, desk.distances)
        if given == 0:
            noise = _find_noise(form, sample, state, desk, rule, team, turn)
        before = size
        size = select(desk.distances, sample.length, noise.cut, sample.length, desk.pool)
        if size < form.sample_size:
            return at.NO_EVIDENCE
        if turn == 1 and form.loose != 0:
            size = release_strays(form, sample, state, desk, size, noise, rule.bench, team)
        if turn > 1 and size == before and abs(noise.cut - last_cut) <= 0.02 * last_cut:
            break
        last_cut = noise.cut
        rank = refit(form, sample, state, desk, size, noise.soft, params)
    spare = max(size * form.residuals - form.freedom, 1)
    sigma = math.sqrt(pool_cost(form, sample, desk, size, FAR, params) / spare)
    threshold = rule.threshold if given > 0 else math.sqrt(noise.cut) * state[at.SCALE]
    note(state, at.SIGMA, sigma * state[at.SCALE])
    note(state, at.SOFT, noise.soft)
    note(state, at.THRESHOLD, threshold)
    return at.FOUND if rank == form.freedom else at.UNDETERMINED


@routine
def _find_noise(
    form: Form, sample: Sample, state: Pointer, desk: Desk, rule: Rule, team: int, turn: int
) -> Noise:
    """The desk holds the best model's distances, before and after."""
    best, gate = state + at.BEST, state + at.GATE
    if turn > 1 and rule.by_paper == 0:  # The model has stopped moving, so the MCD's scale stands.
        return fit_mixture(form, state, desk, sample.length)
    most, reach = PAPER_ROWS if rule.by_paper != 0 else START_ROWS, 3 * best[at.WIDTH]
    near = select(desk.distances, sample.length, reach * reach, most, desk.pool)
    if near <= form.sample_size:
        return Noise(0.0, 0.0, -1.0)
    table = table_of(rule.bench, team, form.width, near)
    estimate = estimate_of(rule.bench, team, form.width, state + at.FLOORS)
    steps = 30 if rule.by_paper != 0 else 2
    fit_mcd(form, sample, best + at.PARAMS, desk.pool, near, table, rule.fit, estimate, steps)
    variance = mcd_variance(form, estimate)
    step = rounding_step(desk.distances, sample.length, variance)
    if step > 0:
        note(best, at.WIDTH, max(best[at.WIDTH], math.sqrt(step)))
        for k in range(form.residuals):
            note(state, at.FLOORS + k, step / 4)
    note(state, at.VARIANCE, max(variance, state[at.FLOORS]))
    if rule.by_paper == 0:
        return fit_mixture(form, state, desk, sample.length)
    # Measure by the MCD's ellipsoid, scaled to keep volumes.
    variance = math.exp(estimate.log_determinant[0] / form.residuals)
    adopt(estimate.coefficients, form.residuals, gate)
    if leader():
        for k in range(form.residuals * form.residuals):
            gate[3 + k] = estimate.whitening[k] * math.sqrt(variance)
    team_sync()
    measure(form, sample, best + at.PARAMS, gate, desk.distances)
    return Noise(variance, FAR, max(variance, state[at.FLOORS]) * rule.cuts[near])
