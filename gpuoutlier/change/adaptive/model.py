"""Where the numbers of a fitted pair stand in its row of float32, and those of a cell in its own.

Side 0 is the reference, u, and side 1 the image, v. More than 16 bands are averaged in groups of
neighbours, and the rest of this package knows only the groups.
"""

import itertools
from typing import NamedTuple

from ...backend import language as kl
from ..lighting import LIFTS
from . import tuning

MOST_GROUPS = 16
MOST_TERMS = 1 + 2 * MOST_GROUPS
ROUNDS, LIGHT_ROUNDS = 4, 6  # of the fit: under even light, and then perhaps under uneven
STEPS = ROUNDS + LIGHT_ROUNDS
CELL_UNITS, CELL_INPUTS = kl.Fixed(len(tuning.CELL_NETWORK) - 1), kl.Fixed(9)
PIXEL_UNITS, PIXEL_INPUTS = kl.Fixed(len(tuning.PIXEL_NETWORK) - 1), kl.Fixed(6)

(
    SAMPLED,  # the weight of the sample
    CLIPS,  # whether any band does
    SIGN,  # of the line's gain
    MEAN_GAIN,
    EVEN_U,  # one over its root and, with the sign, its root: they put u and v in the same units
    EVEN_V,
    ROUNDING,  # its variance in a cell, in those units
    LINE_UNIT,  # the usual squares, in which evidence is measured
    RATIO_UNIT,
    DETAIL_UNIT,
    PIXEL_UNIT,
    NOISE,  # the variance that the image's curve leaves
    VOLUME,  # the geometric mean of both curves' variances
    CONVERGED,
    THRESHOLD,
    CAUTION,  # see `PixelVariance`
    _SCALARS,
) = range(17)
(
    MEAN_LIFT,  # of each side
    USUAL,  # the means of the noise's covariates
    POWERS,
    LIFT,  # these three for each side and group
    TOP,
    BOTTOM,
    GAIN,  # these four for each of the reference's groups
    OFFSET,
    LOG_OFFSET,
    SIGMA,
    LIGHT,
    CURVES,  # for each side, a row of terms for each group
    WHITENINGS,  # for each side, a lower triangle
    HISTORY,
    CELL_NETWORK,  # with the scene's inputs worked into the weights
    PIXEL_NETWORK,
    _END,
) = itertools.accumulate(
    [_SCALARS, 2, 3, 3]
    + [2 * MOST_GROUPS] * 3
    + [MOST_GROUPS] * 4
    + [LIFTS + MOST_GROUPS, 2 * MOST_GROUPS * MOST_TERMS, 2 * MOST_GROUPS**2, STEPS]
    + [CELL_UNITS * (CELL_INPUTS + 2) + 1, PIXEL_UNITS * (PIXEL_INPUTS + 2) + 1]
)
SIZE = -(-_END // kl.LANES) * kl.LANES

# A cell, or a single pixel. From MOMENTS on come each side's means, and then its mean squares.
X, Y, PIXEL_VARIANCE, SHARE, GREY_U, GREY_V, VAR_U, VAR_V, COV, MOMENTS = range(10)
CELL_ROOM = kl.Fixed(MOMENTS + 4 * MOST_GROUPS)
GROUP_ROOM = kl.Fixed(MOST_GROUPS)


class Groups(NamedTuple):
    u: int
    v: int


@kl.element
def group_count(groups: Groups, side: int) -> int:
    return groups.u + side * (groups.v - groups.u)


@kl.element
def means_at(groups: Groups, side: int) -> int:
    return MOMENTS + 2 * side * groups.u


@kl.element
def cell_size(groups: Groups) -> int:
    return MOMENTS + 2 * (groups.u + groups.v)


@kl.element
def curve_at(side: int, group: int) -> int:
    return CURVES + (side * MOST_GROUPS + group) * MOST_TERMS


@kl.element
def whitening_at(side: int, group: int) -> int:
    return WHITENINGS + (side * MOST_GROUPS + group) * MOST_GROUPS
