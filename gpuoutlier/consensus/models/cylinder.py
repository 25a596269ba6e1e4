"""A cylinder: a point on its axis, a unit direction and the radius. Normals only propose."""

import math

from ...backend import language as kl
from ..extents import ends_of_axis
from ..limits import limited_direction, limited_radius
from ..model import Model
from ..vectors import across, cross, dot, length, minus, plus, times, unit, vector_at, write
from .frames import axes
from .plane import PLANE


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    """Seen along the axis, the two normals cross on it, equally far from their points."""
    first, second = unit(vector_at(sample + 3)), unit(vector_at(sample + 9))
    along, step = cross(first, second), minus(vector_at(sample + 6), vector_at(sample))
    factor = 1 / dot(along, along)
    one, other = dot(cross(step, second), along) * factor, dot(cross(step, first), along) * factor
    write(plus(vector_at(sample), times(first, one)), params)
    write(along, params + 3)
    radius = (abs(one) + abs(other)) / 2
    params[6] = kl.where(abs(abs(one) - radius) < 0.2 * radius, radius, math.nan)


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    along = limited_direction(unit(vector_at(params + 3)), limits)
    write(across(vector_at(params), along), params)
    write(along, params + 3)
    params[6] = limited_radius(params[6], limits)


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    step = minus(vector_at(row), vector_at(params))
    out[0] = length(across(step, vector_at(params + 3))) - params[6]


@kl.element
def thickest(params: kl.Pointer) -> kl.Lanes:
    return params[6] / 4


CYLINDER = Model(
    name="cylinder", dimension=3, normals=True, sample_size=2, parameters=7, freedom=5, curved=True,
    solve=solve, tidy=tidy, residual=residual, thickest=thickest, publish=axes, simpler=PLANE,
    parts={"point": slice(3), "direction": slice(3, 6), "radius": 6}, extent=ends_of_axis,
)  # fmt: skip
