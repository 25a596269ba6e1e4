"""An affine map of the plane: a 2 x 2 matrix, row by row, and a shift."""

from ...backend import language as kl
from ..model import Model
from .frames import affinities
from .line2d import LINE_2D


@kl.element
def solve(sample: kl.Pointer, params: kl.Pointer) -> None:
    ax, ay = sample[4] - sample[0], sample[5] - sample[1]
    bx, by = sample[8] - sample[0], sample[9] - sample[1]
    factor = 1 / (ax * by - ay * bx)
    for k in range(2):
        a, b = sample[6 + k] - sample[2 + k], sample[10 + k] - sample[2 + k]
        of_x, of_y = (a * by - b * ay) * factor, (b * ax - a * bx) * factor
        params[2 * k], params[2 * k + 1] = of_x, of_y
        params[4 + k] = sample[2 + k] - of_x * sample[0] - of_y * sample[1]


@kl.element
def residual(params: kl.Pointer, row: kl.Pointer, out: kl.Pointer) -> None:
    for k in range(2):
        out[k] = params[4 + k] + params[2 * k] * row[0] + params[2 * k + 1] * row[1] - row[2 + k]


AFFINE = Model(
    name="affine", dimension=2, matches=True, in_target=True, sample_size=3, parameters=6,
    residuals=2, solve=solve, residual=residual, publish=affinities, simpler=LINE_2D,
)  # fmt: skip
