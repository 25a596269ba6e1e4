"""A fundamental matrix, row by row, with target' F source = 0."""

import math

import numpy as np

from ...backend import language as kl
from ..model import Model
from ..vectors import cofactors, normalise
from .frames import halves, similarities, upright
from .homography import PLANAR_SCENE

_ENTRIES, _SYSTEM = kl.Fixed(9), kl.Fixed(63)


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    """Seven matches leave the pencil A + t B, of which one or three members are singular."""
    a = kl.local(_ENTRIES, np.float64)
    b = kl.local(_ENTRIES, np.float64)
    of_a = kl.local(_ENTRIES, np.float64)
    of_b = kl.local(_ENTRIES, np.float64)
    _null_space(sample, a, b)
    cofactors(a, of_a)
    cofactors(b, of_b)
    factor = 1 / _inner(of_b, b, 3)
    shift, linear = _inner(of_b, a, 9) * factor / 3, _inner(of_a, b, 9) * factor
    p = linear - 3 * shift * shift
    first = _outer_root(p, _inner(of_a, a, 3) * factor + shift * (2 * shift * shift - linear))
    gap = math.sqrt(-p - 0.75 * first * first)  # NaN unless there are three real roots
    for k in range(9):
        middle = a[k] - (shift + first / 2) * b[k]
        params[k] = a[k] + (first - shift) * b[k]
        params[9 + k], params[18 + k] = middle + gap * b[k], middle - gap * b[k]


@kl.element
def _inner(one: kl.Pointer, other: kl.Pointer, count: int) -> kl.Lanes:
    total = one[0] * other[0]
    for k in range(1, count):
        total += one[k] * other[k]
    return total


@kl.element
def _null_space(sample: kl.Pointer, a: kl.Pointer, b: kl.Pointer) -> None:
    """By elimination. Lanes cannot choose pivots, and an unlucky sample is just a poor one."""
    system = kl.local(_SYSTEM, np.float64)
    for i in range(7):
        row, match = system + 9 * i, sample + 4 * i
        row[0], row[1], row[2] = 1.0, match[2] * match[0], match[2] * match[1]
        row[3], row[4], row[5] = match[2], match[3] * match[0], match[3] * match[1]
        row[6], row[7], row[8] = match[3], match[0], match[1]
    for i in range(7):
        pivot = system + 9 * i
        factor = 1 / pivot[i]
        for k in range(i + 1, 9):
            pivot[k] *= factor
        for j in range(7):
            if j != i:
                for k in range(i + 1, 9):
                    system[9 * j + k] -= system[9 * j + i] * pivot[k]
    for i in range(7):  # The constant came first, being a safe pivot; its place is last.
        a[(i + 8) % 9], b[(i + 8) % 9] = -system[9 * i + 7], -system[9 * i + 8]
    a[6], a[7], b[6], b[7] = 1.0, 0.0, 0.0, 1.0


@kl.element
def _outer_root(p: kl.Lanes, q: kl.Lanes) -> kl.Lanes:
    """A real root of t^3 + p t + q, by Newton's method from beyond it."""
    size = math.sqrt(abs(q))
    t = math.sqrt(max(-p, 0)) + max(size, math.sqrt(size))
    for _ in range(12):
        t = (2 * t * t * t + abs(q)) / (3 * t * t + p)
    return kl.where(q > 0, -t, t)


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    """Newton steps on the determinant lead to the nearest matrix of rank two."""
    slope = kl.local(_ENTRIES, np.float64)
    for _ in range(3):
        cofactors(params, slope)
        step = _inner(slope, params, 3) / _inner(slope, slope, 9)
        for k in range(9):
            params[k] -= step * slope[k]
    normalise(params, 9)


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    """Sampson's distance."""
    x, y, u, v = row[0], row[1], row[2], row[3]
    a, b = params[2] + params[0] * x + params[1] * y, params[5] + params[3] * x + params[4] * y
    c, d = params[6] + params[0] * u + params[3] * v, params[7] + params[1] * u + params[4] * v
    error = params[8] + params[6] * x + params[7] * y + a * u + b * v
    out[0] = error / math.sqrt(a * a + b * b + c * c + d * d)


def publish(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    source, target = (similarities(-half / scales, 1 / scales) for half in halves(centres))
    entries = (target.transpose(0, 2, 1) @ params.reshape(-1, 3, 3) @ source).reshape(-1, 9)
    return upright(entries / np.linalg.norm(entries, axis=1, keepdims=True)).reshape(-1, 3, 3)


FUNDAMENTAL = Model(
    name="fundamental", dimension=2, matches=True, sample_size=7, solutions=3, parameters=9,
    freedom=7, loose=True, solve=solve, tidy=tidy, residual=residual, publish=publish,
    simpler=PLANAR_SCENE,
)  # fmt: skip
