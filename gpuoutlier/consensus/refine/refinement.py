"""From the search's winner to a fit: set the threshold and refit, until the inliers are stable."""

import math
from typing import NamedTuple

from ...backend import language as kl
from ...covariance.concentration import Regression
from ...covariance.search import McdScratch, estimate_of, table_of
from ...regression.solve import copy
from .. import tuning
from ..distances import measure, select
from ..model import ModelSpec
from ..search.evidence import appraise
from ..state import (
    DEGENERATE,
    FAR,
    FOUND,
    NO_EVIDENCE,
    SEARCHING,
    UNDETERMINED,
    Problems,
    Sample,
    Scratch,
    ScratchPool,
    sample_of,
    scratch_of,
    state_of,
    turns_of,
)
from .chance import is_edge, matches_beat_chance
from .degeneracy import judge_determinacy
from .leverage_points import release_leverage_points
from .refit import pool_cost, refit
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
    may_be_chance: int  # not if it is one of several structures, which were weighed together
    may_be_simpler: int
    cuts: kl.Pointer  # Hardin and Rocke's, by the number of rows
    mcd_scratch: McdScratch
    fit: Regression  # of the MCD of residuals


@kl.kernel(kl.Scope.BLOCK)
def refine(
    team: int,
    scratches: ScratchPool,
    spec: ModelSpec,
    simpler: ModelSpec,
    problems: Problems,
    rule: Rule,
) -> None:
    """A model with no simpler one stands in for it."""
    scratch, teams = scratch_of(spec, scratches, team), min(scratches.teams, rule.mcd_scratch.teams)
    for turn in range(turns_of(team, teams, problems.length)):
        state = state_of(spec, problems, team + turn * teams)
        if state.status == SEARCHING and state.parts == 0:
            sample, status = sample_of(problems, state), NO_EVIDENCE
            if state.solved == 0:
                status = DEGENERATE
            elif _is_beyond_chance(spec, sample, state, scratch, rule):
                status = _polish(spec, simpler, sample, state, scratch, rule, team)
            with kl.as_leader():
                state.status = status


@kl.element
def _is_beyond_chance(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, rule: Rule
) -> bool:
    best = state.best
    if rule.threshold > 0 and best.score > 0:
        appraise(spec, sample, state, 0.0, best, scratch.distances)
    if state.depth == 0 and best.score < state.least_score:
        return False
    if rule.may_be_chance == 0:
        return True
    if spec.matches == 0:
        return spec.residuals > 2 or not is_edge(spec, sample, best)
    return matches_beat_chance(spec, sample, state, scratch)


@kl.routine
def _polish(
    spec: ModelSpec,
    simpler: ModelSpec,
    sample: Sample,
    state: kl.Record,
    scratch: Scratch,
    rule: Rule,
    team: int,
) -> int:
    params, given = state.best.params, rule.threshold / state.scale
    noise, size, rank, last_cut = Noise(0.0, FAR, given * given), 0, 0, 0.0
    for turn in range(_MOST_PASSES):
        measure(spec, sample, params, state.gate, scratch.distances)
        if given == 0:
            noise = _find_noise(spec, sample, state, scratch, rule, team, turn)
        before = size
        size = select(scratch.distances, sample.length, noise.cut, sample.length, scratch.pool)
        if size < spec.sample_size:
            return NO_EVIDENCE
        if turn == 1 and spec.loose != 0 and state.is_retry == 0:
            size = release_leverage_points(
                spec, sample, state, scratch, size, noise, rule.mcd_scratch, team
            )
        if turn > 1 and size == before and abs(noise.cut - last_cut) <= 0.02 * last_cut:
            break
        last_cut = noise.cut
        rank = refit(spec, sample, state, scratch, size, noise.soft, params)
    spare = max(size * spec.residuals - spec.freedom, 1)
    sigma = math.sqrt(pool_cost(spec, sample, scratch, size, FAR, params) / spare)
    threshold = rule.threshold if given > 0 else math.sqrt(noise.cut) * state.scale
    with kl.as_leader():
        state.sigma = sigma * state.scale
        state.soft = noise.soft
        state.threshold = threshold
    status = FOUND
    if spec.simplifies != 0 and rule.may_be_simpler != 0:
        variance = sigma * sigma
        status = judge_determinacy(spec, simpler, sample, state, scratch, size, variance, noise.cut)
    return UNDETERMINED if status == FOUND and rank < spec.freedom else status


@kl.routine
def _find_noise(
    spec: ModelSpec,
    sample: Sample,
    state: kl.Record,
    scratch: Scratch,
    rule: Rule,
    team: int,
    turn: int,
) -> Noise:
    """The scratch holds the best model's distances, before and after."""
    best, gate = state.best, state.gate
    if turn > 1 and rule.by_paper == 0:  # The model has stopped moving, so the MCD's scale stands.
        return fit_mixture(spec, state, scratch, sample.length)
    most, reach = PAPER_ROWS if rule.by_paper != 0 else START_ROWS, tuning.MCD_WIDTHS * best.width
    near = select(scratch.distances, sample.length, reach * reach, most, scratch.pool)
    if near <= spec.sample_size:
        return Noise(0.0, 0.0, -1.0)
    table = table_of(rule.mcd_scratch, team, spec.width, near)
    estimate = estimate_of(rule.mcd_scratch, team, spec.width, state.floors)
    steps = 30 if rule.by_paper != 0 else 2
    fit_mcd(spec, sample, best.params, scratch.pool, near, table, rule.fit, estimate, steps)
    variance = mcd_variance(spec, estimate)
    step = rounding_step(scratch.distances, sample.length, variance)
    if step > 0:
        with kl.as_leader():
            best.width = max(best.width, math.sqrt(step))
            for k in range(spec.residuals):
                state.floors[k] = step / 4
    with kl.as_leader():
        state.variance = max(variance, state.floors[0])
    if rule.by_paper == 0:
        return fit_mixture(spec, state, scratch, sample.length)
    # Measure by the MCD's ellipsoid, scaled to keep volumes.
    variance = math.exp(estimate.log_determinant[0] / spec.residuals)
    with kl.as_leader():
        copy(estimate.coefficients, spec.residuals, gate.centre)
        for k in range(spec.residuals * spec.residuals):
            gate.whitening[k] = estimate.whitening[k] * math.sqrt(variance)
    measure(spec, sample, best.params, gate, scratch.distances)
    return Noise(variance, FAR, max(variance, state.floors[0]) * rule.cuts[near])
