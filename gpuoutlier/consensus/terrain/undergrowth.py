"""Under trees few rays reach the ground, and the lowest point of many a spot is a plant's.

Such seeds are rough, and stand above the lower envelope of the seeds around them.
"""

from ...backend import Array, Device, language as kl
from ...neighbours.nearest import Ordered
from ...neighbours.patches import Neighbourhoods, describe_patches
from .tuning import Tuning

_IN_A_PATCH, _AROUND = 8, 16  # seeds
_REFITS = 2
_SETTLED = 0.01  # the share of the seeds that may go in a last round


def without_undergrowth(device: Device, seeds: Array, spot: float, tuning: Tuning) -> Array:
    if len(seeds) <= 2 * _AROUND:
        return seeds
    xp, cloud = device.xp, Ordered.of(device, seeds)
    patch = describe_patches(
        device, cloud.points, cloud.neighbours(device, _IN_A_PATCH), cloud.points
    )
    # The edge of a terrace stands above its surroundings too, but is smooth.
    is_rough = (xp.sqrt(patch.thickness) * patch.radius > tuning.smooth * spot)[cloud.ranks]
    for _ in range(tuning.rounds):
        total, plan = len(seeds), Ordered.of(device, seeds[:, :2])
        nearest, heights = plan.neighbours(device, _AROUND + 1), xp.empty(total)
        around = Neighbourhoods(seeds[plan.order], nearest, total, _AROUND + 1)
        device.run(measure_from_envelope, total, around, tuning.growth * spot, heights, cost=400)
        under = xp.sort(-heights[heights < 0])
        noise = float(under[len(under) // 2]) if len(under) else 0.0
        kept = ~is_rough | (heights[plan.ranks] < tuning.growth * spot + tuning.noises * noise)
        if (left := int(kept.sum())) <= 2 * _AROUND:
            break
        seeds, is_rough = seeds[kept], is_rough[kept]
        if left > (1 - _SETTLED) * total:
            break
    return seeds


@kl.kernel(kl.Scope.THREAD)
def measure_from_envelope(
    seed: int, around: Neighbourhoods, scale: float, heights: kl.Pointer
) -> None:
    """Above a plane through its neighbours, of which those above the last plane count little."""
    own, others = around.points + 3 * seed, around.nearest + seed * around.size
    level, east, north, unit = 1e300, 0.0, 0.0, 1 / scale
    for _ in range(1 + _REFITS):
        n, x, y, z, xx, xy, yy, xz, yz = 1e-100, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for rank in range(1, around.size):
            other = around.points + 3 * others[rank]
            a, b = (other[0] - own[0]) * unit, (other[1] - own[1]) * unit
            c = (other[2] - own[2]) * unit
            above = max(c - level - east * a - north * b, 0.0)
            weight = 1 / ((1 + above * above) * (1 + above * above))
            u, v = weight * a, weight * b
            n, x, y, z = n + weight, x + u, y + v, z + weight * c
            xx, xy, yy, xz, yz = xx + u * a, xy + u * b, yy + v * b, xz + u * c, yz + v * c
        # Neighbours in a row say nothing of the slope across it.
        ridge = 1e-6 * (xx + yy) + 1e-100
        xx, xy, yy = xx - x * x / n + ridge, xy - x * y / n, yy - y * y / n + ridge
        xz, yz, determinant = xz - x * z / n, yz - y * z / n, xx * yy - xy * xy
        east, north = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
        level = (z - east * x - north * y) / n
    heights[seed] = -level * scale
