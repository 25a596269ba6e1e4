"""Labels every row of data that are larger than their sample, a structure at a time.

A row joins the structure under which it is likeliest, among those whose threshold it is within and
whose sampled rows it is near. A coarse grid remembers where those lie.
"""

import math
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device
from ...backend.language import (
    LANES,
    Crew,
    Pointer,
    ballot,
    cast,
    element,
    gather,
    kernel,
    lanes,
    load,
    local,
    store,
    where,
)
from .. import state as at
from ..evidence import logarithm
from ..model import Form, squared_length
from ..rows import Rows, read_rows
from ..state import chunks_of

_CELLS = 64  # along each axis
_SEGMENT = 8192
_REACH = 1.0  # times the radius of a sampled row's neighbourhood


def claim(
    device: Device, form: Form, rows: Rows, state: Array, points: Array, radii: Array, label: int,
    labels: Array, costs: Array,
) -> None:  # fmt: skip
    """`points` are the structure's sampled rows, in the frame. `costs` is of each row's label."""
    xp, reach = device.xp, (_REACH * radii).astype(np.float64)
    points = xp.ascontiguousarray(points[:, : form.dimension])
    low, high = (points - reach[:, None]).min(axis=0), (points + reach[:, None]).max(axis=0)
    box = xp.concatenate([low, _CELLS / (high - low)])
    grid = xp.zeros(_CELLS**form.dimension, np.uint8)
    device.run(mark_cells, len(points), points, reach, int(form.dimension), box, grid, cost=200)
    device.run(
        claim_rows, -(-len(labels) // _SEGMENT), form, rows, state, box, grid, label, len(labels),
        labels, costs, cost=2.0 * _SEGMENT,
    )  # fmt: skip


class Span(NamedTuple):
    start: int
    stop: int


@element
def _span(point: Pointer, reach: float, box: Pointer, axis: int, dimension: int) -> Span:
    if axis >= dimension:
        return Span(0, 1)
    middle, scale = point[axis] - box[axis], box[dimension + axis]
    return Span(
        max(int((middle - reach) * scale), 0), min(int((middle + reach) * scale) + 1, _CELLS)
    )


@kernel(Crew.THREAD)
def mark_cells(
    index: int, points: Pointer, reach: Pointer, dimension: int, box: Pointer, grid: Pointer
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


@kernel(Crew.WARP)
def claim_rows(
    segment: int, form: Form, rows: Rows, state: Pointer, box: Pointer, grid: Pointer, label: int,
    length: int, labels: Pointer, costs: Pointer,
) -> None:  # fmt: skip
    row = local(form.width, np.float64)
    residual = local(form.residuals, np.float64)
    cut, sigma = state[at.THRESHOLD] / state[at.SCALE], state[at.SIGMA] / state[at.SCALE] + 1e-15
    stop, spread = min(segment * _SEGMENT + _SEGMENT, length), form.residuals * math.log(sigma)
    for chunk in range(chunks_of(stop - segment * _SEGMENT)):
        place = segment * _SEGMENT + chunk * LANES
        near = read_rows(form, rows, state, place, stop, row)
        form.residual(state + (at.BEST + at.PARAMS), row, residual)
        squared = squared_length(form, residual)
        near &= squared <= cut * cut
        if ballot(near) == 0:
            continue
        cells = lanes(0, np.int32)
        for k in range(form.dimension):
            axis = form.dimension - 1 - k
            position = (row[axis] - box[axis]) * box[form.dimension + axis]
            near &= (position >= 0) & (position < _CELLS)
            cells = cells * _CELLS + cast(where(near, position, 0), np.int32)
        ratio = cast(where(near, squared, 0) * (0.25 / (sigma * sigma)), np.float32)
        cost, before = (
            spread + (2 + form.residuals / 2) * logarithm(1 + ratio),
            load(costs, 1, place, stop),
        )
        near &= (gather(grid, cells) != 0) & (cost < before)
        store(costs, place, stop, where(near, cost, before))
        store(labels, place, stop, where(near, label, load(labels, 1, place, stop)))
