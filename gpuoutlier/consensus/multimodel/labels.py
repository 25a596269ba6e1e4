"""Labels every row of data that are larger than their sample, a structure at a time.

A row joins the structure under which it is likeliest, among those whose threshold it is within and
whose sampled rows it is near. A coarse grid remembers where those lie.
"""

import math
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, as_rows, language as kl
from ..model import ModelSpec, squared_length
from ..rows import Rows, read_rows
from ..search.evidence import logarithm
from ..state import chunks_of

UNEXPLAINED, _FRINGE = -1, -2  # The tails of a surface would pass for another beside it.
_FRINGE_WIDTH = 2.0  # thresholds
_CELLS = 64  # along each axis
_SEGMENT = 8192
_REACH = 1.0  # times the radius of a sampled row's neighbourhood


def claim(
    device: Device, spec: ModelSpec, rows: Rows, state: np.void, points: Array, radii: Array,
    label: int, marks_fringe: bool, labels: Array, costs: Array,
) -> None:  # fmt: skip
    """`points` are the structure's sampled rows, in the frame. `costs` is of each row's label."""
    xp, reach = device.xp, (_REACH * radii).astype(np.float64)
    points = xp.ascontiguousarray(points[:, : spec.dimension])
    low, high = (points - reach[:, None]).min(axis=0), (points + reach[:, None]).max(axis=0)
    box = xp.concatenate([low, _CELLS / (high - low)])
    grid = xp.zeros(_CELLS**spec.dimension, np.uint8)
    device.run(mark_cells, len(points), points, reach, int(spec.dimension), box, grid, cost=200)
    device.run(
        claim_rows, -(-len(labels) // _SEGMENT), spec, rows, device.put(as_rows(np.array([state]))),
        box, grid, label, _FRINGE_WIDTH * marks_fringe, len(labels), labels, costs,
        cost=2.0 * _SEGMENT,
    )  # fmt: skip


class Span(NamedTuple):
    start: int
    stop: int


@kl.element
def _span(point: kl.Pointer, reach: float, box: kl.Pointer, axis: int, dimension: int) -> Span:
    if axis >= dimension:
        return Span(0, 1)
    middle, scale = point[axis] - box[axis], box[dimension + axis]
    return Span(
        max(int((middle - reach) * scale), 0), min(int((middle + reach) * scale) + 1, _CELLS)
    )


@kl.kernel(kl.Scope.THREAD)
def mark_cells(
    index: int,
    points: kl.Pointer,
    reach: kl.Pointer,
    dimension: int,
    box: kl.Pointer,
    grid: kl.Pointer,
) -> None:
    """Threads may write the same value to one cell."""
    point = points + index * dimension
    across, down, deep = (
        _span(point, reach[index], box, 0, dimension),
        _span(point, reach[index], box, 1, dimension),
        _span(point, reach[index], box, 2, dimension),
    )
    for z in range(deep.start, deep.stop):
        for y in range(down.start, down.stop):
            for x in range(across.start, across.stop):
                grid[(z * _CELLS + y) * _CELLS + x] = 1


@kl.kernel(kl.Scope.WARP)
def claim_rows(
    segment: int, spec: ModelSpec, rows: Rows, states: kl.Pointer, box: kl.Pointer,
    grid: kl.Pointer, label: int, fringe: float, length: int, labels: kl.Pointer,
    costs: kl.Pointer,
) -> None:  # fmt: skip
    row = kl.local(spec.width, np.float64)
    residual = kl.local(spec.residuals, np.float64)
    state = kl.as_records(states, spec.layouts.state)
    cut, sigma = state.threshold / state.scale, state.sigma / state.scale + 1e-15
    stop, spread = (
        min(segment * _SEGMENT + _SEGMENT, length),
        spec.residuals * math.log(sigma * state.scale),
    )
    for chunk in range(chunks_of(stop - segment * _SEGMENT)):
        place = segment * _SEGMENT + chunk * kl.LANES
        near = read_rows(spec, rows, state, place, stop, row)
        spec.residual(state.best.params, row, residual)
        squared = squared_length(spec, residual)
        beside = near & (squared < fringe * fringe * cut * cut)
        near &= squared <= cut * cut
        if kl.ballot(near | beside) == 0:
            continue
        cells = kl.lanes(0, np.int32)
        for k in range(spec.dimension):
            axis = spec.dimension - 1 - k
            position = (row[axis] - box[axis]) * box[spec.dimension + axis]
            near &= (position >= 0) & (position < _CELLS)
            cells = cells * _CELLS + kl.cast(kl.where(near, position, 0), np.int32)
        ratio = kl.cast(kl.where(near, squared, 0) * (0.25 / (sigma * sigma)), np.float32)
        cost = spread + (2 + spec.residuals / 2) * logarithm(1 + ratio)
        least = kl.as_lanes(costs + place)
        near &= (kl.gather(grid, cells) != 0) & (cost < least[0])
        least[0] = kl.where(near, cost, least[0])
        own = kl.where(near, kl.lanes(label, np.int32), _FRINGE)
        kl.scatter(labels + place, kl.lane_index(), own, near | beside & (least[0] > 1e29))
