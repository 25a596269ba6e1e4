"""Refines a transform by Newton's method on small tiles, each with an exposure of its own.

A tile counts by how well it matches, so one that holds a changed object hardly counts at all. Each
step takes the simplest kind of transform that fits the tiles about as well as any.
"""

import math
from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl, to_host
from ...regression.solve import combine, whiten
from . import tuning
from .transforms import PARAMETERS, SIMPLEST, Point, derivatives, to_matrix, to_parameters
from .windows import Shape, slope_at, warp

_TILE_ROWS = 16
_FEWEST = 32  # pixels of a tile
_MOST_STEPS = 6
_LONGEST_STEP = 1.5  # cells
_SETTLED, _NEAR = 0.02, 0.05  # cells: a step that ends the last level, and any other
_DAMPING, _SLIGHT = 0.01, 0.03
_FLOOR = 0.03  # of a tile's contrast and of the usual one, added to its misfit

# Sums over a tile. u is the reference, v the image, and y and x are the slopes of u.
_N, _U, _V, _Y, _X, _UU, _UV, _VV, _YU, _XU, _YV, _XV, _YY, _XX, _YX = range(15)
_ENERGY = 15  # for x and then for y: the squared slope, and that times the column and the row
_SUMS = kl.Fixed(21)
# What a tile reports.
_PULL, _CURVATURE, _STEEPNESS, _MISFIT, _CONTRAST = 0, 2, 5, 6, 7
_CENTRES, _REPORT = 8, kl.Fixed(12)  # the (x, y) in pixels of its detail along x, and along y
_TERMS = kl.Fixed(PARAMETERS + 1)
_PRODUCTS, _ROWS = kl.Fixed(_TERMS * (_TERMS + 1) // 2), kl.Fixed(2 * _TERMS)
_STEP = kl.layout(
    is_done=float,
    weight=float,  # of all the tiles, for a shift
    parameters=(float, _TERMS + 0),
    gram=(float, _TERMS * _TERMS),  # of the derivatives, and of where the tiles ask to be
    basis=(float, PARAMETERS * PARAMETERS),
)


class Level(NamedTuple):
    """The reference's blurred windows at one scale."""

    cell: int
    corners: Array
    windows: Array


def refine(
    device: Device, level: Level, windows: Array, corners: Array, transforms: Array, centre: Point
) -> None:
    """Improve `transforms` in place, by the image's blurred windows that begin at `corners`."""
    items, shape = len(windows), Shape(*windows.shape[1:])
    tiles = shape.windows * (1 + (shape.rows // _TILE_ROWS) * (shape.columns // kl.LANES))
    reports, shared = device.xp.empty((items, tiles, _REPORT)), int(len(level.windows) == 1)
    steps = device.records(items, _STEP)
    steps[:] = 0
    for number in range(_MOST_STEPS):
        moved = warp(
            device, windows, transforms[:, None], level.cell, math.nan, (level.corners, corners)
        )
        device.run(
            match_tiles, items * shape.windows, level.windows, shared, moved, shape,
            level.corners, level.cell, reports, cost=8000,
        )  # fmt: skip
        device.run(
            sum_tiles,
            items,
            reports,
            tiles,
            level.cell,
            transforms,
            centre,
            steps,
            cost=100 * tiles,
        )
        is_last = int(number == _MOST_STEPS - 1)
        device.run(take_steps, items, steps, level.cell, is_last, centre, transforms, cost=2000)
        if to_host(kl.field_of(steps, _STEP, "is_done")).all():
            return


@kl.element
def _covariance(sums: kl.Pointer, product: int, first: int, second: int) -> float:
    means = kl.lane_sum(sums[first]) * kl.lane_sum(sums[second]) / max(kl.lane_sum(sums[_N]), 1.0)
    return kl.lane_sum(sums[product]) - means


@kl.element
def _sum_tile(
    reference: kl.Pointer, image: kl.Pointer, shape: Shape, top: int, column: int, sums: kl.Pointer
) -> None:
    for k in range(_SUMS):
        sums[k] = 0.0
    for row in range(top, top + _TILE_ROWS):
        u = kl.load(reference + row * shape.columns, 1, column, shape.columns)
        v = kl.load(image + row * shape.columns, 1, column, shape.columns)
        own, other = slope_at(reference, shape, row, column), slope_at(image, shape, row, column)
        known = abs(u + v + own.down + own.across + other.down + other.across) >= 0
        u, v = kl.where(known, u, 0), kl.where(known, v, 0)
        y, x = kl.where(known, own.down, 0), kl.where(known, own.across, 0)
        down, across = kl.where(known, other.down, 0), kl.where(known, other.across, 0)
        sums[_N] += kl.where(known, kl.lanes(1, np.float64), 0)
        sums[_U], sums[_V], sums[_Y], sums[_X] = (
            sums[_U] + u,
            sums[_V] + v,
            sums[_Y] + y,
            sums[_X] + x,
        )
        sums[_UU], sums[_UV], sums[_VV] = sums[_UU] + u * u, sums[_UV] + u * v, sums[_VV] + v * v
        sums[_YU], sums[_XU] = sums[_YU] + y * u, sums[_XU] + x * u
        sums[_YV], sums[_XV] = sums[_YV] + y * v, sums[_XV] + x * v
        # Slopes of the two images together: those of one alone would count its noise as detail.
        sums[_YY], sums[_XX] = sums[_YY] + y * down, sums[_XX] + x * across
        sums[_YX] += (y * across + x * down) * 0.5
        columns = kl.cast(kl.lane_index() + column, np.float64)
        for axis in range(2):
            energy, own_sums = x * x if axis == 0 else y * y, sums + (_ENERGY + 3 * axis)
            own_sums[0], own_sums[1] = own_sums[0] + energy, own_sums[1] + energy * columns
            own_sums[2] += energy * row


@kl.kernel(kl.Scope.WARP)
def match_tiles(
    window: int,
    references: kl.Pointer,
    shared: int,
    images: kl.Pointer,
    shape: Shape,
    corners: kl.Pointer,
    cell: int,
    reports: kl.Pointer,
) -> None:
    """The whole window is a last tile, for a lone edge that runs between the others."""
    chunks, size = shape.columns // kl.LANES, shape.rows * shape.columns
    tiles = chunks * (shape.rows // _TILE_ROWS)
    own = window % shape.windows if shared != 0 else window
    reference, corner = references + own * size, corners + 2 * own
    sums, totals = kl.local(_SUMS, np.float64), kl.local(_SUMS, np.float64)
    for k in range(_SUMS):
        totals[k] = 0.0
    for tile in range(tiles):
        top, column = tile // chunks * _TILE_ROWS, tile % chunks * kl.LANES
        _sum_tile(reference, images + window * size, shape, top, column, sums)
        _report(sums, corner, cell, reports + (window * (tiles + 1) + tile) * _REPORT)
        for k in range(_SUMS):
            totals[k] += sums[k]
    _report(totals, corner, cell, reports + (window * (tiles + 1) + tiles) * _REPORT)


@kl.element
def _report(sums: kl.Pointer, corner: kl.Pointer, cell: int, report: kl.Pointer) -> None:
    count, uu = kl.lane_sum(sums[_N]), _covariance(sums, _UU, _U, _U)
    uv, vv = _covariance(sums, _UV, _U, _V), _covariance(sums, _VV, _V, _V)
    varies = uu > 1e-13 * kl.lane_sum(sums[_UU]) and vv > 1e-13 * kl.lane_sum(sums[_VV])
    telling = varies and count >= _FEWEST
    gain = uv / uu if telling else 0.0
    yu, xu = _covariance(sums, _YU, _Y, _U), _covariance(sums, _XU, _X, _U)
    down = gain * yu - _covariance(sums, _YV, _Y, _V)
    across = gain * xu - _covariance(sums, _XV, _X, _V)
    # As far as a slope resembles the tile itself, or a constant, exposure has explained it.
    y, x = kl.lane_sum(sums[_Y]), kl.lane_sum(sums[_X])
    per_count, per_square = 1 / max(count, 1.0), 1 / uu if telling else 0.0
    like_y, like_x = (
        y * y * per_count + yu * yu * per_square,
        x * x * per_count + xu * xu * per_square,
    )
    yy, xx = kl.lane_sum(sums[_YY]) - gain * like_y, kl.lane_sum(sums[_XX]) - gain * like_x
    yx = kl.lane_sum(sums[_YX]) - gain * (y * x * per_count + yu * xu * per_square)
    energy = 0.0
    for axis in range(2):
        own = sums + (_ENERGY + 3 * axis)
        part = kl.lane_sum(own[0]) + 1e-300
        column, row = kl.lane_sum(own[1]) / part, kl.lane_sum(own[2]) / part
        energy += part
        if kl.leader():
            report[_CENTRES + 2 * axis] = corner[1] + (column + 0.5) * cell - 0.5
            report[_CENTRES + 2 * axis + 1] = corner[0] + (row + 0.5) * cell - 0.5
    if kl.leader():
        report[_PULL], report[_PULL + 1] = gain * down, gain * across
        report[_CURVATURE], report[_CURVATURE + 1] = gain * yy, gain * xx
        report[_CURVATURE + 2], report[_STEEPNESS] = gain * yx, gain * gain * energy
        report[_MISFIT] = max(vv - gain * uv, 0.0) * per_count
        report[_CONTRAST] = gain * uv * per_count


@kl.element
def _weigh(report: kl.Pointer, usual: float, cell: int, rows: kl.Pointer) -> kl.Lanes:
    """Adds the tiles' steps to the last terms, and whitens the two rows. Returns the weights."""
    contrast, misfit = report[_CONTRAST], report[_MISFIT]
    # Along stripes or up a ramp nothing is known, and the damping keeps the step there short.
    damping = _DAMPING * report[_STEEPNESS] + 1e-300
    yy, xx = max(report[_CURVATURE], 0), max(report[_CURVATURE + 1], 0)
    most = math.sqrt(yy) * math.sqrt(xx)
    yx = min(max(report[_CURVATURE + 2], -most), most)
    slant = yx / (yy + damping)
    across = (report[_PULL + 1] - slant * report[_PULL]) / (xx + damping - slant * yx)
    down = report[_PULL] / (yy + damping) - slant * across
    # But a rim must not resist a turn.
    yy, xx = yy + _SLIGHT * damping, xx + _SLIGHT * damping
    slant = yx / yy
    xx -= slant * yx
    length = math.sqrt(down * down + across * across)
    # The floor keeps JPEG's blocks in a flat sky from matching as well as real detail.
    share = max(contrast / (contrast + misfit) - tuning.CHANCE, 0)
    weight = share / (misfit + _FLOOR * (usual * usual + contrast))
    weight = kl.where(
        contrast > 0, weight / (1 + length * length / (tuning.USUAL_STEP * tuning.USUAL_STEP)), 0
    )
    scale = kl.where(contrast > 0, min(_LONGEST_STEP / (length + 1e-9), 1) * cell, 0)
    rows[PARAMETERS] += kl.where(contrast > 0, across * scale, 0)
    rows[_TERMS + PARAMETERS] += kl.where(contrast > 0, down * scale, 0)
    of_x, of_y = math.sqrt(weight * xx), math.sqrt(weight * yy)
    for k in range(_TERMS):
        rows[k], rows[_TERMS + k] = of_x * rows[k], of_y * (rows[_TERMS + k] + slant * rows[k])
    return weight * (xx + yy + slant * yx) * 0.5


@kl.kernel(kl.Scope.WARP, compact=True)
def sum_tiles(
    item: int, reports: kl.Pointer, tiles: int, cell: int, transforms: kl.Pointer, centre: Point,
    steps: kl.Pointer,
) -> None:  # fmt: skip
    """The normal equations for the whole transform, not for a change to it."""
    first, step = reports + item * tiles * _REPORT, kl.as_records(steps, _STEP)[item]
    chunks = (tiles - 1) // kl.LANES + 1
    report, rows = kl.local(_REPORT, np.float64), kl.local(_ROWS, np.float64)
    sums, parameters = kl.local(_PRODUCTS, np.float64), kl.local(_TERMS, np.float64)
    to_parameters(transforms + 9 * item, centre, parameters)
    roots, weights = kl.lanes(0, np.float64), kl.lanes(0, np.float64)
    for chunk in range(chunks):
        contrast = kl.load(first + _CONTRAST, _REPORT, chunk * kl.LANES, tiles)
        roots += kl.where(kl.lane_index() < tiles - chunk * kl.LANES, math.sqrt(contrast), 0)
    usual = kl.lane_sum(roots) / tiles
    for k in range(_PRODUCTS):
        sums[k] = 0.0
    for chunk in range(chunks):
        numbers = kl.lane_index() + chunk * kl.LANES
        for k in range(_REPORT):
            value = kl.load(first + k, _REPORT, chunk * kl.LANES, tiles)
            report[k] = kl.where(numbers < tiles, value, 0)
        for axis in range(2):
            x, y = (
                report[_CENTRES + 2 * axis] - centre.x,
                report[_CENTRES + 2 * axis + 1] - centre.y,
            )
            row = rows + axis * _TERMS
            derivatives(parameters, Point(x, y), axis, row)
            row[PARAMETERS] = combine(parameters, row, PARAMETERS)
        weights += _weigh(report, usual, cell, rows)
        for i in range(_TERMS):
            for j in range(i + 1):
                product = rows[i] * rows[j] + rows[_TERMS + i] * rows[_TERMS + j]
                sums[i * (i + 1) // 2 + j] += product
    for i in range(_TERMS):
        for j in range(i + 1):
            total = kl.lane_sum(sums[i * (i + 1) // 2 + j])
            if kl.leader():
                step.gram[i * _TERMS + j] = total
    weight = kl.lane_sum(weights)
    if kl.leader():
        step.weight = weight


@kl.element
def _along(step: kl.Record, k: int) -> float:
    """What parameter k adds to those before it."""
    return combine(step.basis + k * PARAMETERS, step.gram + PARAMETERS * _TERMS, k + 1)


@kl.element
def _fewest(step: kl.Record, unit: float, least: int) -> int:
    """How many parameters the tiles need."""
    misfit, count, added = step.gram[_TERMS * _TERMS - 1], PARAMETERS + 0, 0.0
    for k in range(PARAMETERS):
        misfit -= _along(step, k) * _along(step, k)
    for dropped in range(PARAMETERS - least):
        k = PARAMETERS - 1 - dropped
        added += _along(step, k) * _along(step, k)
        if (
            added <= tuning.WORSE * misfit + unit * tuning.NEGLIGIBLE * tuning.NEGLIGIBLE
            and SIMPLEST >> k & 1 != 0
        ):
            count = k
    return count


@kl.element
def _length(step: kl.Record, count: int) -> float:
    """Of the step to so many parameters, squared, as the tiles weigh it."""
    total = 0.0
    for k in range(PARAMETERS):
        change = _along(step, k) if k < count else 0.0
        for j in range(PARAMETERS):
            for i in range(k + 1):
                product = step.gram[max(i, j) * _TERMS + min(i, j)] * step.parameters[j]
                change -= step.basis[k * PARAMETERS + i] * product
        total += change * change
    return total


@kl.kernel(kl.Scope.THREAD)
def take_steps(
    item: int, steps: kl.Pointer, cell: int, is_last: int, centre: Point, transforms: kl.Pointer
) -> None:
    """A turn and a zoom stay free until the end, since faint marks may show them only slowly."""
    step, matrix = kl.as_records(steps, _STEP)[item], transforms + 9 * item
    if step.is_done > 0 or not step.weight > 0:
        step.is_done = 1.0
        return
    whiten(step.gram, _TERMS + 0, PARAMETERS, 1e-12, step.basis)
    to_parameters(matrix, centre, step.parameters)
    unit, settled = step.weight * cell * cell, _SETTLED if cell == 1 else _NEAR
    count = _fewest(step, unit, 4)
    if is_last != 0 or _length(step, count) < unit * settled * settled:
        step.is_done = 1.0
        count = _fewest(step, unit, 2 if cell == 1 else 4)
    for j in range(PARAMETERS):
        step.parameters[j] = 0.0
        for k in range(j, count):
            step.parameters[j] += _along(step, k) * step.basis[k * PARAMETERS + j]
    to_matrix(step.parameters, centre, matrix)
