"""A line in the plane: (a, b, c) with a x + b y + c = 0 and a unit normal."""

import math

from ...backend.language import Pointer, element
from ..frames import hyperplanes
from ..limits import limited_direction
from ..model import Model
from ..vectors import Vector


@element
def solve(sample: Pointer, params: Pointer) -> None:
    params[0], params[1] = sample[1] - sample[3], sample[2] - sample[0]
    params[2] = -(params[0] * sample[0] + params[1] * sample[1])


@element
def tidy(params: Pointer, limits: Pointer) -> None:
    factor = 1 / math.sqrt(params[0] * params[0] + params[1] * params[1])
    along = limited_direction(Vector(params[1] * factor, -params[0] * factor, 0 * factor), limits)
    params[0], params[1] = -along.y, along.x
    params[2] *= factor


@element
def residual(params: Pointer, row: Pointer, out: Pointer) -> None:
    out[0] = params[2] + params[0] * row[0] + params[1] * row[1]


LINE_2D = Model(
    name="line", dimension=2, sample_size=2, parameters=3, freedom=2,
    solve=solve, tidy=tidy, residual=residual, publish=hyperplanes,
)  # fmt: skip
