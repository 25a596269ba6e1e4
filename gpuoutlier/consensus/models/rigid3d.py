"""A rotation and a shift in space: two rows of the rotation, the shift, and the third row."""

import math

import numpy as np

from ...backend import language as kl
from ..model import Model
from ..rotations import straighten, turn_triangle, turned
from ..vectors import Vector, dot, minus, plus, times, vector_at, write
from .frames import affinities
from .line3d import LINE_3D


@kl.element
def _alike(one: Vector, other: Vector) -> kl.Lanes:
    """Whether two sides are within about an eighth of each other's length."""
    return abs(dot(one, one) - dot(other, other)) < 0.125 * (dot(one, one) + dot(other, other))


@kl.element
def congruent(pa: Vector, pb: Vector, qa: Vector, qb: Vector) -> kl.Lanes:
    return _alike(pa, qa) & _alike(pb, qb) & _alike(minus(pa, pb), minus(qa, qb))


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    p, q = vector_at(sample), vector_at(sample + 3)
    pa, qa = minus(vector_at(sample + 6), p), minus(vector_at(sample + 9), q)
    pb, qb = minus(vector_at(sample + 12), p), minus(vector_at(sample + 15), q)
    turn_triangle(pa, pb, qa, qb, params)
    p, q = plus(p, times(plus(pa, pb), 1 / 3)), plus(q, times(plus(qa, qb), 1 / 3))
    write(minus(q, turned(params, p)), params + 6)
    params[6] = kl.where(congruent(pa, pb, qa, qb), params[6], math.nan)


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    write(straighten(params), params + 9)


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    source = vector_at(row)
    out[0] = dot(vector_at(params), source) + params[6] - row[3]
    out[1] = dot(vector_at(params + 3), source) + params[7] - row[4]
    out[2] = dot(vector_at(params + 9), source) + params[8] - row[5]


def publish(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    first, second = params[:, :3], params[:, 3:6]
    rows = np.hstack([first, second, np.cross(first, second), params[:, 6:]])
    return affinities(rows, centres, scales)


# Matches between scans are often 98% wrong, and most samples fail before they cost a score.
RIGID_3D = Model(
    name="rigid", dimension=3, matches=True, in_target=True, sample_size=3, parameters=9,
    derived=3, freedom=6, residuals=3, max_trials=1_000_000,
    solve=solve, tidy=tidy, residual=residual, publish=publish, simpler=LINE_3D, collapses=False,
)  # fmt: skip
