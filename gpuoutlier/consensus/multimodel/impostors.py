"""Clutter in the plane that the mixture would take for a curve: its clumps, and its edge."""

import math

import numpy as np

from ...backend import language as kl
from ..distances import read_chunk
from ..model import ModelSpec
from ..state import FAR, Sample, Scratch, chunks_of
from .graph import NEIGHBOURS, Graph
from .pieces import list_members
from .tuning import Flanks

_BAND = 2.0  # the half width of a curve, in scales of its noise
_FLANK = 2.0  # the width of each side, in whole bands
_ROOM = 3.2  # times the model's greatest noise: four fifths of a circle's radius
_MEMBERS = 256  # that trace out where the structure runs


@kl.routine
def is_clump(sample: Sample, graph: Graph, shares: kl.Pointer, variance: float) -> bool:
    """Whether most neighbours within a structure are hardly farther apart than it is thick."""
    pitch, votes = sample.pitch, kl.lanes(0, np.float32)
    least = graph.scale.slender * graph.scale.slender * variance
    kl.block_sync()
    for chunk in range(chunks_of(sample.length)):
        for rank in range(NEIGHBOURS):
            others = kl.as_lanes(graph.neighbours + rank * pitch)[chunk]
            squared = kl.lanes(0, np.float64)
            for k in range(2):
                column = sample.columns + k * pitch
                step = kl.gather(column, others) - kl.as_lanes(column)[chunk]
                squared += step * step
            weight = kl.as_lanes(shares)[chunk] * kl.gather(shares, others)
            votes += kl.where(squared < least, weight, -weight)
    return kl.lane_sum(votes) > 0


@kl.element
def _to_nearest_member(sample: Sample, scratch: Scratch, size: int, row: kl.Pointer) -> kl.Lanes:
    nearest = kl.lanes(FAR, np.float64)
    for k in range(size):
        across = row[0] - sample.columns[scratch.pool[k]]
        down = row[1] - sample.columns[sample.pitch + scratch.pool[k]]
        nearest = min(nearest, across * across + down * down)
    return nearest


@kl.element
def _offset(spec: ModelSpec, params: kl.Pointer, across: kl.Lanes, down: kl.Lanes) -> kl.Lanes:
    row, residual = kl.local(spec.width, np.float64), kl.local(spec.residuals, np.float64)
    row[0], row[1] = across, down
    spec.residual(params, row, residual)
    return residual[0]


@kl.element
def _unbent(
    spec: ModelSpec, params: kl.Pointer, row: kl.Pointer, offset: kl.Lanes, step: float
) -> kl.Lanes:
    """A row's weight, since there is less room inside a bend than outside.

    It is the length of the curve over that of its parallel through the row, whose curvature is the
    Laplacian of the offset.
    """
    x, y = row[0], row[1]
    around = _offset(spec, params, x - step, y) + _offset(spec, params, x + step, y)
    around += _offset(spec, params, x, y - step) + _offset(spec, params, x, y + step)
    return min(max(1 - offset * (around - 4 * offset) * (1 / (step * step)), 0.2), 5.0)


@kl.routine
def stands_out(
    spec: ModelSpec, sample: Sample, scratch: Scratch, graph: Graph, record: kl.Record,
    shares: kl.Pointer, taken: kl.Pointer, before: kl.Pointer, flanks: Flanks,
) -> bool:  # fmt: skip
    """Whether a curve is denser than what lies on each side of it.

    A neighbourhood at the clutter's edge is half empty, so the rows there gain as a structure's do.
    Rows of other structures do not count: those are `taken`, less its own shares `before`.
    """
    row = kl.local(spec.width, np.float64)
    size = list_members(shares, sample.length, _MEMBERS, scratch)
    inner = _BAND * math.sqrt(record.variance)
    # A flank must not reach the middle of a round shape, where there is no room.
    outer = min(inner * (1 + 2 * _FLANK), _ROOM * spec.thickest(record.params))
    flank = max((outer - inner) / (2 * inner), 1e-3)
    band, left, right = kl.lanes(0, np.float32), kl.lanes(0, np.float32), kl.lanes(0, np.float32)
    for chunk in range(chunks_of(sample.length)):
        read_chunk(sample, spec.width, chunk, row)
        offset = _offset(spec, record.params, row[0], row[1])
        slack = kl.cast(kl.as_lanes(graph.spacings)[chunk], np.float64)
        nearest = _to_nearest_member(sample, scratch, size, row)
        beside = (abs(offset) < outer) & (nearest <= offset * offset + slack * slack)
        beside &= kl.lane_index() < sample.length - chunk * kl.LANES
        free = max(1 - kl.as_lanes(taken)[chunk] + kl.as_lanes(before)[chunk], 0)
        free *= kl.cast(_unbent(spec, record.params, row, offset, inner / 2), np.float32)
        band += kl.where(beside & (abs(offset) <= inner), free, 0)
        left += kl.where(beside & (offset < -inner), free, 0)
        right += kl.where(beside & (offset > inner), free, 0)
    within, outside = kl.lane_sum(band) + 1e-9, max(kl.lane_sum(left), kl.lane_sum(right)) + 1e-9
    # The log-likelihood ratio, against a band that is only `contrast` times as dense.
    expected = (within + outside) * flanks.contrast / (flanks.contrast + flank)
    evidence = within * math.log(within / expected)
    evidence += outside * math.log(outside / (within + outside - expected))
    return within > expected and evidence >= flanks.evidence
