"""A circle in the plane: its centre and radius."""

import math

from ...backend.language import Lanes, Pointer, element
from ..frames import balls
from ..limits import limited_radius
from ..model import Model


@element
def solve(sample: Pointer, params: Pointer) -> None:
    ax, ay = sample[2] - sample[0], sample[3] - sample[1]
    bx, by = sample[4] - sample[0], sample[5] - sample[1]
    aa, bb, factor = ax * ax + ay * ay, bx * bx + by * by, 0.5 / (ax * by - ay * bx)
    x, y = (aa * by - bb * ay) * factor, (bb * ax - aa * bx) * factor
    params[0], params[1], params[2] = sample[0] + x, sample[1] + y, math.sqrt(x * x + y * y)


@element
def tidy(params: Pointer, limits: Pointer) -> None:
    params[2] = limited_radius(params[2], limits)


@element
def residual(params: Pointer, row: Pointer, out: Pointer) -> None:
    x, y = row[0] - params[0], row[1] - params[1]
    out[0] = math.sqrt(x * x + y * y) - params[2]


@element
def thickest(params: Pointer) -> Lanes:
    return params[2] / 4


CIRCLE = Model(
    name="circle", dimension=2, sample_size=3, parameters=3, curved=True,
    solve=solve, tidy=tidy, residual=residual, thickest=thickest, publish=balls,
)  # fmt: skip
