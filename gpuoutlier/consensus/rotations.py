"""A rotation in space, kept as its first two rows. A shift follows them in a model's parameters."""

import numpy as np

from ..backend import language as kl
from .vectors import Vector, across, cross, dot, plus, times, unit, vector_at, write


@kl.element
def turn_triangle(pa: Vector, pb: Vector, qa: Vector, qb: Vector, rows: kl.Pointer) -> None:
    """The rotation that turns the axes of one triangle, with sides pa and pb, into another's."""
    p1, p2, q1, q2 = unit(pa), unit(cross(pa, pb)), unit(qa), unit(cross(qa, qb))
    p3, q3 = cross(p1, p2), cross(q1, q2)
    write(plus(plus(times(p1, q1.x), times(p2, q2.x)), times(p3, q3.x)), rows)
    write(plus(plus(times(p1, q1.y), times(p2, q2.y)), times(p3, q3.y)), rows + 3)


@kl.element
def turned(rows: kl.Pointer, point: Vector) -> Vector:
    first, second = vector_at(rows), vector_at(rows + 3)
    return Vector(dot(first, point), dot(second, point), dot(cross(first, second), point))


@kl.element
def straighten(rows: kl.Pointer) -> Vector:
    """Make the two rows orthonormal. Returns the third."""
    first = unit(vector_at(rows))
    second = unit(across(vector_at(rows + 3), first))
    write(first, rows)
    write(second, rows + 3)
    return cross(first, second)


def motions(params: np.ndarray) -> np.ndarray:
    """4 x 4 matrices in NumPy, one for each row of parameters."""
    first, second, matrices = params[:, :3], params[:, 3:6], np.zeros((len(params), 4, 4))
    matrices[:, :3, :3] = np.stack([first, second, np.cross(first, second)], axis=1)
    matrices[:, :3, 3], matrices[:, 3, 3] = params[:, 6:9], 1
    return matrices
