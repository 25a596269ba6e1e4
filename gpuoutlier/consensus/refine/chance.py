"""Whether chance could have given a model its inliers, in the data's own layout.

Keypoints clump, and one corner is often detected several times. So the model is also tried on
the same points paired at random, and inliers that nearly share an end count once.
"""

import math

import numpy as np

from ...backend import language as kl
from .. import tuning
from ..distances import measure, read_chunk, read_pool, select
from ..model import ModelSpec, squared_length
from ..search.evidence import excess, power
from ..state import Sample, Scratch, chunks_of

_PAIRS = 4096
_MOST_COMPARED = 64
_HALF_RING = (
    8 / math.pi
)  # the lean of evenly dense rows on one side of a line, for each in its tube


@kl.routine
def paired_at_random(
    spec: ModelSpec, sample: Sample, params: kl.Pointer, width: float, inliers: int
) -> float:
    """The share of such pairs that lie within a width; at least that of evenly spread ones.

    The more inliers there are, the fewer pairs can tell whether they are beyond it.
    """
    row = kl.local(spec.width, np.float64)
    residual = kl.local(spec.residuals, np.float64)
    count, hits = sample.length, kl.lanes(0, np.int32)
    shifts = min(_PAIRS // max(count, inliers * inliers) + 1, count - 1)
    for shift in range(1, shifts + 1):
        for chunk in range(chunks_of(count)):
            for k in range(spec.dimension):
                row[k] = kl.as_lanes(sample.columns + k * sample.pitch)[chunk]
            places = kl.lane_index() + (chunk * kl.LANES + shift)
            places = min(kl.where(places >= count, places - count, places), count - 1)
            for k in range(spec.dimension, spec.width):
                row[k] = kl.gather(sample.columns + k * sample.pitch, places)
            spec.residual(params, row, residual)
            hits += kl.cast(squared_length(spec, residual) <= width * width, np.int32)
    return max(kl.lane_sum(hits) / (shifts * count), power(width, spec.residuals))


@kl.routine
def in_source(spec: ModelSpec, sample: Sample, pool: kl.Pointer, size: int) -> float:
    """The squared step in the source for a residual of 1. The sides may have different units."""
    row = kl.local(spec.width, np.float64)
    present, source, target = read_pool(sample, spec.width, pool, size, 0, row), 1e-300, 1e-300
    for k in range(spec.width):
        step = row[k] - sample.columns[k * sample.pitch + pool[0]]
        if k < spec.dimension:
            source += kl.lane_sum(kl.where(present, step * step, 0))
        else:
            target += kl.lane_sum(kl.where(present, step * step, 0))
    return source / target if spec.spanned_from > 0 else 2 * source / (source + target)


@kl.subroutine
def independent_share(
    spec: ModelSpec, sample: Sample, pool: kl.Pointer, size: int, width: float
) -> float:
    """Of the pool's rows, if those that nearly share an end count once."""
    if size == 0:
        return 0.0
    row = kl.local(spec.width, np.float64)
    size, total = min(size, _MOST_COMPARED), 0.0
    same, units = tuning.SAME_POINT * width, in_source(spec, sample, pool, size)
    of_source = same * same * units
    of_target = same * same * (1.0 if spec.spanned_from > 0 else 2 - units)
    for chunk in range(chunks_of(size)):
        present = read_pool(sample, spec.width, pool, size, chunk, row)
        twins = kl.lanes(0, np.float64)
        for other in range(size):
            source, target = kl.lanes(0, np.float64), kl.lanes(0, np.float64)
            for k in range(spec.width):
                step = row[k] - sample.columns[k * sample.pitch + pool[other]]
                if k < spec.dimension:
                    source += step * step
                else:
                    target += step * step
            twins = kl.where((source <= of_source) | (target <= of_target), twins + 1, twins)
        total += kl.lane_sum(kl.where(present, 1 / twins, 0))
    return total / size


@kl.routine
def matches_beat_chance(
    spec: ModelSpec, sample: Sample, state: kl.Record, scratch: Scratch
) -> bool:
    """At the best model's width, or at one of the next few."""
    best, others, beaten = state.best, sample.length - spec.absorbed, False
    measure(spec, sample, best.params, state.gate, scratch.distances)
    width = best.width
    for _ in range(3):
        size = select(scratch.distances, sample.length, width * width, sample.length, scratch.pool)
        found = size * independent_share(spec, sample, scratch.pool, size, width) - spec.absorbed
        chance = others * paired_at_random(spec, sample, best.params, width, size)
        beaten = excess(found, chance, others) >= state.least_score
        if beaten:
            break
        width *= 2
    return beaten


@kl.routine
def is_edge(spec: ModelSpec, sample: Sample, best: kl.Record) -> bool:
    """Whether a shape's band stands out only because the cloud ends on one side of it."""
    row = kl.local(spec.width, np.float64)
    residual = kl.local(spec.residuals, np.float64)
    within, lean = kl.lanes(0, np.float64), kl.local(spec.residuals, np.float64)
    for k in range(spec.residuals):
        lean[k] = 0.0
    for chunk in range(chunks_of(sample.length)):
        read_chunk(sample, spec.width, chunk, row)
        spec.residual(best.params, row, residual)
        distance = math.sqrt(squared_length(spec, residual))
        within += kl.cast(distance <= best.width, np.float64)
        is_beside = (distance > best.width) & (distance <= 3 * best.width)
        for k in range(spec.residuals):
            lean[k] += kl.where(is_beside, residual[k] / max(distance, best.width), 0)
    beside = 0.0
    for k in range(spec.residuals):
        total = kl.lane_sum(lean[k])
        beside += total * total
    room = 1.0 if spec.residuals == 1 else _HALF_RING
    return kl.lane_sum(within) * room < tuning.EDGE_CONTRAST * math.sqrt(beside)
