"""Transforms from the reference's (x, y) to the image's: 3 x 3, with pixels at whole numbers.

Their parameters are taken about the centre, and are nested: a shift, a turn, the logarithm of a
zoom, two shears, and two of perspective. Those after the first few are 0 in a simpler transform.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...backend import language as kl

IDENTITY = np.eye(3)
PARAMETERS = 8
SIMPLEST = 0b1011100  # bit k: k parameters make a shift, or a rigid, similar or affine transform
_X, _Y, _TURN, _ZOOM, _STRETCH, _SHEAR, _TILT_X, _TILT_Y = range(PARAMETERS)


class Point(NamedTuple):
    x: Any
    y: Any


def centre_of(height: int, width: int) -> Point:
    return Point((width - 1) / 2, (height - 1) / 2)


def translations(shifts: np.ndarray) -> np.ndarray:
    """By (rows, columns)."""
    transforms = np.tile(IDENTITY, (len(shifts), 1, 1))
    transforms[:, :2, 2] = shifts[:, ::-1]
    return transforms


def turns_about(point: Any, logarithms: np.ndarray) -> np.ndarray:
    """Each complex logarithm is that of a zoom, and an angle."""
    factors = np.exp(logarithms)
    ends = (1 - factors) * complex(*point)
    turns = translations(np.column_stack([ends.imag, ends.real]))
    turns[:, 0, 0] = turns[:, 1, 1] = factors.real
    turns[:, 0, 1], turns[:, 1, 0] = -factors.imag, factors.imag
    return turns


def is_shift(transforms: np.ndarray) -> np.ndarray:
    return (transforms[:, :, :2] == IDENTITY[:, :2]).all(axis=(1, 2))


def shifts_of(transforms: np.ndarray, height: int, width: int) -> np.ndarray:
    """How far the centre moves, in (rows, columns)."""
    centre = np.array([*centre_of(height, width), 1])
    there = (transforms * centre).sum(axis=2)
    return (there / there[:, 2:] - centre)[:, 1::-1].round(2) + 0.0


@kl.element
def apply(matrix: kl.Pointer, point: Point) -> Point:
    """NaN beyond the horizon."""
    depth = matrix[6] * point.x + matrix[7] * point.y + matrix[8]
    scale = kl.where(depth > 0, 1 / depth, math.nan)
    x = (matrix[0] * point.x + matrix[1] * point.y + matrix[2]) * scale
    return Point(x, (matrix[3] * point.x + matrix[4] * point.y + matrix[5]) * scale)


@kl.element
def to_parameters(matrix: kl.Pointer, centre: Point, parameters: kl.Pointer) -> None:
    scale = 1 / (matrix[6] * centre.x + matrix[7] * centre.y + matrix[8])
    xx, xy = (matrix[0] - centre.x * matrix[6]) * scale, (matrix[1] - centre.x * matrix[7]) * scale
    yx, yy = (matrix[3] - centre.y * matrix[6]) * scale, (matrix[4] - centre.y * matrix[7]) * scale
    there, cosine, sine = apply(matrix, centre), (xx + yy) / 2, (yx - xy) / 2
    parameters[_X], parameters[_Y] = there.x - centre.x, there.y - centre.y
    parameters[_TURN] = math.atan2(sine, cosine)
    parameters[_ZOOM] = math.log(cosine * cosine + sine * sine) / 2
    parameters[_STRETCH], parameters[_SHEAR] = (xx - yy) / 2, (xy + yx) / 2
    parameters[_TILT_X], parameters[_TILT_Y] = matrix[6] * scale, matrix[7] * scale


@kl.element
def to_matrix(parameters: kl.Pointer, centre: Point, matrix: kl.Pointer) -> None:
    zoom, stretch, shear = math.exp(parameters[_ZOOM]), parameters[_STRETCH], parameters[_SHEAR]
    cosine, sine = zoom * math.cos(parameters[_TURN]), zoom * math.sin(parameters[_TURN])
    matrix[0], matrix[1] = cosine + stretch, shear - sine
    matrix[3], matrix[4] = shear + sine, cosine - stretch
    matrix[6], matrix[7] = parameters[_TILT_X], parameters[_TILT_Y]
    matrix[8] = 1 - matrix[6] * centre.x - matrix[7] * centre.y
    for axis in range(2):
        row, own = matrix + 3 * axis, centre.x if axis == 0 else centre.y
        row[2] = parameters[_X + axis] + (own * matrix[8] - row[0] * centre.x - row[1] * centre.y)
        row[0], row[1] = row[0] + own * matrix[6], row[1] + own * matrix[7]


@kl.element
def derivatives(parameters: kl.Pointer, at: Point, axis: int, row: kl.Pointer) -> None:
    """For each parameter: how far along an axis a point must move to the same effect.

    The point is taken from the centre. The parameters are lanes, all alike.
    """
    zoom, turn = math.exp(kl.lane_max(parameters[_ZOOM])), kl.lane_max(parameters[_TURN])
    cosine, sine = zoom * math.cos(turn), zoom * math.sin(turn)
    stretch, shear = parameters[_STRETCH], parameters[_SHEAR]
    tilt = Point(parameters[_TILT_X], parameters[_TILT_Y])
    turned = Point(cosine * at.x - sine * at.y, sine * at.x + cosine * at.y)
    scale = 1 / (1 + tilt.x * at.x + tilt.y * at.y)
    x = (turned.x + stretch * at.x + shear * at.y + parameters[_X]) * scale
    y = (turned.y + shear * at.x - stretch * at.y + parameters[_Y]) * scale
    xx, xy = cosine + stretch - x * tilt.x, shear - sine - x * tilt.y
    yx, yy = shear + sine - y * tilt.x, cosine - stretch - y * tilt.y
    inverse = 1 / (xx * yy - xy * yx)
    of_x, of_y = (yy if axis == 0 else -yx) * inverse, (-xy if axis == 0 else xx) * inverse
    row[_X], row[_Y] = of_x, of_y
    row[_TURN], row[_ZOOM] = of_y * turned.x - of_x * turned.y, of_x * turned.x + of_y * turned.y
    row[_STRETCH], row[_SHEAR] = of_x * at.x - of_y * at.y, of_x * at.y + of_y * at.x
    row[_TILT_X], row[_TILT_Y] = -(of_x * x + of_y * y) * at.x, -(of_x * x + of_y * y) * at.y
