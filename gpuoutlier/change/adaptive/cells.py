"""Each cell's odds of change, from the evidence pooled around it."""

import math

import numpy as np

from ...backend.language import (
    LANES,
    Crew,
    Lanes,
    Pointer,
    cast,
    element,
    kernel,
    lane_index,
    lanes,
    local,
    lookup,
    store,
    where,
)
from . import grid as plane
from . import model as at
from . import tuning
from .evidence import logged
from .grid import COARSE, Grid, Line, Rows, cells_at, coarse_line_at, line_at, read_cells, task_of
from .model import CELL_INPUTS, CELL_UNITS


@element
def log_odds(network: Pointer, units: int, count: int, inputs: Pointer) -> Lanes:
    odds = lanes(network[units * (count + 2)], np.float32)
    for unit in range(units):
        weights = network + unit * (count + 2)
        hidden = lanes(weights[count], np.float32)
        for k in range(count):
            hidden += inputs[k] * weights[k]
        odds += max(hidden, 0) * weights[count + 1]
    return odds


@element
def _across(line: Line, which: int, column: int) -> Lanes:
    sides = read_cells(line, which, column - 1) + read_cells(line, which, column + 1)
    return sides + 2 * read_cells(line, which, column)


@element
def _near(above: Line, line: Line, below: Line, which: int, column: int) -> Lanes:
    """Over 3 x 3 cells, with weights that sum to 16."""
    sides = _across(above, which, column) + _across(below, which, column)
    return sides + 2 * _across(line, which, column)


@element
def between(table: Pointer, slots: Lanes, parts: Lanes) -> Lanes:
    first = lookup(table, slots)
    return first + (lookup(table + 1, slots) - first) * parts


@element
def _far(above: Line, below: Line, part: Lanes, which: int, column: int) -> Lanes:
    """Bilinear between the centres of the coarse squares."""
    shifted, start = lane_index() + COARSE // 2, column // COARSE - 1
    slots, parts = shifted >> 3, (cast(shifted & 7, np.float32) + 0.5) * (1 / COARSE)
    first = between(cells_at(above, which, start), slots, parts)
    return first + (between(cells_at(below, which, start), slots, parts) - first) * part


@kernel(Crew.WARP)
def judge_cells(index: int, rows: Rows, grid: Grid, models: Pointer) -> None:
    task, inputs = task_of(rows, index, grid.chunks), local(CELL_INPUTS, np.float32)
    item, model, shifted = task.item, models + task.item * at.SIZE, task.row - COARSE // 2
    a = line_at(grid, item, task.row - 1)
    b = line_at(grid, item, task.row)
    c = line_at(grid, item, task.row + 1)
    above = coarse_line_at(grid, item, shifted >> 3)
    below = coarse_line_at(grid, item, (shifted >> 3) + 1)
    part = (lanes(shifted & 7, np.float32) + 0.5) * (1 / COARSE)
    quarter = lanes(model[at.DETAIL_UNIT], np.float32) * 0.25
    per_line = 1 / lanes(model[at.LINE_UNIT], np.float32)
    for chunk in range(task.start, task.stop):
        x = chunk * LANES
        near = 1 / max(_near(a, b, c, plane.SHARE, x), 16e-6)
        ratio, share = _near(a, b, c, plane.RATIO, x) * near, read_cells(b, plane.SHARE, x)
        inputs[0], inputs[1] = logged(ratio * ratio), logged(_near(a, b, c, plane.CURVE, x) * near)
        inputs[3] = _near(a, b, c, plane.BACKWARD, x) * near
        inputs[2] = where(share > 0, read_cells(b, plane.BOTH, x), inputs[3])
        inputs[4] = _near(a, b, c, plane.DETAIL, x) * near

        u, v = _near(a, b, c, plane.U, x) * near, _near(a, b, c, plane.V, x) * near
        var_u = max(_near(a, b, c, plane.UU, x) * near - u * u, 0)
        var_v = max(_near(a, b, c, plane.VV, x) * near - v * v, 0)
        covariance = _near(a, b, c, plane.UV, x) * near - u * v
        inputs[5] = min(max(covariance / math.sqrt((var_u + quarter) * (var_v + quarter)), -1), 1)
        inputs[6] = logged(min(var_u, var_v) * per_line)

        far = 1 / max(_far(above, below, part, plane.SHARE, x), 1e-6)
        inputs[7] = _far(above, below, part, plane.RATIOS, x) * far
        inputs[8] = _far(above, below, part, plane.BACKWARD, x) * far
        odds = log_odds(model + at.CELL_NETWORK, CELL_UNITS, CELL_INPUTS, inputs)
        alone = (tuning.BACKED - inputs[8]) * (1 / (tuning.BACKED - tuning.LONE))
        odds -= min(max(alone, 0), 1) * model[at.CAUTION]
        store(
            cells_at(b, plane.ODDS, x),
            0,
            LANES,
            min(max(odds, -tuning.MOST_ODDS), tuning.MOST_ODDS),
        )
