"""Normals of a point cloud that stay sharp at edges and beside stray points."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..backend import Origin, choose, follows_the_caller, work
from ..neighbours.normals import find_normals
from ..options import one_of, whole_number
from ..typing import ArrayLike, DeviceName
from .clouds import Scan, position, scan_array


class Normals(NamedTuple):
    """The named tuple that [`estimate_normals`][gpuoutlier.estimate_normals] returns.

    Attributes:
        normals: Unit vectors, in the points' shape. NaN for a missing point.
        outliers: True for a point more than 4.5 standard deviations off its plane.
    """

    normals: NDArray[np.floating]
    outliers: NDArray[np.bool_]


@follows_the_caller
def estimate_normals(
    points: ArrayLike,
    *,
    neighbours: int = 30,
    method: Literal["mcd", "pca"] = "mcd",
    viewpoint: ArrayLike | None = None,
    valid: ArrayLike | None = None,
    device: DeviceName = "auto",
) -> Normals:
    """Estimate a normal at each point that stays sharp at edges and beside stray points.

    Args:
        points: As for [`find_strays`][gpuoutlier.find_strays].
        neighbours: How many to use, the point included, from 5 to 1,024.
        method: `"mcd"`, or `"pca"` for the plain plane through all the neighbours.
        viewpoint: (x, y, z), which the normals face. By default they point up.
        valid: Boolean, for each point: which to use.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        The normals, and which points are local outliers.

    Raises:
        InputError: If the shape or an option is wrong, or there are fewer than 5 finite points.
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: If float32 coordinates lie so far from the origin that detail is lost.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> floor = np.random.default_rng(0).random((500, 3)) * (1, 1, 0)
        >>> floor[0, 2] = 0.05
        >>> normals, outliers = go.estimate_normals(floor)
        >>> np.allclose(normals, (0, 0, 1)), np.flatnonzero(outliers).tolist()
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
