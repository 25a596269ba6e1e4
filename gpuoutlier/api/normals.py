"""Normals of a point cloud that stay sharp at edges and beside stray points."""

from typing import Any, NamedTuple

from ..backend import Origin, choose, follows_the_caller, work
from ..neighbours.normals import find_normals
from ..options import one_of, whole_number
from .clouds import Scan, position, scan_array


class Normals(NamedTuple):
    """What `estimate_normals` returns."""

    normals: Any  # unit vectors, in the points' shape; NaN for a missing point
    outliers: Any  # Boolean: the point lies off the plane of its neighbours


@follows_the_caller
def estimate_normals(
    points: Any,
    *,
    neighbours: int = 30,
    method: str = "mcd",
    viewpoint: Any = None,
    valid: Any = None,
    device: str = "auto",
) -> Normals:
    """The normal at each point, and whether the point is a local outlier.

    Args:
        points: (..., 3). Missing points (NaN, infinite or masked) are nobody's neighbours,
            and repeats count once.
        neighbours: How many to use, the point included.
        method: "mcd", or "pca" for the plain plane through all the neighbours.
        viewpoint: Normals face this position. With none, they point up (z is not negative).
        valid: Boolean, for each point: which to use.
        device: "auto", "cpu", "gpu" or "gpu:N".

    >>> import numpy as np
    >>> floor = np.random.default_rng(0).random((500, 3)) * (1, 1, 0)
    >>> floor[0, 2] = 0.05
    >>> normals, outliers = estimate_normals(floor)
    >>> bool(np.allclose(normals, (0, 0, 1))), np.flatnonzero(outliers).tolist()
    (True, [0])
    """
    array, count = scan_array(points), whole_number(neighbours, "neighbours", 5, 1024)
    robust, seen_from = one_of(method, "method", ("mcd", "pca")) == "mcd", position(viewpoint)
    chosen = choose(device, [array], {work.NORMALS: array.size * count / 90}, copies=16).device
    origin = Origin.of(points)
    with chosen.active():
        scan = Scan(chosen, array, valid, 5)
        cloud = scan.points
        robust &= len(cloud) >= 5  # They may be a few points, repeated.
        found, stray = find_normals(chosen, cloud, min(count, len(cloud)), robust)
        facing = (
            found[:, 2] if seen_from is None else (found * (chosen.put(seen_from) - cloud)).sum(1)
        )
        found *= chosen.xp.where(facing < 0, -1.0, 1.0)[:, None]
        return Normals(scan.answer(found, origin), scan.answer(stray, origin))
