"""The normal at each point, from the MCD of its neighbours.

The MCD picks the thinnest half of a neighbourhood, which at an edge is one face. The plane is then
fitted again to every neighbour near that face, so that little precision is lost. Close to an edge
even that plane leans, so a point may take the plane of a neighbour, or of a neighbour's neighbour.
"""

import math
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..covariance.concentration import (
    DISTANCE,
    ELIGIBLE,
    WEIGHT,
    Estimate,
    Regression,
    Table,
    concentrate,
    keep_nearest,
    refit,
    row_at,
)
from ..covariance.search import (
    McdScratch,
    estimate_of,
    location_and_scatter,
    make_mcd_scratch,
    table_of,
)
from ..covariance.turns import run_in_turns
from ..regression.solve import combine, copy
from .nearest import nearest_neighbours

_STARTS = 4
_STEPS = 2
_REFITS = 2
_HOPS = 2
_NEAR = 5.0  # deviations from the plane within which a neighbour is fitted again
_FAR = 4.5  # beyond which the point itself is an outlier
_THIN = 1.8  # how much the thinnest half understates the deviation
_THICKNESS = 8.0  # the cost of a plane twice as thick as usual, in squared deviations of the point
_SAME_FACE = 0.98  # the cosine of about 11 degrees
_ROUNDING = 1e-6  # of a neighbourhood's radius


class Planes(NamedTuple):
    found: kl.Pointer  # for each point: the normal, the plane's offset from it, and the deviation
    spare: kl.Pointer  # 16 values a team
    floors: kl.Pointer


def find_normals(device: Device, points: Array, count: int, robust: bool) -> tuple[Array, Array]:
    """`points` is finite, float64 and of shape (n, 3). Returns normals and outlier flags."""
    xp, total, nearest = device.xp, len(points), nearest_neighbours(device, points, count)
    bench = make_mcd_scratch(device, total, count, 3)
    planes = Planes(xp.empty((total, 5)), xp.empty(16 * bench.teams), xp.full(3, _ROUNDING**2))
    run_in_turns(
        device, fit_planes, bench.teams, total, bench, points, nearest, count,
        location_and_scatter(3), int(robust), planes,
        cost=(4000.0 if robust else 1000.0) * bench.chunks, warps=bench.chunks,
    )  # fmt: skip
    owners = xp.arange(total)
    for _ in range(_HOPS if robust else 0):
        offered, owners = owners, xp.empty(total, np.int64)
        device.run(
            choose_faces, total, points, nearest, count, planes.found, offered, owners,
            cost=20.0 * count,
        )  # fmt: skip
    normals, outliers = xp.empty((total, 3)), xp.empty(total, bool)
    device.run(read_planes, total, points, planes.found, owners, normals, outliers, cost=10)
    return normals, outliers


@kl.element
def _gather(
    table: Table, fit: Regression, points: kl.Pointer, nearest: kl.Pointer, count: int
) -> float:
    """The neighbours, nearest first, from the point and in units of their reach. Returns that."""
    own, farthest = points + 3 * nearest[0], points + 3 * nearest[count - 1]
    squared = 0.0
    for axis in range(3):
        squared += (farthest[axis] - own[axis]) * (farthest[axis] - own[axis])
    scale = 1 / math.sqrt(squared) if squared > 0 else 1.0
    kl.block_sync()
    for chunk in kl.spread(table.chunks):
        row, present = row_at(table, chunk), kl.lane_index() < count - chunk * kl.LANES
        row[ELIGIBLE], row[fit.first_term] = present, 1.0
        places = kl.cast(kl.load(nearest, 1, chunk * kl.LANES, count), np.int64) * 3
        for axis in range(3):
            row[fit.first_response + axis] = (kl.gather(points + axis, places) - own[axis]) * scale
    return 1 / scale


@kl.element
def thinnest_direction(whitening: kl.Pointer, work: kl.Pointer, normal: kl.Pointer) -> None:
    """The top eigenvector of the inverse covariance, by squaring that matrix repeatedly."""
    for a in range(3):
        for b in range(3):
            total = 0.0
            for k in range(3):
                total += whitening[3 * k + a] * whitening[3 * k + b]
            work[3 * a + b] = total
    for _ in range(7):
        scale = 1 / (work[0] + work[4] + work[8])
        xx, yy, zz = work[0] * scale, work[4] * scale, work[8] * scale
        xy, xz, yz = work[1] * scale, work[2] * scale, work[5] * scale
        work[0], work[4] = xx * xx + xy * xy + xz * xz, xy * xy + yy * yy + yz * yz
        work[8], work[1] = xz * xz + yz * yz + zz * zz, xy * (xx + yy) + xz * yz
        work[2], work[5] = xz * (xx + zz) + xy * yz, yz * (yy + zz) + xy * xz
        if work[0] + work[4] + work[8] > 1 - 1e-9:
            break
    work[3], work[6], work[7] = work[1], work[2], work[5]
    row = work + (0 if work[0] >= max(work[4], work[8]) else 3 if work[4] >= work[8] else 6)
    length = math.sqrt(row[0] * row[0] + row[1] * row[1] + row[2] * row[2])
    for axis in range(3):
        normal[axis] = row[axis] / length


