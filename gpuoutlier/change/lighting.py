"""Uneven light: a gain and an offset of the image that vary as quadratics of the position.

An array of light holds whether it is in use, the scales of the column and the row, the two
quadratics, and a lift for each band, which makes the gain act about that band's zero.
"""

from typing import NamedTuple

import numpy as np

from ..backend import language as kl
from ..regression.observations import Observations, Place

SHAPES = 5
IN_USE, ACROSS, DOWN, GAIN = range(4)
OFFSET = GAIN + SHAPES
LIFTS = OFFSET + SHAPES
MOST_LIFT = 6.0  # spreads; about a zero that is farther off, a gain would act as an offset


class Pair(NamedTuple):
    first: kl.Lanes
    second: kl.Lanes


@kl.element
def position(light: kl.Pointer, column: kl.Lanes, row: kl.Lanes) -> Pair:
    """From -1 to 1 across and down the scene."""
    return Pair(column * light[ACROSS] - 1, row * light[DOWN] - 1)


@kl.element
def pixel_position(light: kl.Pointer, data: Observations, place: Place) -> Pair:
    column = kl.cast(kl.lane_index() + (data.left + place.column), np.float32) + 0.5
    return position(light, column, kl.lanes(data.top + place.row, np.float32) + 0.5)


@kl.element
def shape(at: Pair, number: int) -> kl.Lanes:
    """The terms of a quadratic, each with a mean of zero."""
    x, y = at.first, at.second
    if number < 2:
        return x if number == 0 else y
    return x * x - 1 / 3 if number == 2 else x * y if number == 3 else y * y - 1 / 3


@kl.element
def gain_and_offset(light: kl.Pointer, at: Pair) -> Pair:
    """The gain is less one."""
    gain, offset = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
    for number in range(SHAPES):
        gain += shape(at, number) * light[GAIN + number]
        offset += shape(at, number) * light[OFFSET + number]
    return Pair(gain, offset)


@kl.element
def band_light(light: kl.Pointer, local_light: Pair, band: int) -> Pair:
    """The factor and the term that bring a band of the image under the reference's light."""
    return Pair(1 + local_light.first, local_light.first * light[LIFTS + band] + local_light.second)
