"""A rotation, a scale and a shift in space: two scaled rows, the shift, and the third row."""

import math

import numpy as np

from ...backend import language as kl
from ..model import Model
from ..rotations import straighten, turn_triangle, turned
from ..vectors import Vector, dot, length, minus, plus, times, vector_at, write
from .frames import affinities
from .line3d import LINE_3D
from .rigid3d import congruent, residual


@kl.element
def _size(a: Vector, b: Vector) -> kl.Lanes:
    """Half the sum of a triangle's squared sides."""
    return dot(a, a) + dot(b, b) - dot(a, b)


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    p, q = vector_at(sample), vector_at(sample + 3)
    pa, qa = minus(vector_at(sample + 6), p), minus(vector_at(sample + 9), q)
    pb, qb = minus(vector_at(sample + 12), p), minus(vector_at(sample + 15), q)
    turn_triangle(pa, pb, qa, qb, params)
    scale = math.sqrt(_size(qa, qb) / _size(pa, pb))
    scale = kl.where(congruent(times(pa, scale), times(pb, scale), qa, qb), scale, math.nan)
    p, q = plus(p, times(plus(pa, pb), 1 / 3)), plus(q, times(plus(qa, qb), 1 / 3))
    write(minus(q, times(turned(params, p), scale)), params + 6)
    for k in range(6):
        params[k] *= scale


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    scale = length(vector_at(params))
    write(times(straighten(params), scale), params + 9)
    for k in range(6):
        params[k] *= scale


def publish(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    first, second = params[:, :3], params[:, 3:6]
    third = np.cross(first, second) / np.linalg.norm(first, axis=1, keepdims=True)
    return affinities(np.hstack([first, second, third, params[:, 6:]]), centres, scales)


SIMILARITY_3D = Model(
    name="similarity", dimension=3, matches=True, in_target=True, own_unit=True, sample_size=3,
    parameters=9, derived=3, freedom=7, residuals=3, max_trials=1_000_000,
    solve=solve, tidy=tidy, residual=residual, publish=publish, simpler=LINE_3D,
)  # fmt: skip
