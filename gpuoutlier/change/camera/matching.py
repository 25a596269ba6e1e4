"""Refines a shift by Newton's method on small tiles, each with an exposure of its own.

A tile counts by how well it matches, so one that holds a changed object hardly counts at all.
"""

import math

import numpy as np

from ...backend import Array, Device, language as kl
from .windows import Shape, blur, slope_at

_TILE_ROWS = 16
_FEWEST = 32  # pixels of a tile
_LONGEST_STEP = 0.75  # cells
_DAMPING = 0.01
_FLOOR = 0.03  # of a tile's contrast and of the usual one, added to its misfit

# Sums over a tile. u is the reference, v the image, and y and x are the slopes of u.
_N, _U, _V, _Y, _X, _UU, _UV, _VV, _YU, _XU, _YV, _XV, _YY, _XX, _YX, _ENERGY = range(16)
_SUMS = kl.Fixed(16)
# What a tile reports.
_PULL, _CURVATURE, _STEEPNESS, _MISFIT, _CONTRAST, _REPORT = 0, 2, 5, 6, 7, 8


def refine(device: Device, reference: Array, image: Array, offsets: Array, steps: int) -> None:
    """Improve `offsets`, in cells. The reference's windows are blurred, the image's not yet."""
    items, shape = len(image), Shape(*image.shape[1:])
    tiles = shape.windows * (1 + (shape.rows // _TILE_ROWS) * (shape.columns // kl.LANES))
    reports, shared = device.xp.empty((items, tiles, _REPORT)), int(len(reference) == 1)
    for _ in range(steps):
        moved = blur(device, image, offsets)
        device.run(
            match_tiles, items * shape.windows, reference, shared, moved, shape, reports, cost=8000
        )
        device.run(take_steps, items, reports, tiles, offsets, cost=20 * tiles)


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
        sums[_ENERGY] += y * y + x * x


@kl.kernel(kl.Scope.WARP)
def match_tiles(
    window: int,
    references: kl.Pointer,
    shared: int,
    images: kl.Pointer,
    shape: Shape,
    reports: kl.Pointer,
) -> None:
    """The whole window is a last tile, for a lone edge that runs between the others."""
    chunks, size = shape.columns // kl.LANES, shape.rows * shape.columns
    tiles = chunks * (shape.rows // _TILE_ROWS)
    reference = references + (window % shape.windows if shared != 0 else window) * size
    sums, totals = kl.local(_SUMS, np.float64), kl.local(_SUMS, np.float64)
    for k in range(_SUMS):
        totals[k] = 0.0
    for tile in range(tiles):
        top, column = tile // chunks * _TILE_ROWS, tile % chunks * kl.LANES
        _sum_tile(reference, images + window * size, shape, top, column, sums)
        _report(sums, reports + (window * (tiles + 1) + tile) * _REPORT)
        for k in range(_SUMS):
            totals[k] += sums[k]
    _report(totals, reports + (window * (tiles + 1) + tiles) * _REPORT)


@kl.element
def _report(sums: kl.Pointer, report: kl.Pointer) -> None:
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
    energy = kl.lane_sum(sums[_ENERGY])
    if kl.leader():
        report[_PULL], report[_PULL + 1] = gain * down, gain * across
        report[_CURVATURE], report[_CURVATURE + 1] = gain * yy, gain * xx
        report[_CURVATURE + 2], report[_STEEPNESS] = gain * yx, gain * gain * energy
        report[_MISFIT] = max(vv - gain * uv, 0.0) * per_count
        report[_CONTRAST] = gain * uv * per_count


@kl.kernel(kl.Scope.THREAD)
def take_steps(item: int, reports: kl.Pointer, tiles: int, offsets: kl.Pointer) -> None:
    first, usual = reports + item * tiles * _REPORT, 0.0
    for tile in range(tiles):
        usual += math.sqrt(first[tile * _REPORT + _CONTRAST]) / tiles
    down, across, yy, xx, yx, steepness = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for tile in range(tiles):
        report = first + tile * _REPORT
        if report[_CONTRAST] > 0:
            # The floor keeps JPEG's blocks in a flat sky from matching as well as real detail.
            weight = 1 / (report[_MISFIT] + _FLOOR * (usual * usual + report[_CONTRAST]))
            weight *= report[_CONTRAST] / (report[_CONTRAST] + report[_MISFIT])
            down, across = down + weight * report[_PULL], across + weight * report[_PULL + 1]
            yy, xx = yy + weight * report[_CURVATURE], xx + weight * report[_CURVATURE + 1]
            yx += weight * report[_CURVATURE + 2]
            steepness += weight * report[_STEEPNESS]
    # Along stripes or up a ramp nothing is known, and the damping keeps the step there short.
    yy, xx = max(yy, 0.0) + _DAMPING * steepness, max(xx, 0.0) + _DAMPING * steepness
    determinant = yy * xx - yx * yx
    if determinant > 0:
        offsets[2 * item] += _bounded((xx * down - yx * across) / determinant)
        offsets[2 * item + 1] += _bounded((yy * across - yx * down) / determinant)


@kl.element
def _bounded(step: float) -> float:
    return min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
