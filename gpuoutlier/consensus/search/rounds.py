"""One round of the search: 32 samples, a quick score for all, and refits of the best."""

import math

import numpy as np

from ...backend import language as kl
from .. import tuning
from ..distances import measure, select
from ..model import ModelSpec, solve_sample
from ..refine.refit import refit, vary
from ..state import FAR, Sample, Scratch, adopt, chunks_of, replace
from .evidence import appraise, screen, screen_others
from .normals import heed_normals
from .ranks import clean_share
from .samplers import BEYOND_MEMBERS, LARGE_SAMPLE, Round, draw

_REFIT_ROWS = 128
_MOST_REFITS = 12
_EASY = 0.07  # a share of clean samples at which the search stops at once, with or without scores


@kl.subroutine
def propose(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, threshold: float,
    queued: int, round_: Round, allowed: int, report: kl.Record,
) -> int:  # fmt: skip
    """Queue the hypotheses of `allowed` samples, following up each full queue. Returns its size."""
    rows = kl.local(spec.sample_cells, np.float64)
    solutions = kl.local(spec.solution_cells, np.float64)
    own = draw(spec, sample, scratch, round_, rows)
    solve_sample(spec, state, rows, solutions)
    for solution in range(spec.solutions):
        params = solutions + solution * spec.size
        spec.tidy(params, state.limits)
        sound = kl.lane_index() < allowed
        for k in range(spec.size):
            sound &= abs(params[k]) < FAR
        if kl.ballot(sound) == 0:
            continue
        if queued + kl.lane_sum(kl.cast(sound, np.int32)) > kl.LANES:
            follow_up(spec, sample, state, scratch, threshold, queued, round_, report)
            queued = 0
            kl.block_sync()
        for k in range(spec.size):
            kl.append(scratch.queue + k * kl.LANES, queued, params[k], sound)
        queued = kl.append(scratch.queue + spec.size * kl.LANES, queued, own, sound)
    return queued


@kl.subroutine
def follow_up(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, threshold: float,
    queued: int, round_: Round, report: kl.Record,
) -> None:  # fmt: skip
    """Optimise the best of the queued hypotheses, and make it the report's best if it is."""
    kl.block_sync()
    best, record, screened = report.best, report.record, round_.screened
    scores = kl.lanes(0, np.float32)
    by_luck = 0.0 if screened == sample.length else 1.5 if threshold > 0 else 5.0
    if spec.sample_size >= LARGE_SAMPLE and round_.way == BEYOND_MEMBERS:
        reach = reach_of(best, threshold)
        scores = screen_others(spec, sample, scratch.queue, scratch.others, screened, reach)
        by_luck, record = 3 + screened * reach, 0.0
    else:
        scores = screen(spec, sample, state, scratch.queue, screened, threshold)
    scores = kl.where(kl.lane_index() < queued, max(0, scores), 0)
    top = kl.lane_max(scores)
    if top <= by_luck or top * sample.length / screened < tuning.PROMISING * record - 4:
        return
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
    if score <= tuning.WORTH_REFITS * record:
        return
    with kl.as_leader():
        report.record = max(score, report.record)
        scratch.current.score = unheeded
    _optimise(spec, sample, state, scratch, threshold)
    heed_normals(spec, sample, state, scratch)
    if scratch.current.score <= best.score:
        return
    if state.depth > 0 and not _holds_fair_share(spec, sample, state, scratch, round_.members):
        return
    replace(best, scratch.current)
    if state.scored != 0:
        clean = 0.0
        if math.pow(best.support / sample.length, spec.sample_size) < _EASY:
            measure(spec, sample, best.params, state.gate, scratch.distances)
            clean = clean_share(spec, sample, scratch.distances, 4 * best.width * best.width)
        with kl.as_leader():
            best.clean = clean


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
        if gain <= tuning.LEAST_GAIN * current.score:
            break


@kl.routine
def _holds_fair_share(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, members: int
) -> bool:
    measure(spec, sample, scratch.current.params, state.gate, scratch.distances)
    kl.block_sync()
    shared, cut = kl.lanes(0, np.int32), scratch.current.width * scratch.current.width
    for chunk in range(chunks_of(members)):
        places = kl.load(scratch.members, 1, chunk * kl.LANES, members)
        near = kl.gather(scratch.distances, places) <= cut
        shared += kl.cast(near & (kl.lane_index() < members - chunk * kl.LANES), np.int32)
    return kl.lane_sum(shared) >= state.fair_share * members


@kl.element
def reach_of(best: kl.Record, threshold: float) -> float:
    """The distance that holds nearly all of a model's inliers."""
    return threshold if threshold > 0 else 3 * best.width
