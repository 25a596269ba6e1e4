"""Outliers in scans: stray points, and what changed between two visits."""

from typing import Any, NamedTuple

from ..backend import Origin, choose, follows_the_caller, work
from ..errors import InputError
from ..neighbours.comparison import compare
from ..neighbours.nearest import Ordered
from ..neighbours.strays import stray_scores
from .clouds import Scan, position, scan_array

LEAST_POINTS = 5


class Strays(NamedTuple):
    """What `find_strays` returns. Both fields have the points' shape."""

    outliers: Any  # Boolean
    score: Any  # above 1 for a stray; NaN for a missing point


class CloudChanges(NamedTuple):
    """What `compare_clouds` returns. Both fields have the shape of its `points`."""

    changed: Any  # Boolean
    distance: Any  # signed; NaN for a point that is missing, or beyond the reference's cover


@follows_the_caller
def find_strays(points: Any, *, valid: Any = None, device: str = "auto") -> Strays:
    """Find the points that lie apart from the scan. Far rings, wires and edges stay.

    Args:
        points: (..., 3), with one unit on all axes. Missing points (NaN, infinite or masked) are
            nobody's neighbours, and repeats count once.
        valid: Boolean, for each point: which to use.
        device: "auto", "cpu", "gpu" or "gpu:N".

    >>> import numpy as np
    >>> floor = np.random.default_rng(0).random((2000, 3)) * (1, 1, 0.002)
    >>> floor[7, 2] = 0.2
    >>> np.flatnonzero(find_strays(floor).outliers).tolist()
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
    reference: Any,
    points: Any,
    *,
    viewpoint: Any = None,
    valid: Any = None,
    device: str = "auto",
) -> CloudChanges:
    """Find which of `points` lie off the surfaces of `reference`. Swap them for what vanished.

    Args:
        reference, points: Two registered scans, each (..., 3). Their densities may differ.
        viewpoint: Distances are positive on this side of a surface. With none, that is above it.
        valid: Boolean, for each of `points`: which to use.
        device: "auto", "cpu", "gpu" or "gpu:N".

    >>> import numpy as np
    >>> before, after = np.random.default_rng(0).random((2, 2000, 3)) * (1, 1, 0.002)
    >>> box = (abs(after[:, :2] - 0.5) < 0.1).all(axis=1)
    >>> after[box, 2] += 0.2
    >>> changed, distance = compare_clouds(before, after)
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
