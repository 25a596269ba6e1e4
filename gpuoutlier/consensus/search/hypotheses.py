"""The search: rounds of hypotheses, a quick score for all, and local optimisation of the best.

It goes in stages. The first, as a rule one part, settles most problems. Each later stage is as many
parts as the problem still needs, and they run side by side from the best model so far. The plan
depends on the problem alone, so the answer does not depend on threads or on the batch.

A thick winner may hide what the caller wants: a whole street is a slab, with the road inside it.
So the search then runs again among the winner's inliers, with the winner's own noise in the place
of clutter, and a thinner model replaces it if it is beyond chance and holds a fair share of them.
"""

from ...backend import language as kl
from .. import tuning
from ..distances import measure, select, select_beyond
from ..model import ModelSpec
from ..state import (
    Problems,
    Sample,
    Scratch,
    ScratchPool,
    chunks_of,
    replace,
    sample_of,
    scratch_of,
    state_of,
    turns_of,
)
from .evidence import finest_width
from .plan import MOST_SCREENED, Plan, rounds_wanted, rows_to_screen, share_to_beat
from .rounds import follow_up, propose, reach_of
from .samplers import BEYOND_MEMBERS, LARGE_SAMPLE, UNIFORM, Round, way_of

_FIRST_ROUNDS, _PART_ROUNDS = 64, 32
_MOST_PARTS = 1024
_DEEPEST = 3


@kl.routine
def _list_members(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, of: kl.Record
) -> int:
    measure(spec, sample, of.params, state.gate, scratch.distances)
    cut = of.width * of.width
    return select(scratch.distances, sample.length, cut, sample.length, scratch.members)


@kl.element
def _key(seed: int, done: int, part: int, turn: int, depth: int) -> int:
    key = ((((done * 31 + part) * _FIRST_ROUNDS + turn) * 4 + depth) & 0xFFFFFFF) * 0x3C6EF35F
    key = (key + seed & 0xFFFFFFFF) * 0x2F1D & 0xFFFFFFFF
    return key ^ key >> 13


@kl.routine
def _run_part(
    spec: ModelSpec, plan: Plan, sample: Sample, state: kl.Record, scratch: Scratch, part: int,
    report: kl.Record,
) -> None:  # fmt: skip
    best, threshold = report.best, plan.threshold / state.scale
    done, parts, depth = state.rounds, state.parts, state.depth
    replace(best, state.best)
    with kl.as_leader():
        report.record = state.record
    source, round_ = state.outer if depth > 0 else best, Round(UNIFORM, 0, 0, 0, 0, 0)
    members, queued, turn, solved, screened, wanted = 0, 0, 0, 0, 0, 0.0
    last_score, fresh_until = -1.0, 0
    while turn < (_FIRST_ROUNDS // parts if done == 0 else _PART_ROUNDS):
        number, changed = done + turn * parts + part, best.score > last_score
        if changed:
            wanted, last_score = rounds_wanted(spec, plan, state, best), best.score
            if turn > 0 and share_to_beat(spec, plan, state, best) > 0:
                fresh_until = turn + 8
            if source.score > 0 and (depth == 0 or turn == 0):
                members = _list_members(spec, sample, state, scratch, source)
        if changed or turn % 16 == 0:
            screened = rows_to_screen(spec, plan, state, source, number)
        allowed = kl.LANES if depth > 0 else min(plan.max_trials - number * kl.LANES, kl.LANES)
        if number >= wanted or allowed <= 0 or (depth > 0 and members <= spec.sample_size):
            break
        way = way_of(spec, plan.sampler, state, turn, members, turn < fresh_until)
        key = _key(plan.seed, done, part, turn, depth)
        round_ = Round(way, key, members, 0, (done + turn) // 2, screened)
        queued = propose(spec, sample, state, scratch, threshold, queued, round_, allowed, report)
        turn, solved = turn + 1, max(solved, int(queued > 0))
    if queued > 0:
        follow_up(spec, sample, state, scratch, threshold, queued, round_, report)
    is_new = best.score > state.best.score and share_to_beat(spec, plan, state, best) > 0
    if spec.sample_size >= LARGE_SAMPLE and state.is_retry != 0 and depth == 0 and is_new:
        _look_beyond(spec, plan, sample, state, scratch, _key(plan.seed, done, part, 0, 3), report)
    with kl.as_leader():
        report.rounds = turn
        report.solved = solved


@kl.routine
def _look_beyond(
    spec: ModelSpec, plan: Plan, sample: Sample, state: kl.Record, scratch: Scratch, key: int,
    report: kl.Record,
) -> None:  # fmt: skip
    """Most of the best model's inliers lie on a plane, and leave it free to miss the rest.

    So mix them with other rows, and follow up whichever hypothesis explains the most of those.
    """
    best, threshold = report.best, plan.threshold / state.scale
    members, others, last_score = 0, 0, -1.0
    for turn in range(tuning.ROUNDS_BEYOND):
        if best.score > last_score:
            members, last_score = _list_members(spec, sample, state, scratch, best), best.score
            far = 2 * reach_of(best, threshold)
            others = select_beyond(scratch.distances, sample.length, far * far, scratch.others)
        if members < 2 * spec.sample_size or others < spec.sample_size:
            break
        round_ = Round(BEYOND_MEMBERS, key + turn, members, others, 0, min(others, MOST_SCREENED))
        queued = propose(spec, sample, state, scratch, threshold, 0, round_, kl.LANES, report)
        follow_up(spec, sample, state, scratch, threshold, queued, round_, report)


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
    task: int, spec: ModelSpec, problems: Problems, plan: Plan, parts: int, reports: kl.Pointer
) -> None:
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
            wanted, cap = rounds_wanted(spec, plan, state, state.best), chunks_of(plan.max_trials)
            state.trials = min(done * kl.LANES, plan.max_trials)
            state.capped = done >= cap and wanted * kl.LANES > plan.max_trials
            left = min(min(wanted, float(cap)) - done, 3 * done)
        if left > 0:
            state.parts = min(int(left / _PART_ROUNDS) + 1, _MOST_PARTS)
        else:
            state.parts = plan.threshold == 0 and plan.inside != 0 and _go_inside(spec, state)


@kl.element
def _is_outline(state: kl.Record, winner: kl.Record) -> bool:
    return winner.nearby >= tuning.OUTLINE_SHARE * state.count


@kl.element
def _go_inside(spec: ModelSpec, state: kl.Record) -> bool:
    """Either start a search within the winner, or leave the last true winner as the best."""
    best, outer = state.best, state.outer
    if best.score < state.least_score:
        if state.depth > 0:
            state.best = outer
        return False
    is_core = best.nearby >= tuning.CORE_SHARE * outer.support
    if state.depth > 0 and state.outline == 0 and _is_outline(state, outer) and not is_core:
        state.outline = outer.width
    if state.depth == _DEEPEST or best.width < 8 * finest_width(state):
        return False
    is_thin = best.width <= tuning.THIN and not _is_outline(state, best)
    if is_thin and spec.curved == 0:  # A large sphere can graze a small one and something else.
        return False
    state.fair_share = tuning.THIN_SHARE if is_thin else tuning.FAIR_SHARE
    state.outer = best
    # Noise is densest in the middle. A winner that stands out from clutter gets more credit for
    # that, since real surfaces have thinner parts too.
    peak = 1.5 if _is_outline(state, best) or is_thin else 4.0
    state.crowd = peak * spec.residuals * best.support / state.count
    state.reach, state.rounds, state.record = best.width, 0, 0
    state.least_score += tuning.STRICTER_INSIDE
    best.score = 0.0
    state.depth += 1
    return True
