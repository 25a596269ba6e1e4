"""The essential matrices through five calibrated matches, by Nistér's method (2004).

The matches leave E = x X + y Y + z Z + W. Ten cubic equations make that essential. Elimination
leaves three that are linear in x and y, whose determinant has degree ten in z.
"""

import numpy as np

from ..backend import language as kl
from .elimination import add_multiple, complete_basis, eliminate
from .polynomials import add_product, clear, real_roots, value_at
from .vectors import column_at, cross, dot, longest, vector_at

MOST_MATRICES = 10
_MATRIX, _BASIS, _SYSTEM = kl.Fixed(9), kl.Fixed(81), kl.Fixed(200)
_PENCIL, _POLYNOMIAL = kl.Fixed(45), kl.Fixed(13)


@kl.subroutine
def essential_matrices(sample: kl.Pointer, matrices: kl.Pointer, pitch: int) -> int:
    """Each is row by row, at any scale, or NaN. Returns how many were written, `pitch` apart."""
    basis = kl.local(_BASIS, np.float64)
    system = kl.local(_SYSTEM, np.float64)
    pencil = kl.local(_PENCIL, np.float64)
    determinant = kl.local(_POLYNOMIAL, np.float64)
    roots = kl.local(_POLYNOMIAL, np.float64)
    at_root = kl.local(_MATRIX, np.float64)
    for i in range(5):
        row, match = basis + 9 * i, sample + 4 * i
        row[6], row[7], row[8] = match[0], match[1], 1.0
        for k in range(6):
            row[k] = match[2 + k // 3] * row[6 + k % 3]
    complete_basis(basis, 5, 9)
    null = basis + 45
    _constrain(null, system)
    eliminate(system, 10, 20)
    _hide_z(system, pencil, determinant)
    count = real_roots(determinant, 10, roots)
    for root in range(count):
        for k in range(9):
            at_root[k] = value_at(pencil + 5 * k, 5, roots[root])
        a, b, c = vector_at(at_root), vector_at(at_root + 3), vector_at(at_root + 6)
        weights, matrix = longest(cross(a, b), cross(b, c), cross(c, a)), matrices + root * pitch
        clear(matrix, 9)
        add_multiple(null, weights.y, 9, matrix)
        add_multiple(null + 9, weights.x, 9, matrix)
        add_multiple(null + 18, weights.z * roots[root], 9, matrix)
        add_multiple(null + 27, weights.z, 9, matrix)
    return count


@kl.element
def _column(i: int, j: int, k: int) -> int:
    """Of the product of three of (x, y, z, 1): by falling degree in x and y, then x, then z."""
    of_x = int(i == 0) + int(j == 0) + int(k == 0)
    degree = int(i < 2) + int(j < 2) + int(k < 2)
    return max(16 - 6 * degree, 0) + of_x * (4 - degree) + int(i == 2) + int(j == 2) + int(k == 2)


@kl.subroutine
def _constrain(null: kl.Pointer, system: kl.Pointer) -> None:
    """(E E' - trace(E E') / 2) E = 0 and det E = 0, as forms in three of the null vectors."""
    square = kl.local(_MATRIX, np.float64)
    clear(system, 200)
    for pair in range(16):
        i, j = pair // 4, pair % 4
        one, other = null + 9 * i, null + 9 * j
        for k in range(9):
            square[k] = dot(vector_at(one + k // 3 * 3), vector_at(other + k % 3 * 3))
        half = (square[0] + square[4] + square[8]) / 2
        for k in range(3):
            square[4 * k] -= half
        normal = cross(vector_at(one), vector_at(other + 3))
        for k in range(4):
            third, column = null + 9 * k, system + _column(i, j, k)
            column[180] += dot(normal, vector_at(third + 6))
            for entry in range(9):
                along = vector_at(square + entry // 3 * 3)
                column[20 * entry] += dot(along, column_at(third + entry % 3))


@kl.subroutine
def _hide_z(system: kl.Pointer, pencil: kl.Pointer, determinant: kl.Pointer) -> None:
    """A 3 x 3 matrix of polynomials in z, five terms each, that takes (y, x, 1) to zero."""
    minor = kl.local(_MATRIX, np.float64)
    clear(pencil, 45)
    for entry in range(9):  # The row of z m, less z times the row of m, for m = yy, xy and xx.
        row, terms = system + (90 + 40 * (entry // 3) + 3 * (entry % 3)), pencil + 5 * entry
        for k in range(3 + entry % 3 // 2):
            terms[k] += row[20 + k]
            terms[k + 1] -= row[k]
    clear(determinant, 13)
    for k in range(3):
        one, other = pencil + 5 * ((k + 1) % 3), pencil + 5 * ((k + 2) % 3)
        clear(minor, 9)
        add_product(one + 15, 5, other + 30, 5, 1.0, minor)
        add_product(other + 15, 5, one + 30, 5, -1.0, minor)
        add_product(pencil + 5 * k, 5, minor, 9, 1.0, determinant)
