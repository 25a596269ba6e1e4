"""The record of a fitted pair, and the columns of lanes that describe 32 cells.

Side 0 is the reference, u, and side 1 the image, v. More than 16 bands are averaged in groups of
neighbours, and the rest of this package knows only the groups.
"""

from typing import NamedTuple

import numpy as np

from ...backend import language as kl
from ..lighting import LIFTS
from . import tuning

MOST_GROUPS = 16
MOST_TERMS = 1 + 2 * MOST_GROUPS
ROUNDS, LIGHT_ROUNDS = 4, 6  # of the fit: under even light, and then perhaps under uneven
STEPS = ROUNDS + LIGHT_ROUNDS
CELL_UNITS, CELL_INPUTS = kl.Fixed(len(tuning.CELL_NETWORK) - 1), kl.Fixed(9)
PIXEL_UNITS, PIXEL_INPUTS = kl.Fixed(len(tuning.PIXEL_NETWORK) - 1), kl.Fixed(6)

_SINGLE = np.float32
_EACH_SIDE, _EACH_GROUP = (_SINGLE, 2 * MOST_GROUPS), (_SINGLE, MOST_GROUPS)
_FIELDS = kl.layout(
    sampled=_SINGLE,  # the weight of the sample
    clips=_SINGLE,  # whether any band does
    sign=_SINGLE,  # of the line's gain
    mean_gain=_SINGLE,
    even_u=_SINGLE,  # one over its root and, with the sign, its root: they even out u and v
    even_v=_SINGLE,
    rounding=_SINGLE,  # its variance in a cell, in those units
    line_unit=_SINGLE,  # the usual squares, in which evidence is measured
    ratio_unit=_SINGLE,
    detail_unit=_SINGLE,
    pixel_unit=_SINGLE,
    noise=_SINGLE,  # the variance that the image's curve leaves
    volume=_SINGLE,  # the geometric mean of both curves' variances
    converged=_SINGLE,
    threshold=_SINGLE,
    caution=_SINGLE,  # see `PixelVariance`
    mean_lift=(_SINGLE, 2),  # of each side
    usual=(_SINGLE, 3),  # the means of the noise's covariates
    powers=(_SINGLE, 3),
    lift=_EACH_SIDE,
    top=_EACH_SIDE,
    bottom=_EACH_SIDE,
    gain=_EACH_GROUP,
    offset=_EACH_GROUP,
    log_offset=_EACH_GROUP,
    sigma=_EACH_GROUP,
    light=(_SINGLE, LIFTS + MOST_GROUPS),
    curves=(_SINGLE, 2 * MOST_GROUPS * MOST_TERMS),  # for each side and group
    whitenings=(_SINGLE, 2 * MOST_GROUPS**2),  # for each side, a lower triangle
    history=(_SINGLE, STEPS),
    cell_network=(_SINGLE, CELL_UNITS * (CELL_INPUTS + 2) + 1),  # for this scene
    pixel_network=(_SINGLE, PIXEL_UNITS * (PIXEL_INPUTS + 2) + 1),
)
MODEL_CHUNKS = -(-_FIELDS.itemsize // (4 * kl.LANES))
# `whole` lies over all the others, so that a block can copy them side by side.
MODEL = np.dtype({**_FIELDS.fields, "whole": ((_SINGLE, MODEL_CHUNKS * kl.LANES), 0)}, align=True)  # type: ignore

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
def model_of(models: kl.Pointer, item: int) -> kl.Record:
    return kl.as_records(models, MODEL)[item]


@kl.element
def curve_of(model: kl.Record, side: int, group: int) -> kl.Pointer:
    return model.curves + (side * MOST_GROUPS + group) * MOST_TERMS


@kl.element
def whitening_of(model: kl.Record, side: int, group: int) -> kl.Pointer:
    return model.whitenings + (side * MOST_GROUPS + group) * MOST_GROUPS
