"""The search: rounds of hypotheses, a quick score for all, and local optimisation of the best.

It goes in stages. The first is one part, which settles most problems. Each later stage is as many
parts as the problem still needs, and they run side by side from the best model so far. The plan
depends on the problem alone, so the answer does not depend on threads or on the batch.

A thick winner may hide what the caller wants: a whole street is a slab, with the road inside it.
So the search then runs again among the winner's inliers, with the winner's own noise in the place
of clutter, and a thinner model replaces it if it is beyond chance and holds a fair share of them.
"""

import math
from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from ..distances import measure, select
from ..model import ModelSpec, solve_sample
from ..refine.refit import refit, vary
from ..state import (
    FAR,
    Problems,
    Sample,
    Scratch,
    ScratchPool,
    adopt,
    chunks_of,
    replace,
    sample_of,
    scratch_of,
    state_of,
    turns_of,
)
from .evidence import THIN, appraise, credit, finest_width, screen
from .normals import heed_normals
from .samplers import AUTO, UNIFORM, UNIFORM_SHARE, draw, way_of

_FIRST_ROUNDS, _PART_ROUNDS, _LEAST_ROUNDS = 64, 32, 4
_MOST_PARTS = 1024
_MOST_SCREENED = 1024
_REFIT_ROWS = 256
_MOST_REFITS = 12
_DEEPEST = 3
STRICTER_INSIDE = 4  # Replacing a sound model by a chance one would be worse than finding none.
_FAIR_SHARE = 0.15
_OUTLINE_SHARE = 0.8
_CORE_SHARE = 0.75


class Plan(NamedTuple):
    threshold: float  # in the data's units; 0 for none
    neg_log_miss: float  # minus the log of the chance of missing the model
    max_trials: int
    sampler: int
    seed: int
    inside: int  # whether to look for a thinner model inside the winner


@kl.routine
def _share_to_beat(spec: ModelSpec, plan: Plan, state: kl.Record, best: kl.Record) -> float:
    """The least share of the rows that a better model would hold; 0 if anything is better."""
    count = state.count
    if plan.threshold > 0:
        return best.support / count
    if best.score < state.least_score:
        return 0.0
    # A sharper model could match a dull one's evidence with fewer rows.
    rows = max(
        best.score / (2 * spec.residuals),
        best.support * math.sqrt(credit(best.width)) / 2,
    )
    return min(rows, best.support) / count


@kl.routine
def _rounds_wanted(spec: ModelSpec, plan: Plan, state: kl.Record, best: kl.Record) -> float:
    if state.depth > 0:
        return 16.0 if spec.sample_size <= 3 else 6.0
    count = state.count
    rows = max(_share_to_beat(spec, plan, state, best) * count, spec.sample_size + 1.0)
    clean = 1.0
    for k in range(spec.sample_size):
        clean *= (rows - k) / (count - k)
    rounds = plan.neg_log_miss / (kl.LANES * clean)
    if spec.columns > spec.width:  # Normals are rough, so most clean samples still miss.
        rounds *= 16
    if plan.sampler == AUTO:
        rounds /= UNIFORM_SHARE
    elif plan.sampler != UNIFORM:
        rounds = max(rounds, plan.neg_log_miss * count / rows)
    return max(rounds, float(_LEAST_ROUNDS))


@kl.element
def _rows_to_screen(
    spec: ModelSpec, plan: Plan, state: kl.Record, best: kl.Record, rounds: int
) -> int:
    """Enough to hold several inliers of any model that is worth finding and could be by now."""
    if state.depth > 0:
        rows = 1024 / spec.sample_size * state.count / best.support
        return int(min(rows, min(state.count, float(_MOST_SCREENED))))
    reachable = math.exp(-math.log(kl.LANES * (rounds + 8.0)) / spec.sample_size)
    if plan.sampler != UNIFORM:  # Neighbours give away smaller models.
        reachable /= 2
    share = max(_share_to_beat(spec, plan, state, best), reachable)
    rows = max(32 / (spec.residuals + 1) / share, 48.0)
    return int(min(rows, min(state.count, float(_MOST_SCREENED))))


@kl.routine
def _optimise(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, threshold: float
) -> None:
    """Refit the scratch's current candidate, whose distances it holds, while its score rises."""
    current, trial = scratch.current, scratch.trial
    for step in range(_MOST_REFITS):
        width = current.width
        cut = width if threshold > 0 and step > 0 else 2 * width
        size = select(scratch.distances, sample.length, cut * cut, _REFIT_ROWS, scratch.pool)
        if size <= spec.sample_size:
            break
        replace(trial, current)
        refit(spec, sample, state, scratch, size, width * width / 2, trial.params)
        appraise(spec, sample, state, threshold, trial, scratch.distances)
        gain = trial.score - current.score
        if gain > 0:
            replace(current, trial)
        if gain <= 0.01 * current.score:
            break


