"""Each cell's odds of change, from the evidence pooled around it."""

import math

import numpy as np

from ...backend import language as kl
from . import grid as plane, tuning
from .evidence import logged
from .grid import COARSE, Grid, Line, Rows, cells_at, coarse_line_at, line_at, read_cells, task_of
from .model import CELL_INPUTS, CELL_UNITS, model_of


@kl.element
def log_odds(network: kl.Pointer, units: int, count: int, inputs: kl.Pointer) -> kl.Lanes:
    odds = kl.lanes(network[units * (count + 2)], np.float32)
    for unit in range(units):
        weights = network + unit * (count + 2)
        hidden = kl.lanes(weights[count], np.float32)
        for k in range(count):
            hidden += inputs[k] * weights[k]
        odds += max(hidden, 0) * weights[count + 1]
    return odds


@kl.element
def _across(line: Line, which: int, column: int) -> kl.Lanes:
    sides = read_cells(line, which, column - 1) + read_cells(line, which, column + 1)
    return sides + 2 * read_cells(line, which, column)


@kl.element
def _near(above: Line, line: Line, below: Line, which: int, column: int) -> kl.Lanes:
    """Over 3 x 3 cells, with weights that sum to 16."""
    sides = _across(above, which, column) + _across(below, which, column)
    return sides + 2 * _across(line, which, column)


@kl.element
def between(table: kl.Pointer, slots: kl.Lanes, parts: kl.Lanes) -> kl.Lanes:
    first = kl.lookup(table, slots)
    return first + (kl.lookup(table + 1, slots) - first) * parts


@kl.element
def _far(above: Line, below: Line, part: kl.Lanes, which: int, column: int) -> kl.Lanes:
    """Bilinear between the centres of the coarse squares."""
    shifted, start = kl.lane_index() + COARSE // 2, column // COARSE - 1
    slots, parts = shifted >> 3, (kl.cast(shifted & 7, np.float32) + 0.5) * (1 / COARSE)
    first = between(cells_at(above, which, start), slots, parts)
    return first + (between(cells_at(below, which, start), slots, parts) - first) * part


@kl.kernel(kl.Scope.WARP)
def judge_cells(index: int, rows: Rows, grid: Grid, models: kl.Pointer) -> None:
    task, inputs = task_of(rows, index, grid.chunks), kl.local(CELL_INPUTS, np.float32)
    item, model, shifted = task.item, model_of(models, task.item), task.row - COARSE // 2
    a = line_at(grid, item, task.row - 1)
    b = line_at(grid, item, task.row)
    c = line_at(grid, item, task.row + 1)
    above = coarse_line_at(grid, item, shifted >> 3)
    below = coarse_line_at(grid, item, (shifted >> 3) + 1)
    part = (kl.lanes(shifted & 7, np.float32) + 0.5) * (1 / COARSE)
    quarter = kl.lanes(model.detail_unit, np.float32) * 0.25
    per_line = 1 / kl.lanes(model.line_unit, np.float32)
    for chunk in range(task.start, task.stop):
        x = chunk * kl.LANES
        near = 1 / max(_near(a, b, c, plane.SHARE, x), 16e-6)
        ratio, share = _near(a, b, c, plane.RATIO, x) * near, read_cells(b, plane.SHARE, x)
        inputs[0], inputs[1] = logged(ratio * ratio), logged(_near(a, b, c, plane.CURVE, x) * near)
        inputs[3] = _near(a, b, c, plane.BACKWARD, x) * near
        inputs[2] = kl.where(share > 0, read_cells(b, plane.BOTH, x), inputs[3])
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
        odds = log_odds(model.cell_network, CELL_UNITS, CELL_INPUTS, inputs)
        alone = (tuning.BACKED - inputs[8]) * (1 / (tuning.BACKED - tuning.LONE))
        odds -= min(max(alone, 0), 1) * model.caution
        kl.store(
            cells_at(b, plane.ODDS, x),
            0,
            kl.LANES,
            min(max(odds, -tuning.MOST_ODDS), tuning.MOST_ODDS),
        )
