"""Draws 32 minimal samples a round."""

from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from ...backend.hashing import random_bits
from ..distances import cut_holding, measure_from_row, read_places, select
from ..model import ModelSpec, solve_sample, squared_length
from ..state import FAR, Sample, Scratch
from .ranks import ranks_of, top_rank

SAMPLERS = ("auto", "uniform", "napsac", "inapsac")
AUTO, UNIFORM, NAPSAC, INAPSAC = range(4)
AMONG_MEMBERS, BEYOND_MEMBERS, RANKED = 4, 5, 6
UNIFORM_SHARE = 3 / 4  # of the rounds of "auto"
RANKED_SHARE = 1 / 2  # of the rounds, if there are scores
_FROM_OTHERS = 2  # rows off a plane that fix an epipole
LARGE_SAMPLE = 5  # rows, from which a sample seldom holds that many of a small minority


class Round(NamedTuple):
    way: int
    key: int
    members: int  # that the scratch lists: inliers of the best model, or of the winner around it
    others: int  # that it lists besides
    level: int  # of a ranked round; they come round again
    screened: int  # rows


@kl.element
def _below(limit: int, key: int, stream: int) -> kl.Lanes:
    fraction = kl.cast(random_bits(stream, key) >> 8, np.float32) * (1 / 16777216)
    return min(kl.cast(fraction * limit, np.int32), limit - 1)


@kl.element
def _one_below(limit: int, key: int, stream: int) -> int:
    return kl.lane_max(kl.where(kl.lane_index() == 0, _below(limit, key, stream), 0))


@kl.element
def way_of(
    spec: ModelSpec, sampler: int, state: kl.Record, turn: int, members: int, fresh: bool
) -> int:
    """How to draw in this round. `fresh`: a true model has just become the best."""
    ample = members >= 2 * spec.sample_size
    if state.depth > 0 or (sampler == AUTO and turn % 4 == 1 and ample and fresh):
        return AMONG_MEMBERS
    if state.scored != 0 and turn % 2 == 0:
        return RANKED
    if sampler == AUTO:
        return NAPSAC if turn % 4 == 1 else UNIFORM
    return NAPSAC if sampler == INAPSAC and not ample else sampler


@kl.routine
def draw(
    spec: ModelSpec, sample: Sample, scratch: Scratch, round_: Round, rows: kl.Pointer
) -> kl.Lanes:
    """Fill `rows` with a sample in each lane. Returns how many of its rows will be screened.

    A round of NAPSAC shares its first point, so that one search for neighbours serves 32 samples.
    """
    places = kl.local(spec.sample_size, np.int32)
    way, key, members = round_.way, round_.key, round_.members
    pool, size, first = scratch.members, sample.length if way == UNIFORM else members, 0
    if way == RANKED:
        pool, top = scratch.pool, top_rank(round_.level, sample.length)
        size = select(ranks_of(spec, sample), sample.length, top, sample.length, pool)
        if size <= spec.sample_size:  # The top is tied.
            way, size = UNIFORM, sample.length
    elif way > UNIFORM and way < AMONG_MEMBERS:
        centre = _one_below(members if way == INAPSAC else sample.length, key, 30)
        centre = scratch.members[centre] if way == INAPSAC else centre
        wanted = max(sample.length >> (2 + _one_below(4, key, 31)), 3 * spec.sample_size)
        wanted = min(wanted, sample.length - 1)
        measure_from_row(sample, spec.width, centre, scratch.distances)
        cut = cut_holding(scratch.distances, sample.length, wanted, 2 * wanted, 0.1)
        pool, first = scratch.pool, 1
        size = select(scratch.distances, sample.length, cut, sample.length, pool)
        places[0] = centre
        if size < spec.sample_size - 1:  # The point is too far from the rest to measure.
            way, size, first = UNIFORM, sample.length, 0
    for k in range(first, spec.sample_size):  # Floyd's way to draw without repeats
        limit = size - spec.sample_size + k + 1
        places[k] = _below(limit, key, k)
        for earlier in range(first, k):
            places[k] = kl.where(places[k] == places[earlier], limit - 1, places[k])
    own = kl.lanes(0, np.float32)
    for k in range(spec.sample_size):
        if way != UNIFORM and k >= first:
            places[k] = kl.gather(pool, places[k])
        if way == BEYOND_MEMBERS and k < _FROM_OTHERS:
            places[k] = kl.gather(scratch.others, _below(round_.others, key, 16 + k))
        read_places(sample, spec.columns, places[k], rows + k * spec.columns)
        own += kl.cast(places[k] < round_.screened, np.float32)
    return own


@kl.subroutine
def best_of_round(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch, size: int, soft: float,
    key: int, limits: kl.Pointer, least: float, params: kl.Pointer,
) -> float:  # fmt: skip
    """Of minimal samples of the members, the model that suits them all best.

    It is written if it costs less than `least`. Returns the lower of the two.
    """
    rows = kl.local(spec.sample_cells, np.float64)
    solutions = kl.local(spec.solution_cells, np.float64)
    residual = kl.local(spec.residuals, np.float64)
    draw(spec, sample, scratch, Round(AMONG_MEMBERS, key, size, 0, 0, 0), rows)
    solve_sample(spec, state, rows, solutions)
    for solution in range(spec.solutions):
        own, costs = solutions + solution * spec.size, kl.lanes(0, np.float64)
        spec.tidy(own, limits)
        for member in range(size):
            for k in range(spec.width):
                rows[k] = sample.columns[k * sample.pitch + scratch.members[member]]
            spec.residual(own, rows, residual)
            costs += min(soft, squared_length(spec, residual))
        cost = -kl.lane_max(-costs)
        if cost < least:
            least, lane = cost, kl.lane_max(kl.where(costs == cost, kl.lane_index(), 0))
            for k in range(spec.size):
                value = kl.lane_max(kl.where(kl.lane_index() == lane, own[k], -FAR))
                with kl.as_leader():
                    params[k] = value
    return least
