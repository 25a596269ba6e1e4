"""A turn and a shift in the plane: the cosine, the sine and the shift."""

import numpy as np

from ...backend import language as kl
from ..model import Model
from ..vectors import normalise
from .frames import affinities
from .point import POINT_2D


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    ax, ay = sample[4] - sample[0], sample[5] - sample[1]
    bx, by = sample[6] - sample[2], sample[7] - sample[3]
    params[0], params[1] = ax * bx + ay * by, ax * by - ay * bx
    normalise(params, 2)
    x, y = sample[0] + ax / 2, sample[1] + ay / 2
    params[2] = sample[2] + bx / 2 - (params[0] * x - params[1] * y)
    params[3] = sample[3] + by / 2 - (params[1] * x + params[0] * y)


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    normalise(params, 2)


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    out[0] = params[2] + params[0] * row[0] - params[1] * row[1] - row[2]
    out[1] = params[3] + params[1] * row[0] + params[0] * row[1] - row[3]


def publish(params: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return affinities(params[:, [0, 1, 1, 0, 2, 3]] * [1, -1, 1, 1, 1, 1], centres, scales)


RIGID_2D = Model(
    name="rigid", dimension=2, matches=True, in_target=True, sample_size=2, parameters=4,
    freedom=3, residuals=2, solve=solve, tidy=tidy, residual=residual, publish=publish,
    simpler=POINT_2D, collapses=False,
)  # fmt: skip