@kl.element
def _describe_plane(estimate: Estimate, work: kl.Pointer, plane: kl.Pointer) -> None:
    """The normal, the plane's offset from the point, and the deviation across it."""
    thinnest_direction(estimate.whitening, work, plane)
    offset, precision = 0.0, 0.0
    for a in range(3):
        offset += plane[a] * estimate.coefficients[a]
        along = 0.0
        for b in range(a + 1):
            along += estimate.whitening[3 * a + b] * plane[b]
        precision += along * along
    plane[3], plane[4] = offset, 1 / math.sqrt(precision)


@kl.element
def _first_guess(table: Table, fit: Regression, start: int, count: int, half: int) -> None:
    """The nearest few; or the half around one of the far neighbours, which lie on all sides."""
    far = count - start
    for chunk in kl.spread(table.chunks):
        row_at(table, chunk)[DISTANCE] = kl.lane_index() + chunk * kl.LANES
    if start > 0:
        for chunk in kl.spread(table.chunks):
            row_at(table, chunk)[DISTANCE] = 0.0
        for axis in range(3):
            found = kl.lanes(0, np.float64)
            for chunk in kl.spread(table.chunks):
                value = row_at(table, chunk)[fit.first_response + axis]
                found += kl.where(kl.lane_index() == far - chunk * kl.LANES, value, 0)
            centre = 0.5 * kl.block_sum(found)
            for chunk in kl.spread(table.chunks):
                row = row_at(table, chunk)
                step = row[fit.first_response + axis] - centre
                row[DISTANCE] += step * step
    keep_nearest(table, max(half // 2, 4))


@kl.kernel(kl.Scope.BLOCK)
def fit_planes(
    team: int, begin: int, end: int, bench: McdScratch, points: kl.Pointer, nearest: kl.Pointer,
    count: int, fit: Regression, robust: int, planes: Planes,
) -> None:  # fmt: skip
    table, estimate = table_of(bench, team, 3, count), estimate_of(bench, team, 3, planes.floors)
    work, half = planes.spare + 16 * team, (count + 4) // 2
    best, tasks = work + 9, end - begin
    for turn in range(team * tasks // bench.teams, (team + 1) * tasks // bench.teams):
        task = begin + turn
        reach = _gather(table, fit, points, nearest + task * count, count)
        for start in range(_STARTS if robust != 0 else 0):
            _first_guess(table, fit, start, count, half)
            for _ in range(_STEPS):
                concentrate(table, fit, estimate, half)
            refit(table, fit, estimate)
            if kl.leader() and (start == 0 or estimate.log_determinant[0] < best[5]):
                _describe_plane(estimate, work, best)
                best[4], best[5] = best[4] * _THIN, estimate.log_determinant[0]
        for _ in range(_REFITS if robust != 0 else 1):
            kl.block_sync()
            for chunk in kl.spread(table.chunks):
                row = row_at(table, chunk)
                row[WEIGHT] = row[ELIGIBLE]
                if robust != 0:
                    across = abs(combine(best, row + fit.first_response, 3) - best[3])
                    row[WEIGHT] = kl.where(across <= _NEAR * best[4], row[ELIGIBLE], 0)
            refit(table, fit, estimate)
            if kl.leader():
                _describe_plane(estimate, work, best)
                best[4] *= math.sqrt(estimate.gram[0] / max(estimate.gram[0] - 3, 1.0))
        if kl.leader():
            best[3], best[4] = best[3] * reach, best[4] * reach
            copy(best, 5, planes.found + 5 * task)


@kl.element
def _across(points: kl.Pointer, planes: kl.Pointer, point: int, owner: int) -> float:
    """How far a point lies from another's plane."""
    plane, distance = planes + 5 * owner, -planes[5 * owner + 3]
    for axis in range(3):
        distance += plane[axis] * (points[3 * point + axis] - points[3 * owner + axis])
    return distance


@kl.kernel(kl.Scope.THREAD)
def choose_faces(
    point: int, points: kl.Pointer, nearest: kl.Pointer, count: int, planes: kl.Pointer,
    offered: kl.Pointer, owners: kl.Pointer,
) -> None:  # fmt: skip
    """Away from an edge the planes are cleaner. Take the thinnest on offer that fits the point."""
    others, precision = nearest + point * count, 0.0
    for k in range(count):
        precision += 1 / planes[5 * offered[others[k]] + 4]
    least = 1e300
    for k in range(count):
        owner = offered[others[k]]
        away = _across(points, planes, point, owner) * precision / count
        cost = away * away + _THICKNESS * max(planes[5 * owner + 4] * precision / count, 1.0)
        if cost < least:
            owners[point], least = owner, cost


@kl.kernel(kl.Scope.THREAD)
def read_planes(
    point: int, points: kl.Pointer, planes: kl.Pointer, owners: kl.Pointer, normals: kl.Pointer,
    outliers: kl.Pointer,
) -> None:  # fmt: skip
    owner = owners[point]
    own, theirs = planes + 5 * point, planes + 5 * owner
    # On a smooth surface the planes agree, and the point's own is the best centred.
    if abs(own[0] * theirs[0] + own[1] * theirs[1] + own[2] * theirs[2]) > _SAME_FACE:
        owner = point
    copy(planes + 5 * owner, 3, normals + 3 * point)
    outliers[point] = abs(_across(points, planes, point, owner)) > _FAR * planes[5 * owner + 4]
