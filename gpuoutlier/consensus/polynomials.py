"""Polynomials, one in each lane, with the constant first."""

import math

import numpy as np

from ..backend import language as kl
from .elimination import add_multiple

_MOST_DEGREE = 10
_TERMS, _CHAIN = kl.Fixed(_MOST_DEGREE + 2), kl.Fixed(3 * _MOST_DEGREE)
_HALVINGS, _NEWTON_STEPS = 20, 3


@kl.subroutine
def value_at(terms: kl.Pointer, count: int, x: kl.Lanes) -> kl.Lanes:
    value = terms[count - 1]
    for k in range(count - 2, -1, -1):
        value = value * x + terms[k]
    return value


@kl.subroutine
def add_product(
    one: kl.Pointer, count: int, other: kl.Pointer, others: int, sign: float, total: kl.Pointer
) -> None:
    """Of polynomials with `count` and `others` terms."""
    for k in range(count):
        add_multiple(other, sign * one[k], others, total + k)


@kl.subroutine
def clear(terms: kl.Pointer, count: int) -> None:
    for k in range(count):
        terms[k] = 0.0


@kl.subroutine
def real_roots(terms: kl.Pointer, degree: int, roots: kl.Pointer) -> int:
    """In rising order, and then NaN. Returns the most that a lane has; no more are written.

    Sturm's theorem counts the roots below a point, so each is found by halving, with no branch.
    """
    chain = kl.local(_CHAIN, np.float64)
    slopes = kl.local(_TERMS, np.float64)
    for k in range(degree):
        slopes[k] = terms[k + 1] * (k + 1.0)
    at_start = _sturm_chain(terms, slopes, degree, chain)
    count = 2 * at_start - degree
    most = max(int(kl.lane_max(count)), 0)
    for root in range(most):
        place, step = kl.lanes(0, np.float64), 0.5
        for _ in range(_HALVINGS):
            beyond = at_start - _sign_changes(chain, degree, _stretched(place)) > root
            place = kl.where(beyond, place - step, place + step)
            step /= 2
        x, low, high = _stretched(place), _stretched(place - step), _stretched(place + step)
        reach = 64 * (high - low)  # Rounding blurs the count, but a leap leads to another root.
        for _ in range(_NEWTON_STEPS):
            change = value_at(terms, degree + 1, x) / value_at(slopes, degree, x)
            x = kl.where(abs(change) < reach, x - change, x)
        roots[root] = kl.where(count > root, x, math.nan)
    return most


@kl.element
def _stretched(place: kl.Lanes) -> kl.Lanes:
    """From between -1 and 1 onto the whole line."""
    return place / (1 - abs(place))


@kl.element
def _sturm_chain(terms: kl.Pointer, slopes: kl.Pointer, degree: int, chain: kl.Pointer) -> kl.Lanes:
    """(a, b, c) for each member, which is (a x + b) times the next, less c times the one after.

    Every member leads with 1 or -1. Returns the changes of sign at minus infinity.
    """
    upper = kl.local(_TERMS, np.float64)
    room = kl.local(_TERMS, np.float64)
    lower, factor, changes = room + 1, 1 / abs(terms[degree]), kl.lanes(0, np.float64)
    room[0], upper[degree] = 0.0, terms[degree] * factor
    for k in range(degree):
        upper[k], lower[k] = terms[k] * factor, slopes[k] * factor * (1 / degree)
    for n in range(degree, 0, -1):
        a = upper[n] * lower[n - 1]
        b = (upper[n - 1] - a * lower[n - 2]) * lower[n - 1]
        for k in range(n - 1, -1, -1):
            upper[k], lower[k] = lower[k], a * lower[k - 1] + b * lower[k] - upper[k]
        c = abs(lower[n - 2])
        factor = 1 / c
        for k in range(n - 1):
            lower[k] *= factor
        chain[3 * n - 3], chain[3 * n - 2], chain[3 * n - 1] = a, b, c
        changes += kl.cast(a > 0, np.float64)
    return changes


@kl.element
def _sign_changes(chain: kl.Pointer, degree: int, x: kl.Lanes) -> kl.Lanes:
    value, last, changes = kl.lanes(1, np.float64), kl.lanes(0, np.float64), kl.lanes(0, np.float64)
    for n in range(degree):
        link = chain + 3 * n
        value, last = (link[0] * x + link[1]) * value - link[2] * last, value
        changes = kl.where(value * last < 0, changes + 1, changes)
    return changes
