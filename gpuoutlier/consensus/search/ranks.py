"""The caller's scores as ranks, and what progressive sampling can expect of the top ones."""

import math

import numpy as np

from ...backend import language as kl
from .. import tuning
from ..model import ModelSpec
from ..state import Sample, Scratch, chunks_of

_LEAST_PIVOTS, _ROWS_A_PIVOT = 128, 16
_LEAST_TOP = 32  # rows; a wrong model can hold all of fewer


@kl.element
def ranks_of(spec: ModelSpec, sample: Sample) -> kl.Pointer:
    return sample.columns + spec.columns * sample.pitch


@kl.routine
def rank_scores(scores: kl.Pointer, count: int, scratch: Scratch) -> None:
    """Replace each by about how many are as high, judged by the first few. Only order counts."""
    pivots = min(max(_LEAST_PIVOTS, count // _ROWS_A_PIVOT), count)
    for chunk in range(chunks_of(count)):
        own, above = kl.as_lanes(scores)[chunk], kl.lanes(0, np.float64)
        for pivot in range(pivots):
            above = kl.where(own <= scores[pivot], above + 1, above)
        kl.as_lanes(scratch.distances)[chunk] = kl.cast(above * (count / pivots), np.float32)
    kl.block_sync()
    for chunk in range(chunks_of(count)):
        ranks = kl.cast(kl.as_lanes(scratch.distances)[chunk], np.float64)
        present = kl.lane_index() < count - chunk * kl.LANES
        kl.as_lanes(scores)[chunk] = kl.where(present, ranks, math.nan)
    kl.block_sync()


@kl.element
def levels_of(count: int) -> int:
    """Level j draws from the top `_LEAST_TOP << j` ranks, up to half of the rows."""
    levels = 1
    while _LEAST_TOP << (levels + 1) <= count:
        levels += 1
    return levels


@kl.element
def top_rank(level: int, count: int) -> float:
    return min(float(_LEAST_TOP << level % levels_of(count)), count / 2)


@kl.routine
def clean_share(spec: ModelSpec, sample: Sample, distances: kl.Pointer, cut: float) -> float:
    """The share of ranked samples that would hold only inliers of a rival to this model."""
    ranks, levels, total = kl.as_lanes(ranks_of(spec, sample)), levels_of(sample.length), 0.0
    for level in range(levels):
        rows, inliers = kl.lanes(0, np.int32), kl.lanes(0, np.int32)
        for chunk in range(chunks_of(sample.length)):
            top = ranks[chunk] <= top_rank(level, sample.length)
            rows += kl.cast(top, np.int32)
            inliers += kl.cast(top & (kl.as_lanes(distances)[chunk] <= cut), np.int32)
        size, held = kl.lane_sum(rows), tuning.RANKED_SHARE * kl.lane_sum(inliers)
        clean = 1.0
        for k in range(spec.sample_size):
            clean *= max(held - k, 0.0) / max(size - k, 1)
        total += clean
    return total / levels
