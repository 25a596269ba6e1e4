"""Normals of a point cloud that stay sharp at edges and beside stray points."""

from typing import Any, NamedTuple

import numpy as np

from ..backend import Origin, adopt, choose, follows_the_caller, to_host, work
from ..errors import InputError
from ..neighbours.normals import find_normals
from ..options import one_of, whole_number
from ..regression.observations import LARGEST
from .foreign import numbers_of
from .masks import row_mask

_MOST_POINTS = 2_000_000_000  # Neighbours are int32.


class Normals(NamedTuple):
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
        points: (..., 3). Missing points (NaN, infinite or masked) are nobody's neighbours.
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
    array, count = numbers_of(points, "points"), whole_number(neighbours, "neighbours", 5, 1024)
    robust = one_of(method, "method", ("mcd", "pca")) == "mcd"
    if array.ndim < 2 or array.shape[-1] != 3:
        raise InputError(f"points must have the shape (..., 3), not {array.shape}")
    if array.size > 3 * _MOST_POINTS:
        raise InputError(f"there are {array.size // 3:,} points, and the limit is {_MOST_POINTS:,}")
    if viewpoint is not None:
        viewpoint = to_host(adopt(viewpoint, "viewpoint")).astype(float)
        if viewpoint.shape != (3,) or not np.isfinite(viewpoint).all():
            raise InputError(f"viewpoint must be three finite numbers, not {viewpoint}")

    chosen = choose(device, [array], {work.NORMALS: array.size * count / 90}, copies=16).device
    origin = Origin.of(points)
    with chosen.active():
        xp, flat = chosen.xp, chosen.put(array).reshape(-1, 3).astype(np.float64)
        usable = (abs(flat) < LARGEST).all(axis=1)
        if valid is not None:
            usable &= chosen.put(row_mask(valid, array.shape[:-1])).ravel()
        cloud = xp.ascontiguousarray(flat[usable])
        if len(cloud) < 5:
            raise InputError(f"normals need at least 5 finite points, but there are {len(cloud)}")
        found, stray = find_normals(chosen, cloud, min(count, len(cloud)), robust)
        facing = (
            found[:, 2] if viewpoint is None else (found * (chosen.put(viewpoint) - cloud)).sum(1)
        )
        found *= xp.where(facing < 0, -1.0, 1.0)[:, None]
        normals = xp.full(flat.shape, np.nan, np.result_type(array.dtype, np.float32))
        outliers = xp.zeros(len(flat), bool)
        normals[usable], outliers[usable] = found, stray
        shaped = normals.reshape(array.shape), outliers.reshape(array.shape[:-1])
        return Normals._make(map(origin.restore, shaped))
