"""Uneven light: a gain and an offset that vary as quadratics of the position.

An array of light holds whether it is in use, the frames of the column and the row, the two
quadratics, and two values for each band: a lift, which makes the gain act about one origin in all
bands, and a reach, which is 0 for a constant band and otherwise 1.
"""

from typing import NamedTuple

import numpy as np

from ..backend.language import Lanes, Pointer, cast, element, lane_index, lanes
from ..regression.observations import Observations, Place

SHAPES = 6  # 1, x, y, x^2, x y, y^2
IN_USE, POSITION_FRAMES, GAIN = 0, 1, 5
OFFSET = GAIN + SHAPES
PER_BAND = OFFSET + SHAPES


class Pair(NamedTuple):
    first: Lanes
    second: Lanes


@element
def light_size(bands: int) -> int:
    return PER_BAND + 2 * bands


@element
def position(light: Pointer, data: Observations, place: Place) -> Pair:
    """Across and down, with mean 0 and variance 1 over the valid pixels."""
    frames = light + POSITION_FRAMES
    column = cast(lane_index() + (data.left + place.column), np.float32)
    row = lanes(data.top + place.row, np.float32)
    return Pair((column - frames[0]) * frames[1], (row - frames[2]) * frames[3])


@element
def gain_and_offset(light: Pointer, at: Pair) -> Pair:
    return Pair(_quadratic(light + GAIN, at), _quadratic(light + OFFSET, at))


@element
def _quadratic(weights: Pointer, at: Pair) -> Lanes:
    x, y = at.first, at.second
    return (
        weights[0]
        + x * (weights[1] + x * weights[3] + y * weights[4])
        + y * (weights[2] + y * weights[5])
    )


@element
def correction(light: Pointer, local_light: Pair, band: int, predicted: Lanes) -> Lanes:
    """What the light adds to a band's prediction."""
    lift, reach = light[PER_BAND + 2 * band], light[PER_BAND + 2 * band + 1]
    return (local_light.first * (predicted + lift) + local_light.second) * reach
