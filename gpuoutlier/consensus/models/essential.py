"""The motion between two known cameras: two rows of the rotation R, and a unit shift t.

Derived, in the frame: the fundamental matrix, the homography of infinity, and the target's epipole.
"""

import math

import numpy as np

from ...backend import language as kl
from ..cameras import CAMERA_SIZE, project, ray_at
from ..five_points import MOST_MATRICES, essential_matrices
from ..limits import CAMERAS
from ..model import Model
from ..rotations import motions, turned
from ..vectors import (
    Vector,
    cofactors,
    column_at,
    cross,
    dot,
    longest,
    minus,
    normalise,
    plus,
    times,
    unit,
    vector_at,
    write,
)
from .panorama import PANORAMA, homography_of_turn

_FUNDAMENTAL, _INFINITY, _EPIPOLE, _SIZE = 9, 18, 27, 30
_SLACK = 0.002  # radians by which noise may put a far point of the sample beyond infinity


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    count = essential_matrices(sample, params + _FUNDAMENTAL, _SIZE)
    for solution in range(count):
        _decompose(sample, params + solution * _SIZE)
    for solution in range(count, MOST_MATRICES):
        for k in range(9):
            params[solution * _SIZE + k] = math.nan


@kl.subroutine
def _decompose(sample: kl.Pointer, params: kl.Pointer) -> None:
    """Of E's four poses, that with the sample in front of both cameras; NaN if there is none.

    With E = [t]x R and |t| = 1, its cofactors are t t' R, and R is those less [t]x E.
    """
    matrix, minors, agreement = params + _FUNDAMENTAL, params + _INFINITY, kl.lanes(0, np.float64)
    normalise(matrix, 9)  # which is E over the root of 2
    cofactors(matrix, minors)
    t = unit(longest(column_at(minors), column_at(minors + 1), column_at(minors + 2)))
    a, b, c = vector_at(matrix), vector_at(matrix + 3), vector_at(matrix + 6)
    for k in range(5):
        ray = ray_at(sample + 4 * k)
        line = Vector(dot(a, ray), dot(b, ray), dot(c, ray))
        agreement += dot(line, cross(t, ray_at(sample + (4 * k + 2))))
    twist = times(t, kl.where(agreement > 0, 0 * agreement + math.sqrt(2), -math.sqrt(2)))
    first = minus(times(b, twist.z), times(c, twist.y))
    second = minus(times(c, twist.x), times(a, twist.z))
    write(plus(times(vector_at(minors), 2), first), params)
    write(plus(times(vector_at(minors + 3), 2), second), params + 3)
    least, most, side = 0 * agreement, 0 * agreement, 0 * agreement
    for k in range(5):
        source = unit(turned(params, ray_at(sample + 4 * k)))
        target = unit(ray_at(sample + (4 * k + 2)))
        normal = unit(cross(source, t))
        parallax = dot(normal, cross(source, target))
        least, most = min(least, parallax), max(most, parallax)
        side = min(side, dot(normal, cross(target, t)))
    in_front = (min(most, -least) < _SLACK) & (side > -_SLACK)
    sign = kl.where(most > -least, 0 * agreement + 1, -1)
    write(times(t, kl.where(in_front, sign, math.nan)), params + 6)


@kl.subroutine
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    infinity = params + _INFINITY
    homography_of_turn(params, limits, infinity)
    normalise(params + 6, 3)
    epipole = project(limits + (CAMERAS + CAMERA_SIZE), vector_at(params + 6))
    write(epipole, params + _EPIPOLE)
    for k in range(3):
        line, column = cross(epipole, column_at(infinity + k)), params + (_FUNDAMENTAL + k)
        column[0], column[3], column[6] = line.x, line.y, line.z


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    """Sampson's distance; more for a match behind a camera, by how far along its line it strays.

    What is in front lies between the point at infinity and the epipole. So the score settles the
    sign of t, and a far point that noise has put just behind is still an inlier.
    """
    x, y, u, v = row[0], row[1], row[2], row[3]
    f, h, e = params + _FUNDAMENTAL, params + _INFINITY, params + _EPIPOLE
    a, b = f[2] + f[0] * x + f[1] * y, f[5] + f[3] * x + f[4] * y
    c, d = f[6] + f[0] * u + f[3] * v, f[7] + f[1] * u + f[4] * v
    error, along = f[8] + f[6] * x + f[7] * y + a * u + b * v, a * v - b * u
    far = Vector(h[2] + h[0] * x + h[1] * y, h[5] + h[3] * x + h[4] * y, h[8] + h[6] * x + h[7] * y)
    behind = min(far.z * along + far.x * b - far.y * a, e[1] * a - e[0] * b - e[2] * along)
    behind = min(behind, 0)
    size = math.sqrt((error * error + behind * behind) / (a * a + b * b + c * c + d * d))
    out[0] = kl.where(error < 0, -size, size)


def pose(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return motions(params)


def publish(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.cross(params[:, 6:, None], motions(params)[:, :3, :3], axis=1)


ESSENTIAL = Model(
    name="essential", dimension=2, matches=True, cameras=2, sample_size=5, solutions=MOST_MATRICES,
    parameters=9, derived=_SIZE - 9, freedom=5, solve=solve, tidy=tidy, residual=residual,
    publish=publish, pose=pose, simpler=PANORAMA,
)  # fmt: skip
