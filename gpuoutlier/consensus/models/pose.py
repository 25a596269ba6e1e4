"""A known camera among world points: two rows of the rotation and the shift, world to camera.

Its 3 x 4 projection in the frame is derived.
"""

import math

import numpy as np

from ...backend import language as kl
from ..cameras import project_rows, ray_at
from ..limits import CAMERAS
from ..model import Model
from ..polynomials import add_product, clear, real_roots, value_at
from ..rotations import motions, straighten, turn_triangle, turned
from ..vectors import Vector, dot, minus, times, unit, vector_at, write
from .line3d import LINE_3D

_PROJECTION, _SIZE = 9, 21
_TERMS = kl.Fixed(5)


@kl.element
def _squared_gap(a: Vector, b: Vector) -> kl.Lanes:
    return dot(minus(a, b), minus(a, b))


@kl.subroutine
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    """The points lie s, s (1 + p) and s (1 + w) along their rays.

    The law of cosines gives p = N(w) / M(w), and a quartic in w. Written in the chords between the
    rays and in these small p and w, it keeps its digits in a narrow view.
    """
    g = kl.local(_TERMS, np.float64)  # the third side, squared, over s squared
    n = kl.local(_TERMS, np.float64)
    m = kl.local(_TERMS, np.float64)
    inner = kl.local(_TERMS, np.float64)
    outer = kl.local(_TERMS, np.float64)
    quartic = kl.local(_TERMS, np.float64)
    roots = kl.local(_TERMS, np.float64)
    point = vector_at(sample)
    pa, pb = minus(vector_at(sample + 5), point), minus(vector_at(sample + 10), point)
    r1, r2, r3 = unit(ray_at(sample + 3)), unit(ray_at(sample + 8)), unit(ray_at(sample + 13))
    e12, e13, e23 = _squared_gap(r1, r2), _squared_gap(r1, r3), _squared_gap(r2, r3)
    ratio = dot(pa, pa) / dot(pb, pb)
    excess = _squared_gap(pa, pb) / dot(pb, pb) - ratio
    g[0], g[1], g[2] = e13, e13, 1.0
    m[0], m[1] = e23 - e12, e23 - 2
    n[0], n[1], n[2] = excess * e13 - m[0], excess * e13 - e23, excess - 1
    # N N + M (e12 N + M (e12 - ratio G)) = 0
    inner[0], inner[1], inner[2] = e12 - ratio * e13, -ratio * e13, -ratio
    outer[0], outer[1], outer[2], outer[3] = e12 * n[0], e12 * n[1], e12 * n[2], 0.0
    add_product(m, 2, inner, 3, 1.0, outer)
    clear(quartic, 5)
    add_product(m, 2, outer, 4, 1.0, quartic)
    add_product(n, 3, n, 3, 1.0, quartic)
    count = real_roots(quartic, 4, roots)
    for solution in range(count):
        w, own = roots[solution], params + solution * _SIZE
        p = value_at(n, 3, w) / value_at(m, 2, w)
        s = kl.where((p > -1) & (w > -1), math.sqrt(dot(pb, pb) / value_at(g, 3, w)), math.nan)
        turn_triangle(pa, pb, minus(times(r2, 1 + p), r1), minus(times(r3, 1 + w), r1), own)
        write(minus(times(r1, s), turned(own, point)), own + 6)
    for solution in range(count, 4):
        for k in range(9):
            params[solution * _SIZE + k] = math.nan


@kl.subroutine
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    projection = params + _PROJECTION
    write(straighten(params), projection + 8)
    write(vector_at(params), projection)
    write(vector_at(params + 3), projection + 4)
    for k in range(3):
        projection[4 * k + 3] = params[6 + k]
    project_rows(limits + CAMERAS, projection, 4)


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    """A point behind the camera is infinitely far from its pixel."""
    point, projection = vector_at(row), params + _PROJECTION
    depth = dot(vector_at(projection + 8), point) + projection[11]
    factor = 1 / depth
    for k in range(2):
        seen = dot(vector_at(projection + 4 * k), point) + projection[4 * k + 3]
        out[k] = kl.where(depth > 0, seen * factor - row[3 + k], math.inf)


def publish(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    matrices = motions(params)
    moved = (matrices[:, :3, :3] * centres[:, None, :3]).sum(axis=2)
    matrices[:, :3, 3] = params[:, 6:] * scales[:, :1] - moved
    return matrices


POSE = Model(
    name="pose", dimension=3, matches=True, target_dimension=2, in_target=True, own_unit=True,
    cameras=1, sample_size=3, solutions=4, parameters=9, derived=_SIZE - 9, freedom=6, residuals=2,
    solve=solve, tidy=tidy, residual=residual, publish=publish, pose=publish, simpler=LINE_3D,
)  # fmt: skip
