"""The normal at each point, from the MCD of its neighbours.

The MCD picks the thinnest half of a neighbourhood, which at an edge is one face. The plane is then
fitted again to every neighbour near that face, so that little precision is lost. Close to an edge
even that plane leans, so a point may take the plane of a neighbour, or of a neighbour's neighbour.
"""

import math
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..covariance.concentration import Estimate, estimate_in, estimate_size
from ..covariance.subsets import Subsets, choose_least, concentrate, keep_where, rank_by, refit
from ..covariance.turns import run_in_turns
from ..regression.solve import combine, copy, squared_distance
from .nearest import Ordered
from .patches import Neighbourhoods, Symmetric, Vector, rows_of, top_eigenvector, variance_along

_STARTS = 4
_STEPS = 2
_REFITS = 2
_HOPS = 2
_NEAR = 5.0  # deviations from the plane within which a neighbour is fitted again
_FAR = 4.5  # beyond which the point itself is an outlier
_THIN = 1.8  # how much the thinnest half understates the deviation
_THICKNESS = 8.0  # the cost of a plane twice as thick as usual, in squared deviations of the point
_SAME_FACE = 0.98  # the cosine of about 11 degrees
# How much farther all the neighbours may spread along a normal than along the plain one. At an
# edge that is under 2. A scan line or a clump that passes for the clean half gives far more.
_WIDER = 2.0
_NARROWER = 0.7  # And the clean part must be this wide, beside the whole, across its length.
_ROUNDING = 1e-6  # of a neighbourhood's radius


_NONE_GIVEN = kl.Fixed(0)
_AXES, _PLANE, _ESTIMATE = kl.Fixed(3), kl.Fixed(5), kl.Fixed(estimate_size(3))


class Credit(NamedTuple):
    """Variances, for each point, that say which planes to believe."""

    width: kl.Pointer  # of its plane's own points
    narrowest: kl.Pointer  # that a plane's points may be
    thickest: kl.Pointer  # that its neighbours may be along a normal


class Scratch(NamedTuple):
    """For each of the teams."""

    rows: kl.Pointer
    keys: kl.Pointer
    teams: int


