"""What changed between two registered scans.

Each point is measured from the plane of its nearest reference points, in units of that patch's
roughness. One point proves little, so the evidence is averaged over its own neighbours.
"""

import math
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from .nearest import Ordered, nearest_neighbours
from .patches import (
    Neighbourhoods,
    Vector,
    describe_patches,
    dot,
    minus,
    neighbour,
    patch_of,
    point_at,
    rows_of,
)
from .repeats import fingerprints
from .tuning import CHANGES, ChangeTuning

_IN_A_PATCH, _AROUND = 12, 16  # points
_SHEET = 0.05  # a ratio of variances under which an axis counts as flat
_THINNINGS = 16, 256
_UNCOVERED, _SPREADS = 32, 6  # points that show a region to be uncovered, and steps from it
_FRINGE = 0.4  # uncovered points for each changed one
_ONE_SIDED = 0.7  # squared radii from the middle of a patch
_USUAL_GAP = 0.4  # radii of a patch
_STEEP = 0.3  # the z of a normal under which "up" does not tell its sides apart
_EAST, _NORTH = math.cos(0.5), math.sin(0.5)  # what walls face. Few run exactly this way.


class Measures(NamedTuple):
    """Of each point, from its patch of the reference."""

    distance: kl.Pointer
    deviation: kl.Pointer  # that the distance would have by chance
    gap: kl.Pointer  # evidence from the distance to the nearest point, where there is no plane
    evidence: kl.Pointer
    radius: kl.Pointer
    normals: kl.Pointer  # (3, n)


