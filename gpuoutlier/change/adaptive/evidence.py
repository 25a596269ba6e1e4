"""The pass over every pixel: each cell's evidence of change, by each model."""

import math

import numpy as np

from ...backend import Strided, language as kl
from ...backend.logarithms import log2
from ...regression.observations import Observations, Place
from ..fill import may_have_gaps
from ..lighting import position
from ..sample import CELL
from ..scene import PixelVariance
from . import grid as plane, model as at
from .grid import (
    COARSE,
    FAR_PLANES,
    Grid,
    Line,
    Rows,
    cells_at,
    coarse_line_at,
    line_at,
    read_cells,
    task_of,
)
from .model import (
    CELL_ROOM,
    Groups,
    cell_size,
    model_of,
)
from .moments import Reader, fetch_ahead, sum_columns, to_means
from .residuals import (
    details,
    energies,
    find_excuses,
    precision,
    ratio_moments,
    roughness,
)

_WORDS_ROOM = kl.Fixed(CELL * CELL_ROOM)
_COLUMNS, _COARSE_ROOM = kl.Fixed(CELL), kl.Fixed(COARSE)
_AHEAD = 256  # pixels
_MOST = 1e24  # of any energy, so that sums of them stay finite


@kl.element
def logged(energy: kl.Lanes) -> kl.Lanes:
    return log2(1 + min(energy, _MOST))


@kl.element
def _write(line: Line, which: int, column: int, values: kl.Lanes) -> None:
    kl.store(cells_at(line, which, column), 0, kl.LANES, values)


@kl.element
def _sum_cells(
    data: Observations, reader: Reader, start: Place, gaps: bool, cell: kl.Pointer
) -> None:
    """The 32 cells of the 128 columns from there on."""
    size, sums = cell_size(reader.groups), kl.local(_WORDS_ROOM, np.float32)
    for word in range(CELL):
        place = Place(start.item, start.row, start.column + word * kl.LANES)
        ahead = Place(start.item, start.row, place.column + _AHEAD)
        fetch_ahead(data.x, ahead)
        fetch_ahead(data.y, ahead)
        if place.column > -kl.LANES and place.column < data.width:
            sum_columns(data, reader, start.item, place, CELL, gaps, sums + word * size)
        else:
            for k in range(at.SHARE, size):
                sums[word * size + k] = 0.0
    for k in range(at.SHARE, size):
        first = kl.add_pairs(sums[k], sums[size + k])
        cell[k] = kl.add_pairs(first, kl.add_pairs(sums[2 * size + k], sums[3 * size + k]))


@kl.element
def _thinned(array: Strided, row: int, column: int) -> Strided:
    return Strided(
        array.first + (row * array.row_step + column * array.column_step), array.item_step,
        array.row_step, CELL * array.column_step, array.band_step, array.bands, array.missable,
        array.item_bytes,
    )  # fmt: skip


@kl.element
def _every_fourth(
    data: Observations, row: int, column: int, height: int, width: int
) -> Observations:
    """Of the columns, from that corner on."""
    x, y = _thinned(data.x, row, column), _thinned(data.y, row, column)
    weights = _thinned(data.weights, row, column)
    return Observations(x, y, weights, data.weighted, data.items, height, width, 0, 0)


@kl.element
def _add_columns(
    own: Observations, reader: Reader, place: Place, gaps: bool, cell: kl.Pointer
) -> None:
    sums = kl.local(CELL_ROOM, np.float32)
    sum_columns(own, reader, place.item, place, CELL, gaps, sums)
    for k in range(at.SHARE, cell_size(reader.groups)):
        cell[k] += sums[k]


@kl.element
def _sum_own_cells(
    data: Observations, reader: Reader, start: Place, gaps: bool, cell: kl.Pointer
) -> None:
    """The same, with each lane reading the columns of its own cell, so that none is handed on."""
    for k in range(at.SHARE, cell_size(reader.groups)):
        cell[k] = 0.0
    is_plain = not gaps and start.row >= 0 and start.row + CELL <= data.height
    if is_plain and start.column >= 0 and start.column + CELL * kl.LANES <= data.width:
        for k in range(_COLUMNS):  # With constant bounds, no test of them is left.
            whole = _every_fourth(data, start.row, start.column + k, CELL, kl.LANES)
            _add_columns(whole, reader, Place(start.item, 0, 0), False, cell)
        return
    for column in range(start.column, start.column + CELL):
        first = column & (CELL - 1)
        if first < data.width:
            own = _every_fourth(data, 0, first, data.height, (data.width - first + CELL - 1) >> 2)
            _add_columns(own, reader, Place(start.item, start.row, column >> 2), gaps, cell)


