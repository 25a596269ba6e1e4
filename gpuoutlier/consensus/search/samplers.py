"""Draws 32 minimal samples a round, and queues the hypotheses that they give."""

import numpy as np

from ...backend import language as kl
from ...backend.hashing import random_bits
from ..distances import cut_holding, measure_from_row, read_places, select
from ..model import ModelSpec
from ..state import Sample, Scratch

SAMPLERS = ("auto", "uniform", "napsac", "inapsac")
AUTO, UNIFORM, NAPSAC, INAPSAC = range(4)
AMONG_MEMBERS = 4
UNIFORM_SHARE = 3 / 4  # of the rounds of "auto"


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
    if sampler == AUTO:
        return NAPSAC if turn % 4 == 1 else UNIFORM
    return NAPSAC if sampler == INAPSAC and not ample else sampler


@kl.routine
def draw(
    spec: ModelSpec, sample: Sample, scratch: Scratch, way: int, members: int, key: int,
    screened: int, rows: kl.Pointer,
) -> kl.Lanes:  # fmt: skip
    """Fill `rows` with a sample in each lane. Returns how many are among the first `screened`.

    The scratch holds `members` inliers of the best model, or of the winner that the search is in.
    A round of NAPSAC shares its first point, so that one search for neighbours serves 32 samples.
    """
    places = kl.local(spec.sample_size, np.int32)
    pool, size, first = scratch.members, members if way == AMONG_MEMBERS else sample.length, 0
    if way != UNIFORM and way != AMONG_MEMBERS:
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
        read_places(sample, spec.columns, places[k], rows + k * spec.columns)
        own += kl.cast(places[k] < screened, np.float32)
    return own
