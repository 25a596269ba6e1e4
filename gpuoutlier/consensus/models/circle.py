"""A circle in the plane: its centre and radius."""

import math

import numpy as np

from ...backend import language as kl
from ..limits import limited_radius
from ..model import Model
from .frames import balls
from .line2d import LINE_2D


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    ax, ay = sample[2] - sample[0], sample[3] - sample[1]
    bx, by = sample[4] - sample[0], sample[5] - sample[1]
    aa, bb, factor = ax * ax + ay * ay, bx * bx + by * by, 0.5 / (ax * by - ay * bx)
    x, y = (aa * by - bb * ay) * factor, (bb * ax - aa * bx) * factor
    params[0], params[1], params[2] = sample[0] + x, sample[1] + y, math.sqrt(x * x + y * y)


@kl.element
def tidy(params: kl.Pointer, limits: kl.Pointer) -> None:
    params[2] = limited_radius(params[2], limits)


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    x, y = row[0] - params[0], row[1] - params[1]
    out[0] = math.sqrt(x * x + y * y) - params[2]


@kl.element
def thickest(params: kl.Pointer) -> kl.Lanes:
    return params[2] / 4


def curve(params: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Steps that follow the points' own angles keep a short arc of a huge circle true."""
    x, y = (points - params[:2]).T
    own = np.quantile(np.arctan2(y, x), np.linspace(0, 1, 200))
    angles = np.union1d(np.linspace(-np.pi, np.pi, 721), own)
    return params[:2] + params[2] * np.c_[np.cos(angles), np.sin(angles)]


CIRCLE = Model(
    name="circle", dimension=2, sample_size=3, parameters=3, curved=True,
    solve=solve, tidy=tidy, residual=residual, thickest=thickest, publish=balls, simpler=LINE_2D,
    parts={"centre": slice(2), "radius": 2}, curve=curve,
)  # fmt: skip
