"""From a cloud to its ground: the steps in order, and the height of each point."""

from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, to_host
from ...errors import InputError
from .grid import Grid, point_spacing
from .planes import CORNERS, fit_planes
from .seeds import find_seeds

# In point spacings, so that the cloud may have any unit.
_SPOT, _CELL, _LEAST_CELL, _ROUGHNESS = 1.5, 4.0, 1.5, 0.25
_DEVIATIONS = 4.0
_SAMPLE = 4096  # points that say where the cloud is


class Terrain(NamedTuple):
    ground: Array
    height: Array
    cell: float
    tolerance: float
    nodes: Array  # x, y and z of the surface at the cells' corners
    slopes: Array


def find_terrain(device: Device, points: Array, cell: float | None, seed: int) -> Terrain:
    """`points` are finite and float64."""
    xp = device.xp
    some = device.put(np.random.default_rng(0).integers(len(points), size=_SAMPLE))
    low, middle, high = np.quantile(to_host(points[some]), [0.02, 0.5, 0.98], axis=0)
    if not (extent := float((high - low)[:2].max())):
        raise InputError("the points have no extent in x and y, so they have no ground")
    points = points - device.put(middle)
    spacing = point_spacing(xp, points, extent)
    if cell is None:
        cell = _CELL * spacing
    elif not _LEAST_CELL * spacing <= cell <= max(2 * extent, _CELL * spacing):
        raise InputError(
            f"a cell of {cell:g} is too {'small' if cell < _CELL * spacing else 'large'} for "
            f"points about {spacing:.3g} apart and {extent:.3g} across; try {_CELL * spacing:.3g}"
        )
    seeds = find_seeds(xp, points, _SPOT * spacing)
    cells = Grid(xp, points, cell)
    centres = cells.corners() + cell / 2
    shifted = [centres + device.put(cell * np.array(step)) for step in CORNERS]
    nodes = Grid(xp, xp.concatenate(shifted), cell)
    planes, found = fit_planes(device, nodes, seeds, _ROUGHNESS * spacing, seed)

    height, gap, slope = _heights(cells, nodes, planes, found, points)
    # Seeds are the lowest of their spots, so noise shows in how far points lie under the surface.
    under = xp.sort(-height[height < 0])
    noise = 1.5 * float(under[len(under) // 2]) if len(under) else 0.0
    tolerance = _ROUGHNESS * spacing + _DEVIATIONS * noise
    ground = gap <= tolerance + _ROUGHNESS * spacing * slope
    places = xp.concatenate([nodes.corners(), planes[:, :1]], axis=1) + device.put(middle)
    return Terrain(ground, height, cell, tolerance, places, planes[:, 1:].copy())


def _heights(
    cells: Grid, nodes: Grid, planes: Array, found: Array, points: Array
) -> tuple[Array, Array, Array]:
    """Above a blend of the four corners' planes; the least gap to it or to one; and its slope.

    The blend rounds off a terrace's edge, which the plane of one side still fits.
    """
    xp = cells.xp
    within = xp.clip((points[:, :2] - cells.corners()[cells.of_point]) / cells.size, 0, 1)
    height, slope, gap = xp.zeros(len(points)), xp.zeros(len(points)), xp.full(len(points), np.inf)
    for step in CORNERS:
        node = nodes.beside(step, cells.keys)[0][cells.of_point]
        plane, x, y = planes[node], within[:, 0] - step[0], within[:, 1] - step[1]
        above = points[:, 2] - plane[:, 0] - cells.size * (plane[:, 1] * x + plane[:, 2] * y)
        weight = (1 - abs(x)) * (1 - abs(y))
        height += weight * above
        slope += weight * xp.hypot(plane[:, 1], plane[:, 2])
        gap = xp.where(found[node], xp.minimum(gap, abs(above)), gap)
    return height, xp.minimum(gap, abs(height)), slope
