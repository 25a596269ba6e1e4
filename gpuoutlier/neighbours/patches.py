"""The shape of a few neighbours, and where a point lies beside them, for 32 points at a time."""

import math
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl

_LEAST_VARIANCE = 0.04**2  # of a patch's whole variance. A few points cannot show it to be flatter.


class Neighbourhoods(NamedTuple):
    points: kl.Pointer
    nearest: kl.Pointer  # int32 (length, size)
    length: int
    size: int


class Symmetric(NamedTuple):
    xx: kl.Lanes
    yy: kl.Lanes
    zz: kl.Lanes
    xy: kl.Lanes
    xz: kl.Lanes
    yz: kl.Lanes


class Vector(NamedTuple):
    x: kl.Lanes
    y: kl.Lanes
    z: kl.Lanes


class Patch(NamedTuple):
    """Lengths are in units of `radius`, so the three variances add up to about one."""

    radius: kl.Lanes  # the root mean square distance of the neighbours from their mean
    normal: Vector
    thickness: kl.Lanes  # the variances along its axes, from the least
    width: kl.Lanes
    length: kl.Lanes
    across: kl.Lanes  # the point's offset from the mean, along the same axes
    aside: kl.Lanes
    along: kl.Lanes


@kl.element
def dot(a: Vector, b: Vector) -> kl.Lanes:
    return a.x * b.x + a.y * b.y + a.z * b.z


@kl.element
def variance_along(m: Symmetric, v: Vector) -> kl.Lanes:
    mixed = m.xy * v.x * v.y + m.xz * v.x * v.z + m.yz * v.y * v.z
    return m.xx * v.x * v.x + m.yy * v.y * v.y + m.zz * v.z * v.z + 2 * mixed


@kl.element
def top_eigenvector(m: Symmetric) -> Vector:
    """By squaring the matrix repeatedly."""
    xx, yy, zz, xy, xz, yz = m.xx, m.yy, m.zz, m.xy, m.xz, m.yz
    for _ in range(7):
        scale = 1 / (xx + yy + zz)
        a, b, c, d, e, f = xx * scale, yy * scale, zz * scale, xy * scale, xz * scale, yz * scale
        xx, yy, zz = a * a + d * d + e * e, d * d + b * b + f * f, e * e + f * f + c * c
        xy, xz, yz = d * (a + b) + e * f, e * (a + c) + d * f, f * (b + c) + d * e
    by_x, by_y = xx >= max(yy, zz), yy >= zz
    x = kl.where(by_x, xx, kl.where(by_y, xy, xz))
    y = kl.where(by_x, xy, kl.where(by_y, yy, yz))
    z = kl.where(by_x, xz, kl.where(by_y, yz, zz))
    inverse = 1 / math.sqrt(x * x + y * y + z * z)
    return Vector(x * inverse, y * inverse, z * inverse)


@kl.element
def rows_of(task: int, length: int) -> kl.Lanes:
    """The last row stands in for those beyond it."""
    return min(kl.cast(kl.lane_index(), np.int64) + task * kl.LANES, length - 1)


@kl.element
def point_at(points: kl.Pointer, rows: kl.Lanes) -> Vector:
    places = kl.cast(rows, np.int64) * 3
    return Vector(
        kl.gather(points, places), kl.gather(points + 1, places), kl.gather(points + 2, places)
    )


@kl.element
def neighbour(around: Neighbourhoods, rows: kl.Lanes, rank: int) -> Vector:
    return point_at(around.points, kl.gather(around.nearest + rank, rows * around.size))


@kl.element
def minus(a: Vector, b: Vector) -> Vector:
    return Vector(a.x - b.x, a.y - b.y, a.z - b.z)


