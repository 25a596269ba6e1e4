"""A plane: (a, b, c, d) with a x + b y + c z + d = 0 and a unit normal."""

from ...backend import language as kl
from ..extents import rectangle
from ..limits import limited_direction
from ..model import Model
from ..vectors import cross, dot, length, minus, times, vector_at, write
from .frames import hyperplanes
from .line3d import LINE_3D


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    first = vector_at(sample)
    normal = cross(minus(vector_at(sample + 3), first), minus(vector_at(sample + 6), first))
    write(normal, params)
    params[3] = -dot(normal, first)


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    factor = 1 / length(vector_at(params))
    write(limited_direction(times(vector_at(params), factor), limits), params)
    params[3] *= factor


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    out[0] = dot(vector_at(params), vector_at(row)) + params[3]


PLANE = Model(
    name="plane", dimension=3, sample_size=3, parameters=4, freedom=3,
    solve=solve, tidy=tidy, residual=residual, publish=hyperplanes,
    parts={"normal": slice(3), "offset": 3}, extent=rectangle, simpler=LINE_3D,
)  # fmt: skip