@kl.routine
def _list_members(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, of: kl.Record
) -> int:
    measure(spec, sample, of.params, state.gate, scratch.distances)
    cut = of.width * of.width
    return select(scratch.distances, sample.length, cut, sample.length, scratch.members)


@kl.routine
def _holds_fair_share(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, members: int
) -> bool:
    measure(spec, sample, scratch.current.params, state.gate, scratch.distances)
    kl.block_sync()
    shared, cut = kl.lanes(0, np.int32), scratch.current.width * scratch.current.width
    for chunk in range(chunks_of(members)):
        near = (
            kl.gather(scratch.distances, kl.load(scratch.members, 1, chunk * kl.LANES, members))
            <= cut
        )
        shared += kl.cast(near & (kl.lane_index() < members - chunk * kl.LANES), np.int32)
    return kl.lane_sum(shared) >= _FAIR_SHARE * members


@kl.routine
def _judge(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, threshold: float,
    queued: int, screened: int, members: int, report: kl.Record,
) -> bool:  # fmt: skip
    """Follow up the best of the queued hypotheses. Returns whether it led to a new best model."""
    kl.block_sync()
    scores = max(0, screen(spec, sample, state, scratch.queue, screened, threshold))
    scores = kl.where(kl.lane_index() < queued, scores, 0)
    top, best = kl.lane_max(scores), report.best
    by_luck = 0.0 if screened == sample.length else 1.5 if threshold > 0 else 5.0
    if top <= by_luck or top * sample.length / screened < 0.6 * report.record - 4:
        return False
    lane = kl.lane_max(kl.where(scores == top, kl.lane_index(), 0))
    if kl.leader():
        for k in range(spec.size):
            scratch.raw[k] = scratch.queue[k * kl.LANES + lane]
    kl.block_sync()
    adopt(vary(spec, scratch.raw, state.limits, scratch), spec.size, scratch.current.params)
    appraise(spec, sample, state, threshold, scratch.current, scratch.distances)
    unheeded = scratch.current.score
    heed_normals(spec, sample, state, scratch)
    score = scratch.current.score
    if score <= 0.8 * report.record:
        return False
    with kl.as_leader():
        report.record = max(score, report.record)
        scratch.current.score = unheeded
    _optimise(spec, sample, state, scratch, threshold)
    heed_normals(spec, sample, state, scratch)
    if scratch.current.score <= best.score:
        return False
    if state.depth > 0 and not _holds_fair_share(spec, sample, state, scratch, members):
        return False
    replace(best, scratch.current)
    return True


@kl.routine
def _run_part(
    spec: ModelSpec,
    plan: Plan,
    sample: Sample,
    state: kl.Record,
    scratch: Scratch,
    part: int,
    report: kl.Record,
) -> None:
    rows = kl.local(spec.sample_cells, np.float64)
    solutions = kl.local(spec.solution_cells, np.float64)
    best, threshold = report.best, plan.threshold / state.scale
    done, parts, depth = state.rounds, state.parts, state.depth
    replace(best, state.best)
    with kl.as_leader():
        report.record = state.record
    source = state.outer if depth > 0 else best
    members, queued, turn, solved, screened, wanted = 0, 0, 0, 0, 0, 0.0
    changed, fresh_until = True, 0
    while turn < (_FIRST_ROUNDS if done == 0 else _PART_ROUNDS):
        number = done + turn * parts + part
        if changed:
            wanted = _rounds_wanted(spec, plan, state, best)
            if turn > 0 and _share_to_beat(spec, plan, state, best) > 0:
                fresh_until = turn + 8
            if source.score > 0 and (depth == 0 or turn == 0):
                members = _list_members(spec, sample, state, scratch, source)
        if changed or turn % 16 == 0:
            screened = _rows_to_screen(spec, plan, state, source, number)
        allowed = kl.LANES if depth > 0 else min(plan.max_trials - number * kl.LANES, kl.LANES)
        if number >= wanted or allowed <= 0 or (depth > 0 and members <= spec.sample_size):
            break
        key = ((((done * 31 + part) * _FIRST_ROUNDS + turn) * 4 + depth) & 0xFFFFFFF) * 0x3C6EF35F
        key = (key + plan.seed & 0xFFFFFFFF) * 0x2F1D & 0xFFFFFFFF
        way = way_of(spec, plan.sampler, state, turn, members, turn < fresh_until)
        own = draw(spec, sample, scratch, way, members, key ^ key >> 13, screened, rows)
        solve_sample(spec, state, rows, solutions)
        changed = False
        for solution in range(spec.solutions):
            params = solutions + solution * spec.size
            spec.tidy(params, state.limits)
            sound = kl.lane_index() < allowed
            for k in range(spec.size):
                sound &= abs(params[k]) < FAR
            if kl.ballot(sound) == 0:
                continue
            if queued + kl.lane_sum(kl.cast(sound, np.int32)) > kl.LANES:
                if _judge(
                    spec, sample, state, scratch, threshold, queued, screened, members, report
                ):
                    changed = True
                queued = 0
                kl.block_sync()
            for k in range(spec.size):
                kl.append(scratch.queue + k * kl.LANES, queued, params[k], sound)
            queued, solved = kl.append(scratch.queue + spec.size * kl.LANES, queued, own, sound), 1
        turn += 1
    if queued > 0:
        _judge(spec, sample, state, scratch, threshold, queued, screened, members, report)
    with kl.as_leader():
        report.rounds = turn
        report.solved = solved


