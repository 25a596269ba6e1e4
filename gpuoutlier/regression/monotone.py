"""Least squares under the constraint that the polynomial rises over [-1, 1]."""

import functools
import math

import numpy as np

from ..backend import language as kl

_PIECES = 32
_MOST_STEPS = 20_000


@functools.cache
def slope_constraints(degree: int) -> np.ndarray:
    """Rows that, times Chebyshev coefficients, give the slope's Bernstein coefficients.

    If none is negative the polynomial rises everywhere, not only at sample points. Cutting the
    interval into pieces makes that condition nearly necessary too.
    """
    order = degree - 1
    nodes = np.linspace(0, 1, order + 1)
    bernstein = np.stack(
        [math.comb(order, k) * nodes**k * (1 - nodes) ** (order - k) for k in range(order + 1)], 1
    )
    slopes = np.polynomial.chebyshev.chebder(np.eye(degree + 1))
    pieces = _PIECES if degree > 2 else 1
    rows = [
        np.linalg.solve(bernstein, np.polynomial.chebyshev.chebval(x, slopes).T)
        for x in ((piece + nodes) * 2 / pieces - 1 for piece in range(pieces))
    ]
    return np.concatenate(rows)


@kl.routine
def make_rising(
    coefficients: kl.Pointer, terms: int, basis: kl.Pointer, constraints: kl.Pointer, count: int,
    work: kl.Pointer,
) -> None:  # fmt: skip
    """Move an unconstrained fit to the best one that rises, by Hildreth's dual ascent.

    `basis` is the `whiten` of the terms. `work` has room for `2 * count + terms` values.
    """
    forces, stiffness, direction = work, work + count, work + 2 * count
    for row in range(count):
        forces[row] = 0.0
        stiffness[row] = _whitened(constraints + row * terms, basis, terms, direction)
    first_gain = 0.0
    for _ in range(_MOST_STEPS):
        chosen, push, gain = 0, 0.0, 0.0
        for row in range(count):
            if stiffness[row] > 0:
                slope = _dot(constraints + row * terms, coefficients, terms)
                wanted = max(-slope / stiffness[row], -forces[row])
                if wanted * wanted * stiffness[row] > gain:
                    chosen, push, gain = row, wanted, wanted * wanted * stiffness[row]
        first_gain = max(first_gain, gain)
        if gain <= 1e-20 * first_gain:
            break
        forces[chosen] += push
        _whitened(constraints + chosen * terms, basis, terms, direction)
        for j in range(terms):
            for k in range(j + 1):
                coefficients[k] += push * direction[j] * basis[j * terms + k]
    # The ascent nears the answer from outside; a sliver of slope puts it inside.
    lowest = 0.0
    for row in range(count):
        lowest = min(lowest, _dot(constraints + row * terms, coefficients, terms))
    coefficients[1] -= lowest


@kl.routine
def _dot(first: kl.Pointer, second: kl.Pointer, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += first[k] * second[k]
    return total


@kl.routine
def _whitened(row: kl.Pointer, basis: kl.Pointer, terms: int, result: kl.Pointer) -> float:
    for j in range(terms):
        result[j] = _dot(basis + j * terms, row, j + 1)
    return _dot(result, result, terms)
