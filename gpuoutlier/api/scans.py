"""Outliers in scans: stray points, and what changed between two visits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..backend import Origin, choose, follows_the_caller, work
from ..errors import InputError
from ..neighbours.comparison import compare
from ..neighbours.nearest import Ordered
from ..neighbours.strays import stray_scores
from ..typing import (
    ArrayLike,
    DeviceName,
)
from .clouds import Scan, position, scan_array

LEAST_POINTS = 5


class Strays(NamedTuple):
    """The named tuple that [`find_strays`][gpuoutlier.find_strays] returns.

    Attributes:
        outliers: True for a stray, in the points' shape.
        score: Above 1 for a stray, and NaN for a missing point.
    """

    outliers: NDArray[np.bool_]
    score: NDArray[np.floating]


class CloudChanges(NamedTuple):
    """The named tuple that [`compare_clouds`][gpuoutlier.compare_clouds] returns.

    Attributes:
        changed: True for a changed point, in the shape of `points`.
        distance: Signed, along the reference's normal. NaN for a point that is missing or lies
            past the reference's edge, which is not `changed`.
    """

    changed: NDArray[np.bool_]
    distance: NDArray[np.floating]


@follows_the_caller
def find_strays(
    points: ArrayLike, *, valid: ArrayLike | None = None, device: DeviceName = "auto"
) -> Strays:
    """Find the points that lie apart from a scan. Far rings, wires and edges stay.

    Args:
        points: (..., 3), with one unit on all axes; up to 2 billion. Points that are NaN, infinite
            or masked are nobody's neighbours, and repeats count once.
        valid: Boolean, for each point: which to use.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        The strays, and each point's score.

    Raises:
        InputError: If the shape is wrong, or there are fewer than 5 distinct finite points.
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: If float32 coordinates lie so far from the origin that detail is lost.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> floor = np.random.default_rng(0).random((2000, 3)) * (1, 1, 0.002)
        >>> floor[7, 2] = 0.2
        >>> np.flatnonzero(go.find_strays(floor).outliers).tolist()
        [7]
    """
    array, origin = scan_array(points), Origin.of(points)
    chosen = choose(device, [array], {work.STRAYS: array.size / 3}, copies=16).device
    with chosen.active():
        scan = Scan(chosen, array, valid, LEAST_POINTS)
        score = stray_scores(chosen, _distinct(scan, "points"))
        score = chosen.xp.minimum(score, 1e30).astype(scan.dtype, copy=False)
        return Strays(scan.answer(score > 1, origin), scan.answer(score, origin))


@follows_the_caller
def compare_clouds(
    reference: ArrayLike,
    points: ArrayLike,
    *,
    viewpoint: ArrayLike | None = None,
    valid: ArrayLike | None = None,
    device: DeviceName = "auto",
) -> CloudChanges:
    """Find which of `points` lie off the surfaces of `reference`. Swap them for what vanished.

    Args:
        reference: The earlier scan, as for [`find_strays`][gpuoutlier.find_strays].
        points: The later scan, registered to it. Its density may differ.
        viewpoint: (x, y, z). Distances are positive on this side of a surface. By default that is
            above it; for one steeper than 72 degrees, the side facing 29 degrees north of east.
        valid: Boolean, for each of `points`: which to use.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        Whether each of `points` changed, and its distance from the reference.

    Raises:
        InputError: If a shape is wrong, `points` has no finite point, or `reference` has fewer than
            5 distinct ones.
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: If float32 coordinates lie so far from the origin that detail is lost.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> before, after = np.random.default_rng(0).random((2, 2000, 3)) * (1, 1, 0.002)
        >>> box = (abs(after[:, :2] - 0.5) < 0.1).all(axis=1)
        >>> after[box, 2] += 0.2
        >>> changed, distance = go.compare_clouds(before, after)
        >>> np.array_equal(changed, box), round(float(distance[box].mean()), 2)
        (True, 0.2)
    """
    arrays, seen_from = (
        [scan_array(reference, "reference"), scan_array(points)],
        position(viewpoint),
    )
    job, origin = (
        {work.STRAYS: sum(one.size for one in arrays) / 5},
        Origin.among(points, reference),
    )
    chosen = choose(device, arrays, job, copies=12).device
    with chosen.active():
        before = Scan(chosen, arrays[0], None, LEAST_POINTS, name="reference")
        after = Scan(chosen, arrays[1], valid, 1)
        found = compare(
            chosen, Ordered.of(chosen, _distinct(before, "reference")),
            Ordered.of(chosen, after.points), None if seen_from is None else chosen.put(seen_from),
        )  # fmt: skip
        return CloudChanges._make(after.answer(one, origin) for one in found)


def _distinct(scan: Scan, name: str) -> Any:
    if len(scan.points) < LEAST_POINTS:
        raise InputError(
            f"{name} must have at least {LEAST_POINTS} distinct points, not {len(scan.points)}"
        )
    return scan.points
