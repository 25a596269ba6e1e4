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

from ..backend.language import (
    LANES,
    Crew,
    Pointer,
    append,
    ballot,
    cast,
    element,
    gather,
    kernel,
    lane_index,
    lane_max,
    lane_sum,
    lanes,
    leader,
    load,
    local,
    routine,
    team_sync,
    where,
)
from ..regression.solve import copy
from . import state as at
from .distances import measure, select
from .evidence import THIN, appraise, credit, finest_width, screen
from .model import Form
from .normals import heed_normals
from .refit import refit, vary
from .samplers import AUTO, UNIFORM, UNIFORM_SHARE, draw, way_of
from .state import FAR, Desk, Desks, Problems, Sample, adopt, chunks_of, desk_of, note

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
    doubt: float  # minus the log of the chance of missing the model
    max_trials: int
    sampler: int
    seed: int
    inside: int  # whether to look for a thinner model inside the winner


@element
def report_size(size: int) -> int:
    return at.PART_BEST + at.PARAMS + size


@routine
def _share_to_beat(form: Form, plan: Plan, state: Pointer, best: Pointer) -> float:
    """The least share of the rows that a better model would hold; 0 if anything is better."""
    count = int(state[at.COUNT])
    if plan.threshold > 0:
        return best[at.SUPPORT] / count
    if best[at.MERIT] < state[at.LEAST_MERIT]:
        return 0.0
    # A sharper model could match a dull one's evidence with fewer rows.
    rows = max(
        best[at.MERIT] / (2 * form.residuals),
        best[at.SUPPORT] * math.sqrt(credit(best[at.WIDTH])) / 2,
    )
    return min(rows, best[at.SUPPORT]) / count


@routine
def _rounds_wanted(form: Form, plan: Plan, state: Pointer, best: Pointer) -> float:
    if state[at.DEPTH] > 0:
        return 16.0 if form.sample_size <= 3 else 6.0
    count = state[at.COUNT]
    rows = max(_share_to_beat(form, plan, state, best) * count, form.sample_size + 1.0)
    clean = 1.0
    for k in range(form.sample_size):
        clean *= (rows - k) / (count - k)
    rounds = plan.doubt / (LANES * clean)
    if form.columns > form.width:  # Normals are rough, so most clean samples still miss.
        rounds *= 16
    if plan.sampler == AUTO:
        rounds /= UNIFORM_SHARE
    elif plan.sampler != UNIFORM:
        rounds = max(rounds, plan.doubt * count / rows)
    return max(rounds, float(_LEAST_ROUNDS))


@element
def _rows_to_screen(form: Form, plan: Plan, state: Pointer, best: Pointer, rounds: int) -> int:
    """Enough to hold several inliers of any model that is worth finding and could be by now."""
    if state[at.DEPTH] > 0:
        rows = 1024 / form.sample_size * state[at.COUNT] / best[at.SUPPORT]
        return int(min(rows, min(state[at.COUNT], float(_MOST_SCREENED))))
    reachable = math.exp(-math.log(LANES * (rounds + 8.0)) / form.sample_size)
    if plan.sampler != UNIFORM:  # Neighbours give away smaller models.
        reachable /= 2
    share = max(_share_to_beat(form, plan, state, best), reachable)
    rows = max(32 / (form.residuals + 1) / share, 48.0)
    return int(min(rows, min(state[at.COUNT], float(_MOST_SCREENED))))


@routine
def _optimise(form: Form, sample: Sample, state: Pointer, desk: Desk, threshold: float) -> None:
    """Refit the desk's current candidate, whose distances it holds, while its merit rises."""
    current, trial = desk.current, desk.trial
    for step in range(_MOST_REFITS):
        width = current[at.WIDTH]
        cut = width if threshold > 0 and step > 0 else 2 * width
        size = select(desk.distances, sample.length, cut * cut, _REFIT_ROWS, desk.pool)
        if size <= form.sample_size:
            break
        adopt(current, at.PARAMS + form.size, trial)
        refit(form, sample, state, desk, size, width * width / 2, trial + at.PARAMS)
        appraise(form, sample, state, threshold, trial, desk.distances)
        gain = trial[at.MERIT] - current[at.MERIT]
        if gain > 0:
            adopt(trial, at.PARAMS + form.size, current)
        if gain <= 0.01 * current[at.MERIT]:
            break


@routine
def _list_members(form: Form, sample: Sample, state: Pointer, desk: Desk, of: Pointer) -> int:
    measure(form, sample, of + at.PARAMS, state + at.GATE, desk.distances)
    cut = of[at.WIDTH] * of[at.WIDTH]
    return select(desk.distances, sample.length, cut, sample.length, desk.members)


