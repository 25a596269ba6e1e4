"""The ground under a scan, and each point's height above it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backend import Origin, choose, follows_the_caller, work
from ..consensus.terrain.surface import Site, find_terrain
from ..options import positive_number, seed_of
from ..typing import (
    ArrayLike,
    DeviceName,
    Seed,
)
from .clouds import Scan, scan_array
from .results import count_true

_LEAST_POINTS = 10


@dataclass(frozen=True)
class Ground:
    """What [`find_ground`][gpuoutlier.find_ground] returns.

    Attributes:
        ground: True for the points of the ground, in the points' shape.
        height: Above the surface, along z. NaN for a point that is missing or not `valid`.
        cell: The distance between planes, as used.
        tolerance: How far from the surface a point of level ground may lie. Slopes get more.
        nodes: (n, 3): the surface at the corners of the occupied cells.
        slopes: (n, 2): dz/dx and dz/dy of the plane at each.
        device: Where it was computed: `"cpu"` or `"gpu:N"`.
    """

    ground: NDArray[np.bool_]
    height: NDArray[np.floating]
    cell: float
    tolerance: float
    nodes: NDArray[np.float64]
    slopes: NDArray[np.float64]
    device: str

    def __repr__(self) -> str:
        counts = f"{count_true(self.ground)} of {math.prod(self.ground.shape)} points"
        return f"Ground({counts}, cell={self.cell:.3g})"


@follows_the_caller
def find_ground(
    points: ArrayLike,
    *,
    cell: float | None = None,
    valid: ArrayLike | None = None,
    rng: Seed = 0,
    device: DeviceName = "auto",
) -> Ground:
    """Label the ground of a scan, by local planes through its lowest surface.

    Args:
        points: (..., 3), with z up and one unit on all axes. At least 10 must be finite.
        cell: The distance between planes: about four point spacings by default. Larger is
            smoother, and it need not exceed the buildings.
        valid: Boolean, for each point: which to use.
        rng: A seed or a NumPy generator.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        The ground, and each point's height above it.

    Raises:
        InputError: If the points cannot be used, or `cell` is under 1.5 spacings or over twice the
            cloud's width.
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: If float32 coordinates lie so far from the origin that detail is lost.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> points = np.random.default_rng(0).uniform(0, 60, (4000, 3))
        >>> roof = (abs(points[:, :2] - 30) < 8).all(axis=1)
        >>> points[:, 2] = np.sin(points[:, 0] / 15) + 6 * roof
        >>> found = go.find_ground(points)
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
