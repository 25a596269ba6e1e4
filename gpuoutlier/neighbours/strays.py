"""Stray points: those that lie far more sparsely than the scan around them.

Strays are often each other's nearest neighbours, so the scan's spacing is carried out to them
over several hops. Whatever is sparse but lies on a sheet or a wire stays.
"""

import math

from ..backend import Array, Device, language as kl
from .nearest import Ordered
from .patches import Neighbourhoods, describe_patches
from .tuning import STRAYS, StrayTuning

_NEIGHBOURS = 16
_ON_A_WIRE = 3  # neighbours. Any more could be on the ground below it.


def stray_scores(device: Device, points: Array, tuning: StrayTuning = STRAYS) -> Array:
    """Above 1 for a stray. `points` are finite, distinct, float64 and of shape (n, 3)."""
    xp, total, cloud = device.xp, len(points), Ordered.of(device, points)
    nearest = cloud.neighbours(device, min(_NEIGHBOURS + 1, total))
    around = Neighbourhoods(cloud.points, nearest, total, nearest.shape[1])
    spacing, density, spare = xp.empty((3, total))
    device.run(measure_spacing, total, around, spacing, density, cost=5.0 * _NEIGHBOURS)
    for _ in range(tuning.hops):
        device.run(average_neighbours, total, around, density, spare, cost=_NEIGHBOURS)
        density, spare = spare, density
    scores = spacing * xp.sqrt(density) / tuning.cut
    if len(sparse := xp.flatnonzero(scores > 1)):
        scores[sparse] *= _misfit(device, cloud.points, nearest[sparse], sparse, tuning)
        for _ in range(tuning.rounds):
            lowered = xp.empty(len(sparse))
            device.run(
                vouch, len(sparse), around, sparse, spacing, scores, tuning.cut, lowered, cost=50
            )
            scores[sparse] = lowered
    return scores[cloud.ranks]


def _misfit(
    device: Device, points: Array, nearest: Array, rows: Array, tuning: StrayTuning
) -> Array:
    """Under 1 if the point lies on its neighbours' plane or line. Far along it, that is unsure."""
    xp, own = device.xp, points[rows]
    one = describe_patches(device, points, nearest, own, 1)
    leverage = 1 + one.aside**2 / one.width + one.along**2 / one.length
    off_plane = xp.sqrt(one.across**2 + one.thickness * leverage)
    one = describe_patches(device, points, nearest, own, 1, 1 + _ON_A_WIRE)
    spread = (one.thickness + one.width) * (1 + one.along**2 / one.length)
    off_line = xp.sqrt((one.across**2 + one.aside**2 + spread) / (1 + one.along**2))
    return xp.minimum(xp.minimum(off_plane / tuning.sheet, off_line / tuning.wire), 1)


@kl.kernel(kl.Scope.THREAD)
def measure_spacing(
    point: int, around: Neighbourhoods, spacing: kl.Pointer, density: kl.Pointer
) -> None:
    """The mean distance of the nearer half; and one over its square, as all of them give it."""
    own, others = around.points + 3 * point, around.nearest + point * around.size
    half, near, total = around.size // 2, 0.0, 1e-100
    for rank in range(1, around.size):
        other = around.points + 3 * others[rank]
        x, y, z = other[0] - own[0], other[1] - own[1], other[2] - own[2]
        total += math.sqrt(x * x + y * y + z * z)
        near = total if rank == half else near
    mean = total / (around.size - 1)
    spacing[point], density[point] = near / half, 2 / (mean * mean)


@kl.kernel(kl.Scope.THREAD)
def average_neighbours(
    point: int, around: Neighbourhoods, values: kl.Pointer, means: kl.Pointer
) -> None:
    others, total = around.nearest + point * around.size, 0.0
    for rank in range(1, around.size):
        total += values[others[rank]]
    means[point] = total / (around.size - 1)


@kl.kernel(kl.Scope.THREAD)
def vouch(
    index: int, around: Neighbourhoods, rows: kl.Pointer, spacing: kl.Pointer, scores: kl.Pointer,
    cut: float, lowered: kl.Pointer,
) -> None:  # fmt: skip
    """A point stays if two neighbours that stay are nearly as sparse, as beside a dense strip."""
    point, widest, second = rows[index], 1e-200, 1e-200
    for rank in range(1, around.size):
        other = around.nearest[point * around.size + rank]
        if scores[other] <= 1:
            second, widest = max(second, min(widest, spacing[other])), max(widest, spacing[other])
    lowered[index] = min(scores[point], spacing[point] / (cut * second))
