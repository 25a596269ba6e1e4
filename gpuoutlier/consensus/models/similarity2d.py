"""A turn, a scale and a shift in the plane: the scaled cosine and sine, and the shift."""

import math

from ...backend import language as kl
from ..model import Model
from .point import POINT_2D
from .rigid2d import publish, residual


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    ax, ay = sample[4] - sample[0], sample[5] - sample[1]
    bx, by = sample[6] - sample[2], sample[7] - sample[3]
    # Two matches to one target would shrink everything to that point.
    factor = kl.where(bx * bx + by * by > 0, 1 / (ax * ax + ay * ay), math.nan)
    params[0], params[1] = (ax * bx + ay * by) * factor, (ax * by - ay * bx) * factor
    params[2] = sample[2] - (params[0] * sample[0] - params[1] * sample[1])
    params[3] = sample[3] - (params[1] * sample[0] + params[0] * sample[1])


SIMILARITY_2D = Model(
    name="similarity", dimension=2, matches=True, in_target=True, own_unit=True, sample_size=2,
    parameters=4, residuals=2, solve=solve, residual=residual, publish=publish, simpler=POINT_2D,
)  # fmt: skip
