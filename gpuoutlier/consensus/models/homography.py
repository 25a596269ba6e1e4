"""A homography, row by row. Its cofactors are derived, and map the target back."""

import dataclasses
import math

import numpy as np

from ...backend import language as kl
from ..model import Model
from ..vectors import Vector, cofactors, cross, dot, normalise, plus, times, write
from .frames import transforms
from .line2d import LINE_2D


@kl.element
def _point(row: kl.Pointer) -> Vector:
    return Vector(row[0], row[1], 1.0)


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    """Three matches are a projective basis, and the fourth weighs its vectors."""
    p1, p2, p3, p4 = _point(sample), _point(sample + 4), _point(sample + 8), _point(sample + 12)
    q1, q2 = _point(sample + 2), _point(sample + 6)
    q3, q4 = _point(sample + 10), _point(sample + 14)
    a, b, c = cross(p2, p3), cross(p3, p1), cross(p1, p2)
    of_a, of_b = dot(cross(q2, q3), q4) / dot(a, p4), dot(cross(q3, q1), q4) / dot(b, p4)
    of_c, whole = dot(cross(q1, q2), q4) / dot(c, p4), dot(cross(q1, q2), q3) * dot(c, p3)
    # In a real view no point crosses the horizon, so all four triangles turn alike.
    in_front = (of_a * whole > 0) & (of_b * whole > 0) & (of_c * whole > 0)
    a, b, c = times(a, kl.where(in_front, of_a, math.nan)), times(b, of_b), times(c, of_c)
    write(plus(plus(times(a, q1.x), times(b, q2.x)), times(c, q3.x)), params)
    write(plus(plus(times(a, q1.y), times(b, q2.y)), times(c, q3.y)), params + 3)
    write(plus(plus(a, b), c), params + 6)


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    normalise(params, 9)
    cofactors(params, params + 9)


@kl.element
def _transfer(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> kl.Lanes:
    """Writes the forward error. Returns the backward one over it, squared."""
    x, y, u, v = row[0], row[1], row[2], row[3]
    there = 1 / (params[8] + params[6] * x + params[7] * y)
    du = (params[2] + params[0] * x + params[1] * y) * there - u
    dv = (params[5] + params[3] * x + params[4] * y) * there - v
    depth = params[17] + params[11] * u + params[14] * v
    dx = params[15] + params[9] * u + params[12] * v - depth * x
    dy = params[16] + params[10] * u + params[13] * v - depth * y
    out[0], out[1] = du, dv
    return (dx * dx + dy * dy) / ((du * du + dv * dv + 1e-30) * (depth * depth))


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    """The forward error, stretched to the root mean square of the two transfer errors."""
    stretch = math.sqrt(0.5 + 0.5 * _transfer(params, row, out))
    out[0], out[1] = out[0] * stretch, out[1] * stretch


@kl.element
def geometric_residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    """About how far both ends must move, which compares with Sampson's distance."""
    shrink = math.sqrt(1 - 1 / (1 + _transfer(params, row, out)))
    out[0], out[1] = out[0] * shrink, out[1] * shrink


def publish(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    matrices = transforms(params.reshape(-1, 3, 3), centres, scales)
    corner = matrices[:, 2:, 2:]
    return matrices / np.where(corner == 0, 1, corner)


HOMOGRAPHY = Model(
    name="homography", dimension=2, matches=True, sample_size=4, parameters=9, derived=9,
    freedom=8, residuals=2, solve=solve, tidy=tidy, residual=residual, publish=publish,
    simpler=LINE_2D, collapses=False,
)  # fmt: skip
PLANAR_SCENE = dataclasses.replace(HOMOGRAPHY, residual=geometric_residual, simpler=None)