def compare(
    device: Device, reference: Ordered, cloud: Ordered, viewpoint: Array | None = None,
    tuning: ChangeTuning = CHANGES,
) -> tuple[Array, Array]:  # fmt: skip
    """Which points changed, and their signed distances: NaN where the reference has no cover."""
    xp, total = device.xp, len(cloud.points)
    nearest = reference.neighbours(device, min(_IN_A_PATCH, len(reference.points)), cloud)
    fields = xp.empty((8, total))
    found = Measures(fields[0], fields[1], fields[2], fields[3], fields[4], fields[5:])
    device.run(
        measure_from_patches, -(-total // kl.LANES),
        Neighbourhoods(reference.points, nearest, total, nearest.shape[1]), cloud.points,
        xp.zeros(3) if viewpoint is None else viewpoint, int(viewpoint is not None), tuning.gap,
        found, cost=3000,
    )  # fmt: skip
    changed, uncovered = xp.zeros(total, bool), xp.zeros(0, np.int64)
    if len(suspects := xp.flatnonzero(found.evidence > tuning.strong)):
        own, feet = cloud.points[suspects], reference.points[nearest[suspects, 0]]
        beyond = _is_beyond(device, reference.points, own, feet, found.radius[suspects])
        uncovered, suspects = suspects[beyond], suspects[~beyond]
        found.distance[uncovered] = np.nan
    if len(suspects):
        asking = Ordered.of(device, cloud.points[suspects])
        others = cloud.neighbours(device, min(_AROUND, total), asking)
        around = Neighbourhoods(cloud.points, others, len(suspects), others.shape[1])
        device.run(mark_changes, len(suspects), around, total, found, tuning, changed, cost=200)
    # A change may have a fringe that looks uncovered, which must not claim the rest of it.
    marked = xp.flatnonzero(changed)
    if len(marked) and len(uncovered) >= max(_UNCOVERED, _FRINGE * len(marked)):
        own = cloud.points[marked]
        gaps = _squared(own - reference.points[nearest[marked, 0]])
        marked = marked[_adjoins(device, cloud.points[uncovered], own, tuning.reach**2 * gaps)]
        changed[marked], found.distance[marked] = False, np.nan
    return changed[cloud.ranks], found.distance[cloud.ranks]


def _squared(steps: Array) -> Array:
    return steps[:, 0] ** 2 + steps[:, 1] ** 2 + steps[:, 2] ** 2


def _adjoins(device: Device, uncovered: Array, points: Array, reaches: Array) -> Array:
    """Whether each has many uncovered points within its squared reach, or many that do.

    A wall or a tree that stands past the reference's edge and faces it would pass for a change.
    """
    xp = device.xp
    taken, pending = xp.zeros(len(points), bool), xp.arange(len(points))
    for left in range(_SPREADS, 0, -1):
        known = xp.concatenate([uncovered, points[taken]])
        nearest = nearest_neighbours(device, known, _UNCOVERED, points[pending])[:, -1]
        share = _squared(points[pending] - known[nearest]) / xp.maximum(reaches[pending], 1e-200)
        taken[pending[share < 1]] = True
        pending = pending[(share >= 1) & (share < left**2)]
        if not (len(pending) and bool((share < 1).any())):
            break
    return taken


def _is_beyond(device: Device, reference: Array, points: Array, feet: Array, radii: Array) -> Array:
    """Whether each lies past an edge of the reference, and more beside it than over it.

    `feet` are their nearest reference points. Thinning shows the surface past scan lines and trees.
    """
    xp, steps = device.xp, points - feet
    gaps, beyond = _squared(steps), xp.zeros(len(points), bool)
    for thinning in _THINNINGS:
        if not len(far := xp.flatnonzero(~beyond & (gaps > thinning / 16 * radii**2))):
            break
        reference = reference[fingerprints(device, reference) % thinning == 0]
        if len(reference) < _AROUND:
            break
        coarse, asking = Ordered.of(device, reference), Ordered.of(device, feet[far])
        far, nearest = far[asking.order], coarse.neighbours(device, _AROUND, asking)
        patch = describe_patches(device, coarse.points, nearest, points[far])
        across = sum(steps[far, axis] * patch.normal[axis] for axis in range(3))
        beyond[far] = (2 * across**2 < gaps[far]) & (patch.aside**2 + patch.along**2 > _ONE_SIDED)
    return beyond


@kl.kernel(kl.Scope.WARP)
def measure_from_patches(
    task: int, around: Neighbourhoods, points: kl.Pointer, viewpoint: kl.Pointer, is_viewed: int,
    gap_weight: float, found: Measures,
) -> None:  # fmt: skip
    rows, first, count = rows_of(task, around.length), task * kl.LANES, around.length
    own = point_at(points, rows)
    patch, step = (
        patch_of(around, rows, 0, around.size, own),
        minus(neighbour(around, rows, 0), own),
    )
    n = patch.normal
    facing = kl.where(abs(n.z) > _STEEP, n.z, n.x * _EAST + n.y * _NORTH)
    if is_viewed != 0:
        facing = dot(n, Vector(viewpoint[0] - own.x, viewpoint[1] - own.y, viewpoint[2] - own.z))
    leverage = patch.aside * patch.aside / patch.width + patch.along * patch.along / patch.length
    variance = patch.thickness * (1 + leverage / around.size)
    # A hole in a plane is no change. In foliage or on a scan line, a gap is all that one can see.
    is_sheet = (patch.thickness < _SHEET * patch.width) & (patch.width > _SHEET * patch.length)
    gap = kl.where(
        is_sheet, 0, max(math.sqrt(dot(step, step)) / patch.radius - _USUAL_GAP, 0) * gap_weight
    )
    distance = kl.where(facing < 0, -patch.across, patch.across)
    kl.store(found.distance, first, count, distance * patch.radius)
    kl.store(found.deviation, first, count, math.sqrt(variance) * patch.radius)
    kl.store(found.gap, first, count, gap)
    kl.store(found.evidence, first, count, math.sqrt(distance * distance / variance + gap * gap))
    kl.store(found.radius, first, count, patch.radius)
    kl.store(found.normals, first, count, n.x)
    kl.store(found.normals + count, first, count, n.y)
    kl.store(found.normals + 2 * count, first, count, n.z)


@kl.kernel(kl.Scope.THREAD)
def mark_changes(
    index: int, around: Neighbourhoods, total: int, found: Measures, tuning: ChangeTuning,
    changed: kl.Pointer,
) -> None:  # fmt: skip
    """Threads may mark one point alike. The later scan's own roughness counts as well."""
    others = around.nearest + index * around.size
    point, heights, squares, reach = others[0], 0.0, 0.0, 0.0
    for rank in range(1, around.size):
        height = 0.0
        for axis in range(3):
            step = around.points[3 * others[rank] + axis] - around.points[3 * point + axis]
            height, reach = height + step * found.normals[axis * total + point], reach + step * step
        heights, squares = heights + height, squares + height * height
    roughness, evidence = (squares - heights * heights / around.size) / around.size, 0.0
    for rank in range(around.size):
        other = others[rank]
        distance, deviation, gap = found.distance[other], found.deviation[other], found.gap[other]
        if abs(distance) >= 0:  # not NaN
            squared = distance * distance / (deviation * deviation + roughness) + gap * gap
            evidence += min(math.sqrt(squared), tuning.most)
    # Where this scan is the denser, its points share one patch and so its errors.
    shared = max(1 - math.sqrt(reach / around.size) / found.radius[point], 0.0)
    if evidence > tuning.cut * (1 + tuning.crowded * shared) * around.size:
        for rank in range(around.size):
            other = others[rank]
            if found.evidence[other] > tuning.weak and abs(found.distance[other]) >= 0:
                changed[other] = True