@kl.element
def patch_of(around: Neighbourhoods, rows: kl.Lanes, start: int, stop: int, own: Vector) -> Patch:
    """Of the neighbours with ranks from `start` to `stop`."""
    origin, zero = neighbour(around, rows, start), kl.lanes(0, np.float64)
    x, y, z, xx, yy, zz, xy, xz, yz = zero, zero, zero, zero, zero, zero, zero, zero, zero
    for rank in range(start + 1, stop):
        p = minus(neighbour(around, rows, rank), origin)
        x, y, z = x + p.x, y + p.y, z + p.z
        xx, yy, zz = xx + p.x * p.x, yy + p.y * p.y, zz + p.z * p.z
        xy, xz, yz = xy + p.x * p.y, xz + p.x * p.z, yz + p.y * p.z
    share = 1 / (stop - start)
    mean = Vector(x * share, y * share, z * share)
    total = max(xx + yy + zz - dot(Vector(x, y, z), mean), 1e-200)
    scale, radius = 1 / total, math.sqrt(total * share)
    c = Symmetric(
        (xx - x * mean.x) * scale + _LEAST_VARIANCE, (yy - y * mean.y) * scale + _LEAST_VARIANCE,
        (zz - z * mean.z) * scale + _LEAST_VARIANCE, (xy - x * mean.y) * scale,
        (xz - x * mean.z) * scale, (yz - y * mean.z) * scale,
    )  # fmt: skip
    n = top_eigenvector(_adjugate(c))
    thickness = variance_along(c, n)
    axis = top_eigenvector(_without(c, n, thickness))
    length, offset, unit = variance_along(c, axis), minus(minus(own, origin), mean), 1 / radius
    side = Vector(
        n.y * axis.z - n.z * axis.y, n.z * axis.x - n.x * axis.z, n.x * axis.y - n.y * axis.x
    )
    return Patch(
        radius, n, thickness, max(c.xx + c.yy + c.zz - thickness - length, thickness), length,
        dot(offset, n) * unit, dot(offset, side) * unit, dot(offset, axis) * unit,
    )  # fmt: skip


@kl.element
def _adjugate(m: Symmetric) -> Symmetric:
    return Symmetric(
        m.yy * m.zz - m.yz * m.yz, m.xx * m.zz - m.xz * m.xz, m.xx * m.yy - m.xy * m.xy,
        m.xz * m.yz - m.xy * m.zz, m.xy * m.yz - m.xz * m.yy, m.xy * m.xz - m.xx * m.yz,
    )  # fmt: skip


@kl.element
def _without(m: Symmetric, v: Vector, variance: kl.Lanes) -> Symmetric:
    x, y, z = variance * v.x, variance * v.y, variance * v.z
    return Symmetric(
        m.xx - x * v.x, m.yy - y * v.y, m.zz - z * v.z, m.xy - x * v.y, m.xz - x * v.z,
        m.yz - y * v.z,
    )  # fmt: skip


def describe_patches(
    device: Device, points: Array, nearest: Array, queries: Array, start: int = 0,
    stop: int | None = None,
) -> Patch:  # fmt: skip
    """As arrays. `nearest` has a row of indices into `points` for each query."""
    count, size = nearest.shape
    fields = device.xp.empty((10, count))
    around = Neighbourhoods(points, nearest, count, size)
    device.run(
        store_patches, -(-count // kl.LANES), around, queries, start, min(stop or size, size),
        fields, cost=1000 + 100.0 * size,
    )  # fmt: skip
    return Patch(fields[0], Vector(*fields[1:4]), *fields[4:])


@kl.kernel(kl.Scope.WARP)
def store_patches(
    task: int, around: Neighbourhoods, queries: kl.Pointer, start: int, stop: int,
    fields: kl.Pointer,
) -> None:  # fmt: skip
    rows, first, count = rows_of(task, around.length), task * kl.LANES, around.length
    patch = patch_of(around, rows, start, stop, point_at(queries, rows))
    kl.store(fields, first, count, patch.radius)
    kl.store(fields + count, first, count, patch.normal.x)
    kl.store(fields + 2 * count, first, count, patch.normal.y)
    kl.store(fields + 3 * count, first, count, patch.normal.z)
    kl.store(fields + 4 * count, first, count, patch.thickness)
    kl.store(fields + 5 * count, first, count, patch.width)
    kl.store(fields + 6 * count, first, count, patch.length)
    kl.store(fields + 7 * count, first, count, patch.across)
    kl.store(fields + 8 * count, first, count, patch.aside)
    kl.store(fields + 9 * count, first, count, patch.along)
