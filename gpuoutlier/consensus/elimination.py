"""Small linear systems, one in each lane, row by row. Their loops are too long to unroll."""

import math

from ..backend import language as kl


@kl.subroutine
def inner(one: kl.Pointer, other: kl.Pointer, count: int) -> kl.Lanes:
    total = one[0] * other[0]
    for k in range(1, count):
        total += one[k] * other[k]
    return total


@kl.subroutine
def add_multiple(source: kl.Pointer, factor: kl.Lanes, count: int, target: kl.Pointer) -> None:
    for k in range(count):
        target[k] += factor * source[k]


@kl.subroutine
def eliminate(system: kl.Pointer, rows: int, columns: int) -> None:
    """Gauss-Jordan, with each lane's own pivots. The leading square is left undefined."""
    for i in range(rows):
        pivot = system + i * columns
        for j in range(i + 1, rows):
            other = system + j * columns
            larger = abs(other[i]) > abs(pivot[i])
            for k in range(i, columns):
                own = pivot[k]
                pivot[k] = kl.where(larger, other[k], own)
                other[k] = kl.where(larger, own, other[k])
        factor, rest = 1 / pivot[i], i + 1
        for k in range(rest, columns):
            pivot[k] *= factor
        for j in range(rows):
            if j != i:
                other = system + j * columns
                add_multiple(pivot + rest, -other[i], columns - rest, other + rest)


@kl.subroutine
def complete_basis(square: kl.Pointer, given: int, size: int) -> None:
    """After the `given` rows, write an orthonormal basis of their null space. They are spoilt.

    It comes from arbitrary rows: the axes would line up with special motions, such as a stereo
    pair's, and lose them in every sample.
    """
    for k in range(given * size, size * size):
        square[k] = k * k * k % 101 - 50.0
    for i in range(size):
        row = square + i * size
        for j in range(i):
            add_multiple(square + j * size, -inner(row, square + j * size, size), size, row)
        factor = 1 / math.sqrt(inner(row, row, size))
        for k in range(size):
            row[k] *= factor
