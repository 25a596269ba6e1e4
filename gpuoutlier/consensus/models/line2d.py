"""A line in the plane: (a, b, c) with a x + b y + c = 0 and a unit normal."""

import math

from ...backend import language as kl
from ..extents import ends_of_line
from ..limits import limited_direction
from ..model import Model
from ..vectors import Vector
from .frames import hyperplanes
from .point import POINT_2D


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    params[0], params[1] = sample[1] - sample[3], sample[2] - sample[0]
    params[2] = -(params[0] * sample[0] + params[1] * sample[1])


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    factor = 1 / math.sqrt(params[0] * params[0] + params[1] * params[1])
    along = limited_direction(Vector(params[1] * factor, -params[0] * factor, 0 * factor), limits)
    params[0], params[1] = -along.y, along.x
    params[2] *= factor


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    out[0] = params[2] + params[0] * row[0] + params[1] * row[1]


LINE_2D = Model(
    name="line", dimension=2, sample_size=2, parameters=3, freedom=2,
    solve=solve, tidy=tidy, residual=residual, publish=hyperplanes,
    parts={"normal": slice(2), "offset": 2}, extent=ends_of_line, curve=ends_of_line,
    simpler=POINT_2D,
)  # fmt: skip