@kl.kernel(kl.Scope.BLOCK)
def search(
    team: int, scratches: ScratchPool, spec: ModelSpec, problems: Problems, plan: Plan, parts: int,
    reports: kl.Pointer,
) -> None:  # fmt: skip
    scratch = scratch_of(spec, scratches, team)
    for turn in range(turns_of(team, scratches.teams, problems.length * parts)):
        task = team + turn * scratches.teams
        state = state_of(spec, problems, task // parts)
        if task % parts < state.parts:
            report = kl.as_records(reports, spec.layouts.report)[task]
            _run_part(spec, plan, sample_of(problems, state), state, scratch, task % parts, report)


@kl.kernel(kl.Scope.THREAD)
def reduce_reports(
    task: int, spec: ModelSpec, problems: Problems, plan: Plan, parts: int, reports: kl.Pointer,
    wanted_parts: kl.Pointer,
) -> None:  # fmt: skip
    """Gather a problem's reports, and say how many parts it wants next."""
    state = state_of(spec, problems, task)
    for part in range(state.parts):
        report = kl.as_records(reports, spec.layouts.report)[task * parts + part]
        state.rounds += report.rounds
        state.record = max(state.record, report.record)
        state.solved = max(state.solved, report.solved)
        if report.best.score > state.best.score:
            state.best = report.best
    if state.parts > 0:
        done, left = state.rounds, 0.0
        if state.depth == 0:
            wanted, cap = _rounds_wanted(spec, plan, state, state.best), chunks_of(plan.max_trials)
            state.trials = min(done * kl.LANES, plan.max_trials)
            state.capped = done >= cap and wanted * kl.LANES > plan.max_trials
            left = min(min(wanted, float(cap)) - done, 3 * done)
        if left > 0:
            state.parts = min(int(left / _PART_ROUNDS) + 1, _MOST_PARTS)
        else:
            state.parts = plan.threshold == 0 and plan.inside != 0 and _go_inside(spec, state)
    wanted_parts[task] = state.parts


@kl.element
def _is_outline(state: kl.Record, winner: kl.Record) -> bool:
    return winner.nearby >= _OUTLINE_SHARE * state.count


@kl.element
def _go_inside(spec: ModelSpec, state: kl.Record) -> bool:
    """Either start a search within the winner, or leave the last true winner as the best."""
    best, outer = state.best, state.outer
    if best.score < state.least_score:
        if state.depth > 0:
            state.best = outer
        return False
    is_core = best.nearby >= _CORE_SHARE * outer.support
    if state.depth > 0 and state.outline == 0 and _is_outline(state, outer) and not is_core:
        state.outline = outer.width
    if state.depth == _DEEPEST or best.width < 8 * finest_width(state):
        return False
    if best.width <= THIN and not _is_outline(state, best):
        return False
    state.outer = best
    # Noise is densest in the middle. A winner that stands out from clutter gets more credit for
    # that, since real surfaces have thinner parts too.
    peak = 1.5 if _is_outline(state, best) else 4.0
    state.crowd = peak * spec.residuals * best.support / state.count
    state.reach, state.rounds, state.record = best.width, 0, 0
    state.least_score += STRICTER_INSIDE
    best.score = 0.0
    state.depth += 1
    return True