def find_normals(device: Device, points: Array, count: int, robust: bool) -> tuple[Array, Array]:
    """`points` is finite, float64 and of shape (n, 3). Returns normals and outlier flags."""
    xp, total = device.xp, len(points)
    cloud, tasks = Ordered.of(device, points), -(-total // kl.LANES)
    order = cloud.order
    around = Neighbourhoods(cloud.points, cloud.neighbours(device, count), total, count)
    cells = count * kl.LANES
    teams = max(1, min(tasks, device.most_teams, device.workspace // (28 * cells)))
    scratch = Scratch(
        device.scratch(teams * 3 * cells, np.float64),
        device.scratch(teams * cells, np.int32),
        teams,
    )
    planes = xp.empty((total, 5))  # the normal, its offset from the point, and the deviation
    credit = Credit(*xp.empty((3, total)))
    run_in_turns(
        device, fit_planes, teams, tasks, scratch, around, int(robust), xp.full(3, _ROUNDING**2),
        planes, credit, cost=(1000.0 if robust else 200.0) * count, warps=1,
    )  # fmt: skip
    owners = xp.arange(total)
    for _ in range(_HOPS if robust else 0):
        offered, owners = owners, xp.empty(total, np.int64)
        device.run(choose_faces, total, around, planes, offered, owners, cost=5.0 * count)
    normals, outliers = xp.empty((total, 3)), xp.empty(total, bool)
    device.run(
        read_planes, total, around, planes, credit, owners, order, normals, outliers, cost=40
    )
    return normals, outliers


@kl.routine
def _gather(around: Neighbourhoods, task: int, rows: kl.Pointer) -> kl.Lanes:
    """The neighbours, nearest first, from the point and in units of their reach. Returns that."""
    own = rows_of(task, around.length)
    for k in range(around.size):
        places = kl.cast(kl.gather(around.nearest + k, own * around.size), np.int64) * 3
        for axis in range(3):
            rows[3 * k + axis] = kl.gather(around.points + axis, places)
    squared = kl.lanes(0, np.float64)
    for axis in range(3):
        step = rows[3 * (around.size - 1) + axis] - rows[axis]
        squared += step * step
    reach = math.sqrt(kl.where(squared > 0, squared, 1))
    scale = 1 / reach
    for axis in range(3):
        centre = rows[axis]
        for k in range(around.size):
            rows[3 * k + axis] = (rows[3 * k + axis] - centre) * scale
    return reach


@kl.routine
def thinnest_direction(whitening: kl.Pointer, normal: kl.Pointer) -> None:
    """The top eigenvector of the inverse covariance."""
    w = whitening
    xx, yy, zz = w[0] * w[0] + w[3] * w[3] + w[6] * w[6], w[4] * w[4] + w[7] * w[7], w[8] * w[8]
    top = top_eigenvector(
        Symmetric(xx, yy, zz, w[3] * w[4] + w[6] * w[7], w[6] * w[8], w[7] * w[8])
    )
    normal[0], normal[1], normal[2] = top.x, top.y, top.z


@kl.element
def _describe_plane(estimate: Estimate, widening: kl.Lanes, plane: kl.Pointer) -> None:
    """The normal, the plane's offset from the point, and the deviation across it."""
    thinnest_direction(estimate.whitening, plane)
    plane[3] = combine(plane, estimate.coefficients, 3)
    plane[4] = widening / math.sqrt(squared_distance(estimate.whitening, plane, 3))


@kl.element
def _fit_chosen(subsets: Subsets, estimate: Estimate, plane: kl.Pointer) -> None:
    """The plane through the rows whose keys are zero."""
    refit(subsets, kl.lanes(0, np.int32), estimate)
    _describe_plane(estimate, math.sqrt(estimate.gram[0] / max(estimate.gram[0] - 3, 1.0)), plane)


@kl.element
def _spread(estimate: Estimate) -> Symmetric:
    c = estimate.covariance
    return Symmetric(c[0], c[4], c[8], c[3], c[6], c[7])


@kl.element
def _width(estimate: Estimate, plane: kl.Pointer) -> kl.Lanes:
    """The middle eigenvalue, from the least, the trace and the sum of the principal minors."""
    c = _spread(estimate)
    least = variance_along(c, Vector(plane[0], plane[1], plane[2]))
    rest = c.xx + c.yy + c.zz - least
    minors = c.xx * c.yy + c.xx * c.zz + c.yy * c.zz - c.xy * c.xy - c.xz * c.xz - c.yz * c.yz
    return 0.5 * (rest - math.sqrt(max(rest * rest - 4 * (minors - least * rest), 0)))


@kl.routine
def _first_guess(subsets: Subsets, start: int) -> None:
    """Rank from the point; or from halfway to one of the far neighbours, which lie on all sides."""
    far = subsets.rows + 3 * (subsets.length - max(start, 1))
    for k in range(subsets.length):
        squared = kl.lanes(k if start == 0 else 0, np.float64)
        for axis in range(3 if start > 0 else 0):
            step = subsets.rows[3 * k + axis] - 0.5 * far[axis]
            squared += step * step
        rank_by(subsets, k, squared)


@kl.element
def _thinnest_half(subsets: Subsets, estimate: Estimate, best: Estimate) -> None:
    half, sharpest = (subsets.length + 4) // 2, kl.lanes(-1, np.float64)
    for start in range(_STARTS):
        _first_guess(subsets, start)
        sharpness = refit(subsets, choose_least(subsets, max(half // 2, 4)), estimate)
        for _ in range(_STEPS):
            sharpness = concentrate(subsets, half, estimate)
        keep_where(sharpness > sharpest, estimate, _AXES, best)
        sharpest = max(sharpest, sharpness)


@kl.kernel(kl.Scope.BLOCK)
def fit_planes(
    team: int, begin: int, end: int, scratch: Scratch, around: Neighbourhoods, robust: int,
    floors: kl.Pointer, planes: kl.Pointer, credit: Credit,
) -> None:  # fmt: skip
    """A task is 32 points, one in each lane."""
    rows, size = kl.as_lanes(scratch.rows) + team * 3 * around.size, around.size
    subsets = Subsets(rows, size, _AXES, kl.as_lanes(scratch.keys) + team * size, _NONE_GIVEN)
    room, other_room = kl.local(_ESTIMATE, np.float64), kl.local(_ESTIMATE, np.float64)
    estimate, best = estimate_in(room, _AXES, floors), estimate_in(other_room, _AXES, floors)
    plane, plain, tasks = kl.local(_PLANE, np.float64), kl.local(_PLANE, np.float64), end - begin
    for task in range(
        begin + team * tasks // scratch.teams, begin + (team + 1) * tasks // scratch.teams
    ):
        reach = _gather(around, task, rows)
        for k in range(size):
            subsets.keys[k] = 0
        _fit_chosen(subsets, estimate, plain)
        spread, width = _spread(estimate), _width(estimate, plain)
        narrowest = _NARROWER * _NARROWER * width
        most = _WIDER * _WIDER * variance_along(spread, Vector(plain[0], plain[1], plain[2]))
        copy(plain, _PLANE, plane)
        if robust != 0:
            _thinnest_half(subsets, estimate, best)
            _describe_plane(best, _THIN, plane)
            for _ in range(_REFITS):
                for k in range(size):
                    away = abs(combine(plane, rows + 3 * k, 3) - plane[3])
                    subsets.keys[k] = away > _NEAR * plane[4]
                _fit_chosen(subsets, estimate, plane)
            is_credible = variance_along(spread, Vector(plane[0], plane[1], plane[2])) <= most
            own_width = _width(estimate, plane)
            is_credible &= own_width >= narrowest
            width = kl.where(is_credible, own_width, width)
            for k in range(_PLANE):
                plane[k] = kl.where(is_credible, plane[k], plain[k])
        kl.store(credit.width, task * kl.LANES, around.length, width * reach * reach)
        kl.store(credit.narrowest, task * kl.LANES, around.length, narrowest * reach * reach)
        kl.store(credit.thickest, task * kl.LANES, around.length, most * reach * reach)
        plane[3], plane[4] = plane[3] * reach, plane[4] * reach
        own = kl.cast(kl.lane_index(), np.int64) + task * kl.LANES
        for k in range(5):
            kl.scatter(planes + k, 5 * own, plane[k], own < around.length)


@kl.element
def _across(points: kl.Pointer, planes: kl.Pointer, point: int, owner: int) -> float:
    """How far a point lies from another's plane."""
    plane, distance = planes + 5 * owner, -planes[5 * owner + 3]
    for axis in range(3):
        distance += plane[axis] * (points[3 * point + axis] - points[3 * owner + axis])
    return distance


@kl.kernel(kl.Scope.THREAD)
def choose_faces(
    point: int, around: Neighbourhoods, planes: kl.Pointer, offered: kl.Pointer, owners: kl.Pointer
) -> None:
    """Away from an edge the planes are cleaner. Take the thinnest on offer that fits the point."""
    others, precision = around.nearest + point * around.size, 0.0
    for k in range(around.size):
        precision += 1 / planes[5 * offered[others[k]] + 4]
    precision, least, best = precision / around.size, 1e300, point
    for k in range(around.size):
        owner = offered[others[k]]
        away = _across(around.points, planes, point, owner) * precision
        cost = away * away + _THICKNESS * max(planes[5 * owner + 4] * precision, 1.0)
        if cost < least:
            best, least = owner, cost
    owners[point] = best


@kl.kernel(kl.Scope.THREAD)
def read_planes(
    point: int, around: Neighbourhoods, planes: kl.Pointer, credit: Credit, owners: kl.Pointer,
    order: kl.Pointer, normals: kl.Pointer, outliers: kl.Pointer,
) -> None:  # fmt: skip
    points, owner = around.points, owners[point]
    own, theirs = planes + 5 * point, planes + 5 * owner
    # On a smooth surface the planes agree, and the point's own is the best centred.
    agree = abs(own[0] * theirs[0] + own[1] * theirs[1] + own[2] * theirs[2]) > _SAME_FACE
    if agree or credit.width[owner] < credit.narrowest[point]:
        owner = point
    else:
        total, squares = 0.0, 0.0
        for k in range(around.size):
            away = _across(points, planes, around.nearest[point * around.size + k], owner)
            total, squares = total + away, squares + away * away
        if squares - total * total / around.size > credit.thickest[point] * around.size:
            owner = point
    copy(planes + 5 * owner, 3, normals + 3 * order[point])
    outliers[order[point]] = (
        abs(_across(points, planes, point, owner)) > _FAR * planes[5 * owner + 4]
    )