@routine
def _holds_fair_share(form: Form, sample: Sample, state: Pointer, desk: Desk, members: int) -> bool:
    measure(form, sample, desk.current + at.PARAMS, state + at.GATE, desk.distances)
    team_sync()
    shared, cut = lanes(0, np.int32), desk.current[at.WIDTH] * desk.current[at.WIDTH]
    for chunk in range(chunks_of(members)):
        near = gather(desk.distances, load(desk.members, 1, chunk * LANES, members)) <= cut
        shared += cast(near & (lane_index() < members - chunk * LANES), np.int32)
    return lane_sum(shared) >= _FAIR_SHARE * members


@routine
def _judge(
    form: Form, sample: Sample, state: Pointer, desk: Desk, threshold: float, queued: int,
    screened: int, members: int, report: Pointer,
) -> bool:  # fmt: skip
    """Follow up the best of the queued hypotheses. Returns whether it led to a new best model."""
    team_sync()
    merits = max(0, screen(form, sample, state, desk.queue, screened, threshold))
    merits = where(lane_index() < queued, merits, 0)
    top, best = lane_max(merits), report + at.PART_BEST
    by_luck = 0.0 if screened == sample.length else 1.5 if threshold > 0 else 5.0
    if top <= by_luck or top * sample.length / screened < 0.6 * report[at.PART_RECORD] - 4:
        return False
    lane = lane_max(where(merits == top, lane_index(), 0))
    if leader():
        for k in range(form.size):
            desk.raw[k] = desk.queue[k * LANES + lane]
    team_sync()
    adopt(vary(form, desk.raw, state + at.LIMITS, desk), form.size, desk.current + at.PARAMS)
    appraise(form, sample, state, threshold, desk.current, desk.distances)
    unheeded = desk.current[at.MERIT]
    heed_normals(form, sample, state, desk)
    merit = desk.current[at.MERIT]
    if merit <= 0.8 * report[at.PART_RECORD]:
        return False
    note(report, at.PART_RECORD, max(merit, report[at.PART_RECORD]))
    note(desk.current, at.MERIT, unheeded)
    _optimise(form, sample, state, desk, threshold)
    heed_normals(form, sample, state, desk)
    if desk.current[at.MERIT] <= best[at.MERIT]:
        return False
    if state[at.DEPTH] > 0 and not _holds_fair_share(form, sample, state, desk, members):
        return False
    adopt(desk.current, at.PARAMS + form.size, best)
    return True


@routine
def _run_part(
    form: Form, plan: Plan, sample: Sample, state: Pointer, desk: Desk, part: int, report: Pointer
) -> None:
    rows = local(form.sample_cells, np.float64)
    solutions = local(form.solution_cells, np.float64)
    best, threshold = report + at.PART_BEST, plan.threshold / state[at.SCALE]
    done, parts, depth = int(state[at.ROUNDS]), int(state[at.PARTS]), int(state[at.DEPTH])
    adopt(state + at.BEST, at.PARAMS + form.size, best)
    note(report, at.PART_RECORD, state[at.RECORD])
    source = state + (at.BEST + at.PARAMS + form.size) if depth > 0 else best
    members, queued, turn, solved, screened, wanted = 0, 0, 0, 0, 0, 0.0
    changed, fresh_until = True, 0
    while turn < (_FIRST_ROUNDS if done == 0 else _PART_ROUNDS):
        number = done + turn * parts + part
        if changed:
            wanted = _rounds_wanted(form, plan, state, best)
            if turn > 0 and _share_to_beat(form, plan, state, best) > 0:
                fresh_until = turn + 8
            if source[at.MERIT] > 0 and (depth == 0 or turn == 0):
                members = _list_members(form, sample, state, desk, source)
        if changed or turn % 16 == 0:
            screened = _rows_to_screen(form, plan, state, source, number)
        allowed = LANES if depth > 0 else min(plan.max_trials - number * LANES, LANES)
        if number >= wanted or allowed <= 0 or (depth > 0 and members <= form.sample_size):
            break
        key = ((((done * 31 + part) * _FIRST_ROUNDS + turn) * 4 + depth) & 0xFFFFFFF) * 0x3C6EF35F
        key = (key + plan.seed & 0xFFFFFFFF) * 0x2F1D & 0xFFFFFFFF
        way = way_of(form, plan.sampler, state, turn, members, turn < fresh_until)
        own = draw(form, sample, desk, way, members, key ^ key >> 13, screened, rows)
        form.solve(rows, solutions)
        changed = False
        for solution in range(form.solutions):
            params = solutions + solution * form.size
            form.tidy(params, state + at.LIMITS)
            sound = lane_index() < allowed
            for k in range(form.size):
                sound &= abs(params[k]) < FAR
            if ballot(sound) == 0:
                continue
            if queued + lane_sum(cast(sound, np.int32)) > LANES:
                if _judge(form, sample, state, desk, threshold, queued, screened, members, report):
                    changed = True
                queued = 0
                team_sync()
            for k in range(form.size):
                append(desk.queue + k * LANES, queued, params[k], sound)
            queued, solved = append(desk.queue + form.size * LANES, queued, own, sound), 1
        turn += 1
    if queued > 0:
        _judge(form, sample, state, desk, threshold, queued, screened, members, report)
    note(report, at.PART_ROUNDS, turn)
    note(report, at.PART_SOLVED, solved)