@kl.element
def _weigh_evidence(
    model: kl.Record, groups: Groups, cell: kl.Pointer, line: Line, column: int
) -> None:
    excuses, share, pixel_variance = (
        kl.local(CELL_ROOM, np.float32),
        cell[at.SHARE],
        cell[at.PIXEL_VARIANCE],
    )
    find_excuses(model, groups, cell, False, excuses)
    steady, scale = 1 / pixel_variance, precision(model, groups, cell)
    calm = share * steady
    both = energies(model, groups, cell, excuses)
    forward = min(both.first * scale * calm, _MOST)
    backward = min(both.second * scale * calm, _MOST)
    _write(line, plane.SHARE, column, share)
    _write(line, plane.CURVE, column, share * backward)
    _write(line, plane.BOTH, column, 0.5 * (logged(forward) + logged(backward)))
    _write(line, plane.BACKWARD, column, share * logged(backward))

    ratios = ratio_moments(model, groups, cell, excuses)
    per_unit = calm * (1 / kl.lanes(model.ratio_unit, np.float32))
    _write(line, plane.RATIO, column, share * ratios.first * math.sqrt(per_unit))
    _write(line, plane.RATIOS, column, share * logged(ratios.second * per_unit))
    per_unit = steady * (1 / kl.lanes(model.detail_unit, np.float32))
    _write(line, plane.DETAIL, column, share * logged(roughness(model, cell) * per_unit))

    u, v = cell[at.GREY_U] * model.even_u, cell[at.GREY_V] * model.even_v
    within = details(model, cell)
    _write(line, plane.U, column, share * u)
    _write(line, plane.V, column, share * v)
    _write(line, plane.UU, column, share * (within.first + u * u))
    _write(line, plane.VV, column, share * (within.second + v * v))
    _write(line, plane.UV, column, share * (cell[at.COV] * model.sign + u * v))

    per_pixel = 1 / kl.lanes(model.pixel_unit, np.float32)
    restless = 1 + (pixel_variance - 1) * min(per_pixel, 1)
    _write(line, plane.OWN, column, logged((forward + backward) * 0.5 * per_pixel))
    _write(line, plane.SCALE, column, scale * per_pixel / restless)


@kl.kernel(kl.Scope.WARP)
def measure_cells(
    index: int, rows: Rows, grid: Grid, data: Observations, reader: Reader, models: kl.Pointer,
    pixel_variance: PixelVariance, strided: kl.Fixed,
) -> None:  # fmt: skip
    task, cell = task_of(rows, index, grid.chunks), kl.local(CELL_ROOM, np.float32)
    model = model_of(models, task.item)
    line = line_at(grid, task.item, task.row)
    top, gaps = CELL * task.row - grid.top, may_have_gaps(data, reader.fills, task.item)
    for chunk in range(task.start, task.stop):
        column, left = chunk * kl.LANES, CELL * chunk * kl.LANES - grid.left
        if top <= -CELL or top >= data.height or left >= data.width:
            for which in range(plane.PLANES):
                _write(line, which, column, kl.lanes(0, np.float32))
            continue
        if strided != 0:
            _sum_own_cells(data, reader, Place(task.item, top, left), gaps, cell)
        else:
            _sum_cells(data, reader, Place(task.item, top, left), gaps, cell)
        to_means(reader.groups, cell)
        across = kl.cast(kl.lane_index() * CELL + (data.left + left + CELL // 2), np.float32)
        there = position(model.light, across, kl.lanes(data.top + top + CELL // 2, np.float32))
        cell[at.X], cell[at.Y], cell[at.PIXEL_VARIANCE] = there.first, there.second, 1.0
        if pixel_variance.width != 0:
            factors = pixel_variance.factors + ((data.top + top) >> 2) * pixel_variance.width
            cell[at.PIXEL_VARIANCE] = kl.load(
                factors, 1, (data.left + left) >> 2, pixel_variance.width
            )
        _weigh_evidence(model, reader.groups, cell, line, column)


@kl.kernel(kl.Scope.WARP)
def coarsen(index: int, rows: Rows, grid: Grid) -> None:
    """Sums squares of 8 x 8 cells, 32 at a time. The rows are coarse ones."""
    task, parts = task_of(rows, index, rows.parts), kl.local(_COARSE_ROOM, np.float32)
    first, last = task.start * COARSE, min(task.stop * COARSE, grid.chunks)
    for which in range(FAR_PLANES):
        for k in range(_COARSE_ROOM):
            parts[k] = 0.0
        for row in range(COARSE * task.row, COARSE * task.row + COARSE):
            line = line_at(grid, task.item, row)
            for k in range(_COARSE_ROOM):
                if first + k < last:
                    parts[k] += read_cells(line, which, (first + k) * kl.LANES)
        for k in range(COARSE - 1):  # Three levels of a tree, each halving the parts.
            at_level = k if k < 4 else k - 4 if k < 6 else 0
            parts[at_level] = kl.add_pairs(parts[2 * at_level], parts[2 * at_level + 1])
        _write(coarse_line_at(grid, task.item, task.row), which, task.start * kl.LANES, parts[0])
