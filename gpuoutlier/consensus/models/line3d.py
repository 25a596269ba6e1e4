"""A line in space: a point and a unit direction. Two unit vectors across it are derived."""

from ...backend import language as kl
from ..extents import ends_of_axis
from ..limits import limited_direction
from ..model import Model
from ..vectors import across, cross, dot, minus, unit, vector_at, write
from .frames import axes
from .point import POINT_3D


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    along = minus(vector_at(sample + 3), vector_at(sample))
    write(vector_at(sample), params)
    write(along, params + 3)
    steep = abs(along.z) > abs(along.x)
    params[6] = kl.where(steep, 0, along.y)
    params[7] = kl.where(steep, along.z, -along.x)
    params[8] = kl.where(steep, -along.y, 0)


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    along = limited_direction(unit(vector_at(params + 3)), limits)
    # The old side is carried along, so that residuals change smoothly with the direction.
    side = unit(across(vector_at(params + 6), along))
    write(across(vector_at(params), along), params)
    write(along, params + 3)
    write(side, params + 6)
    write(cross(along, side), params + 9)


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    step = minus(vector_at(row), vector_at(params))
    out[0], out[1] = dot(step, vector_at(params + 6)), dot(step, vector_at(params + 9))


LINE_3D = Model(
    name="line", dimension=3, sample_size=2, parameters=6, derived=6, freedom=4, residuals=2,
    solve=solve, tidy=tidy, residual=residual, publish=axes,
    parts={"point": slice(3), "direction": slice(3, 6)}, extent=ends_of_axis, simpler=POINT_3D,
)  # fmt: skip