@kernel(Crew.TEAM)
def explore(
    team: int, desks: Desks, form: Form, problems: Problems, plan: Plan, parts: int,
    reports: Pointer,
) -> None:  # fmt: skip
    desk = desk_of(form, desks, team)
    for turn in range(at.turns_of(team, desks.teams, problems.length * parts)):
        task = team + turn * desks.teams
        state = at.state_of(form, problems, task // parts)
        if task % parts < state[at.PARTS]:
            report = reports + task * report_size(form.size)
            _run_part(form, plan, at.sample_of(problems, state), state, desk, task % parts, report)


@kernel(Crew.THREAD)
def review(
    task: int, form: Form, problems: Problems, plan: Plan, parts: int, reports: Pointer,
    wanted_parts: Pointer,
) -> None:  # fmt: skip
    """Gather a problem's reports, and say how many parts it wants next."""
    state = at.state_of(form, problems, task)
    best, size = state + at.BEST, at.PARAMS + form.size
    for part in range(int(state[at.PARTS])):
        report = reports + (task * parts + part) * report_size(form.size)
        state[at.ROUNDS] += report[at.PART_ROUNDS]
        state[at.RECORD] = max(state[at.RECORD], report[at.PART_RECORD])
        state[at.SOLVED] = max(state[at.SOLVED], report[at.PART_SOLVED])
        if report[at.PART_BEST + at.MERIT] > best[at.MERIT]:
            copy(report + at.PART_BEST, size, best)
    if state[at.PARTS] > 0:
        done, left = state[at.ROUNDS], 0.0
        if state[at.DEPTH] == 0:
            wanted, cap = _rounds_wanted(form, plan, state, best), chunks_of(plan.max_trials)
            state[at.TRIALS] = min(done * LANES, float(plan.max_trials))
            state[at.CAPPED] = done >= cap and wanted * LANES > plan.max_trials
            left = min(min(wanted, float(cap)) - done, 3 * done)
        if left > 0:
            state[at.PARTS] = min(int(left / _PART_ROUNDS) + 1, _MOST_PARTS)
        else:
            state[at.PARTS] = plan.threshold == 0 and plan.inside != 0 and _go_inside(form, state)
    wanted_parts[task] = state[at.PARTS]


@element
def _is_outline(state: Pointer, winner: Pointer) -> bool:
    return winner[at.NEARBY] >= _OUTLINE_SHARE * state[at.COUNT]


@element
def _go_inside(form: Form, state: Pointer) -> bool:
    """Either start a search within the winner, or leave the last true winner as the best."""
    best, size = state + at.BEST, at.PARAMS + form.size
    if best[at.MERIT] < state[at.LEAST_MERIT]:
        if state[at.DEPTH] > 0:
            copy(best + size, size, best)
        return False
    outer = best + size
    is_core = best[at.NEARBY] >= _CORE_SHARE * outer[at.SUPPORT]
    if state[at.DEPTH] > 0 and state[at.OUTLINE] == 0 and _is_outline(state, outer) and not is_core:
        state[at.OUTLINE] = outer[at.WIDTH]
    if state[at.DEPTH] == _DEEPEST or best[at.WIDTH] < 8 * finest_width(state):
        return False
    if best[at.WIDTH] <= THIN and not _is_outline(state, best):
        return False
    copy(best, size, outer)
    # Noise is densest in the middle. A winner that stands out from clutter gets more credit for
    # that, since real surfaces have thinner parts too.
    peak = 1.5 if _is_outline(state, best) else 4.0
    state[at.CROWD] = peak * form.residuals * best[at.SUPPORT] / state[at.COUNT]
    state[at.REACH], state[at.ROUNDS], state[at.RECORD] = best[at.WIDTH], 0, 0
    state[at.LEAST_MERIT] += STRICTER_INSIDE
    best[at.MERIT] = 0.0
    state[at.DEPTH] += 1
    return True
