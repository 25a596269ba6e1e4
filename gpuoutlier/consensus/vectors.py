"""Vectors of three Lanes or scalars, for the models' arithmetic."""

import math
from typing import NamedTuple

from ..backend import language as kl


class Vector(NamedTuple):
    x: kl.Lanes
    y: kl.Lanes
    z: kl.Lanes


@kl.element
def vector_at(source: kl.Pointer) -> Vector:
    return Vector(source[0], source[1], source[2])


@kl.element
def column_at(source: kl.Pointer) -> Vector:
    """Of a 3 x 3 matrix."""
    return Vector(source[0], source[3], source[6])


@kl.element
def write(vector: Vector, target: kl.Pointer) -> None:
    target[0], target[1], target[2] = vector.x, vector.y, vector.z


@kl.element
def plus(a: Vector, b: Vector) -> Vector:
    return Vector(a.x + b.x, a.y + b.y, a.z + b.z)


@kl.element
def minus(a: Vector, b: Vector) -> Vector:
    return Vector(a.x - b.x, a.y - b.y, a.z - b.z)


@kl.element
def times(a: Vector, factor: kl.Lanes) -> Vector:
    return Vector(a.x * factor, a.y * factor, a.z * factor)


@kl.element
def dot(a: Vector, b: Vector) -> kl.Lanes:
    return a.x * b.x + a.y * b.y + a.z * b.z


@kl.element
def cross(a: Vector, b: Vector) -> Vector:
    return Vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


@kl.element
def length(a: Vector) -> kl.Lanes:
    return math.sqrt(dot(a, a))


@kl.element
def unit(a: Vector) -> Vector:
    """NaN for a zero vector."""
    return times(a, 1 / length(a))


@kl.element
def across(a: Vector, axis: Vector) -> Vector:
    """The part of `a` at right angles to a unit vector."""
    return minus(a, times(axis, dot(a, axis)))


@kl.element
def _longer(a: Vector, b: Vector) -> Vector:
    first = dot(a, a) > dot(b, b)
    return Vector(kl.where(first, a.x, b.x), kl.where(first, a.y, b.y), kl.where(first, a.z, b.z))


@kl.element
def longest(a: Vector, b: Vector, c: Vector) -> Vector:
    return _longer(_longer(a, b), c)


@kl.element
def normalise(values: kl.Pointer, count: int) -> None:
    squares = values[0] * values[0]
    for k in range(1, count):
        squares += values[k] * values[k]
    factor = 1 / math.sqrt(squares)
    for k in range(count):
        values[k] *= factor


@kl.element
def cofactors(matrix: kl.Pointer, result: kl.Pointer) -> None:
    """Of a 3 x 3 matrix: the transpose of its inverse, times its determinant."""
    first, second, third = vector_at(matrix), vector_at(matrix + 3), vector_at(matrix + 6)
    write(cross(second, third), result)
    write(cross(third, first), result + 3)
    write(cross(first, second), result + 6)
