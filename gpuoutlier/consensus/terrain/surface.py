"""From a cloud to its ground: the steps in order, and the height of each point."""

from typing import Any, NamedTuple

import numpy as np

from ...backend import Array, Device, to_host
from ...errors import InputError
from .grid import Grid, point_spacing
from .planes import CORNERS, fit_planes
from .seeds import find_seeds
from .tuning import TUNING, Tuning
from .undergrowth import without_undergrowth

# In point spacings, so that the cloud may have any unit.
_SPOT, _CELL, _LEAST_CELL = 1.5, 4.0, 1.5
_SAMPLE = 4096  # points that say where the cloud is
_HEIGHTS = 1 << 16  # that say how noisy it is
_START = 8  # times the usual depth of a point under the surface


class Terrain(NamedTuple):
    ground: Array
    height: Array
    cell: float
    tolerance: float
    nodes: Array  # x, y and z of the surface at the cells' corners
    slopes: Array


class Site(NamedTuple):
    """What the tiles of one survey share."""

    middle: np.ndarray
    extent: float
    spacing: float
    sample: np.ndarray | None = None  # It shows what a roof wider than a tile stands above.


def site_of(xp: Any, points: Array, share: float = 1.0) -> Site:
    """`points` are a random `share` of the survey's."""
    some = xp.asarray(np.random.default_rng(0).integers(len(points), size=_SAMPLE))
    low, middle, high = np.quantile(to_host(points[some]), [0.02, 0.5, 0.98], axis=0)
    if not (extent := float((high - low)[:2].max())):
        raise InputError("the points have no extent in x and y, so they have no ground")
    spacing = point_spacing(xp, points - xp.asarray(middle), extent)
    return Site(middle, extent, spacing * share**0.5)


def find_terrain(
    device: Device, points: Array, cell: float | None, seed: int, tuning: Tuning = TUNING,
    site: Site | None = None,
) -> Terrain:  # fmt: skip
    """`points` are finite and float64."""
    xp = device.xp
    middle, extent, spacing, sample = site or site_of(xp, points)
    points = points - device.put(middle)
    if cell is None:
        cell = _CELL * spacing
    elif not _LEAST_CELL * spacing <= cell <= max(2 * extent, _CELL * spacing):
        raise InputError(
            f"a cell of {cell:g} is too {'small' if cell < _CELL * spacing else 'large'} for "
            f"points about {spacing:.3g} apart and {extent:.3g} across; try {_CELL * spacing:.3g}"
        )
    spot, roughness = _SPOT * spacing, tuning.roughness * spacing
    around = None if sample is None else device.put(sample - middle)
    seeds = without_undergrowth(device, find_seeds(xp, points, spot, around), spot, tuning)
    cells = Grid(xp, points, cell)
    centres = cells.corners() + cell / 2
    shifted = [centres + device.put(cell * np.array(step)) for step in CORNERS]
    nodes = Grid(xp, xp.concatenate(shifted), cell)
    planes, found = fit_planes(device, nodes, seeds, roughness, seed)

    height, gap, slope = _heights(cells, nodes, planes, found, points)
    layer, noise = _lowest_layer(to_host(height[:: len(height) // _HEIGHTS + 1]))
    tolerance = roughness + tuning.deviations * noise
    ground = gap <= layer + tolerance + roughness * slope
    places = xp.concatenate([nodes.corners(), planes[:, :1] + layer], axis=1) + device.put(middle)
    return Terrain(ground, height - layer, cell, tolerance, places, planes[:, 1:].copy())


def _lowest_layer(heights: np.ndarray) -> tuple[float, float]:
    """The height of its middle, and its deviation.

    The surface runs along its underside. Plants may blur its top, so only its lower half counts.
    """
    heights, deviation = np.sort(heights), 0.0
    # From above, since the seeds themselves make a sharp false peak at zero.
    middle = min(
        -_START * min(heights[np.searchsorted(heights, 0) // 2], 0), heights[len(heights) // 2]
    )
    for _ in range(30):
        if not (under := np.searchsorted(heights, middle)):
            break
        deviation = 1.5 * (middle - heights[under // 2])
        low, high = np.searchsorted(heights, (middle - deviation, middle + deviation))
        middle = heights[min((low + high) // 2, len(heights) - 1)]
    return max(float(middle), 0.0), float(deviation)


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
