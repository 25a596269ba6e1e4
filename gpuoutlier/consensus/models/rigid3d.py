"""A rotation and a shift in space: two rows of the rotation, the shift, and the third row."""

import math

import numpy as np

from ...backend import language as kl
from ..model import Model
from ..vectors import Vector, across, cross, dot, minus, plus, times, unit, vector_at, write
from .frames import affinities


@kl.element
def _alike(one: Vector, other: Vector) -> kl.Lanes:
    """Whether two sides are within about an eighth of each other's length."""
    return abs(dot(one, one) - dot(other, other)) < 0.125 * (dot(one, one) + dot(other, other))


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    """Turns the axes of one triangle into those of the other."""
    p, q = vector_at(sample), vector_at(sample + 3)
    pa, qa = minus(vector_at(sample + 6), p), minus(vector_at(sample + 9), q)
    pb, qb = minus(vector_at(sample + 12), p), minus(vector_at(sample + 15), q)
    p1, p2, q1, q2 = unit(pa), unit(cross(pa, pb)), unit(qa), unit(cross(qa, qb))
    p3, q3 = cross(p1, p2), cross(q1, q2)
    first = plus(plus(times(p1, q1.x), times(p2, q2.x)), times(p3, q3.x))
    second = plus(plus(times(p1, q1.y), times(p2, q2.y)), times(p3, q3.y))
    write(first, params)
    write(second, params + 3)
    p, q = plus(p, times(plus(pa, pb), 1 / 3)), plus(q, times(plus(qa, qb), 1 / 3))
    congruent = _alike(pa, qa) & _alike(pb, qb) & _alike(minus(pa, pb), minus(qa, qb))
    params[6] = kl.where(congruent, q.x - dot(first, p), math.nan)
    params[7], params[8] = q.y - dot(second, p), q.z - dot(cross(first, second), p)


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    first = unit(vector_at(params))
    second = unit(across(vector_at(params + 3), first))
    write(first, params)
    write(second, params + 3)
    write(cross(first, second), params + 9)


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
    solve=solve, tidy=tidy, residual=residual, publish=publish,
)  # fmt: skip
