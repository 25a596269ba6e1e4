"""The ground under a scan, and each point's height above it."""

from dataclasses import dataclass
from typing import Any

from ..backend import Origin, choose, follows_the_caller, work
from ..consensus.terrain.surface import Site, find_terrain
from ..options import positive_number, seed_of
from .clouds import Scan, scan_array

_LEAST_POINTS = 10


@dataclass(frozen=True)
class Ground:
    """What `find_ground` returns."""

    ground: Any  # Boolean, in the points' shape
    height: Any  # above the surface, along z; NaN for a missing point
    cell: float
    tolerance: float  # how far from level ground a point of it may lie
    nodes: Any  # (n, 3): the surface at the corners of the occupied cells
    slopes: Any  # (n, 2): dz/dx and dz/dy of the plane at each
    device: str  # where it was found: "cpu" or "gpu:N"


@follows_the_caller
def find_ground(
    points: Any, *, cell: float | None = None, valid: Any = None, rng: Any = 0, device: str = "auto"
) -> Ground:
    """Label the ground by local planes through the lowest surface.

    Args:
        points: (..., 3), with z up and one unit on all axes.
        cell: The distance between planes. About four point spacings, unless given.
        valid, rng, device: As for `ransac`.

    >>> import numpy as np
    >>> points = np.random.default_rng(0).uniform(0, 60, (4000, 3))
    >>> roof = (abs(points[:, :2] - 30) < 8).all(axis=1)
    >>> points[:, 2] = np.sin(points[:, 0] / 15) + 6 * roof
    >>> found = find_ground(points)
    >>> np.array_equal(found.ground, ~roof), round(float(found.height[roof].mean()))
    (True, 6)
    """
    return ground_of(points, cell, valid, rng, device)


def ground_of(
    points: Any, cell: float | None, valid: Any, rng: Any, device: str, site: Site | None = None
) -> Ground:
    """With a `site`, the points are a tile of it."""
    size, seed = None if cell is None else positive_number(cell, "cell"), seed_of(rng)
    array, origin = scan_array(points), Origin.of(points)
    chosen = choose(device, [array], {work.TERRAIN: array.size / 3}, copies=32).device
    with chosen.active():
        scan = Scan(chosen, array, valid, _LEAST_POINTS, distinct=False)
        found = find_terrain(chosen, scan.points, size, seed, site=site)
        return Ground(
            scan.answer(found.ground, origin),
            scan.answer(found.height, origin),
            found.cell,
            found.tolerance,
            origin.restore(found.nodes),
            origin.restore(found.slopes),
            chosen.name,
        )
