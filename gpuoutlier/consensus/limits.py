"""Limits on a model's direction and radius: as the caller states them, and as kernels keep them.

A hypothesis a little outside is moved onto the limit, so that a limit of no width works too. One
far outside is rejected. A model's cameras travel with its limits.
"""

import functools
import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from ..backend import language as kl
from ..errors import InputError
from .cameras import CAMERA_SIZE
from .vectors import Vector, across, dot, plus, times, unit, vector_at

LEAST_COSINE, MOST_COSINE, LEAST_RADIUS, MOST_RADIUS, CAMERAS = 3, 4, 5, 6, 7
LIMIT_COUNT = CAMERAS + 2 * CAMERA_SIZE
_NEAR_COSINE = math.cos(math.radians(15))
_NEAR_RATIO = 1.5
_AT_END = 1.001
_INSIDE = 1 - 1e-12  # so that rounding cannot leave a fit just outside


class Limits(NamedTuple):
    """The direction's cosine with the axis, taken without its sign, and the radius."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    least_cosine: float = 0.0
    most_cosine: float = 2.0
    least_radius: float = 0.0
    most_radius: float = 1e300
    cameras: tuple[float, ...] = ()  # end to end, the source's first

    @functools.lru_cache(maxsize=16)  # noqa: B019
    def for_kernels(self) -> np.ndarray:
        """Two rows: these limits, and the same cameras with no limits."""
        unused = (0.0,) * (LIMIT_COUNT - CAMERAS - len(self.cameras))
        return np.array([one[:CAMERAS] + self.cameras + unused for one in (self, Limits())])

    def with_axis(
        self,
        along: tuple[str, Any],
        square: tuple[str, Any],
        angle: Any,
        dimensions: tuple[int, ...],
    ) -> "Limits":
        """Each option comes with its name: an axis to lie along, or one to be square to."""
        given = [option for option in (along, square) if option[1] is not None]
        if len(given) == 2:
            raise InputError(f"give {along[0]} or {square[0]}, not both")
        if not given:
            if angle is not None:
                raise InputError(f"max_angle needs {along[0]} or {square[0]}")
            return self
        angle = 10 if angle is None else angle
        if not isinstance(angle, numbers.Real) or not 0 <= float(angle) <= 90:
            raise InputError(f"max_angle must be from 0 to 90 degrees, not {angle!r}")
        name, axis = given[0][0], _numbers(given[0][1])
        if axis.ndim != 1 or len(axis) not in dimensions or not 0 < math.hypot(*axis) < math.inf:
            count = " or ".join(map(str, dimensions))
            raise InputError(f"{name} must be {count} numbers, not all 0, not {given[0][1]!r}")
        x, y, z = np.append(axis / math.hypot(*axis), 0)[:3].tolist()
        turn, limits = math.radians(float(angle)) * _INSIDE, self._replace(x=x, y=y, z=z)
        if given[0] is along:
            return limits._replace(least_cosine=math.cos(turn))
        return limits._replace(most_cosine=math.sin(turn))

    @property
    def has_radii(self) -> bool:
        """A range of them: neither any, nor just one."""
        is_limited = self.least_radius > 0 or self.most_radius < Limits().most_radius / 2
        return is_limited and self.least_radius < self.most_radius

    def is_at_an_end(self, radii: np.ndarray) -> np.ndarray:
        return (radii < self.least_radius * _AT_END) | (radii * _AT_END > self.most_radius)

    def check_dimension(self, dimension: int) -> None:
        if dimension == 2 and self.z != 0:
            raise InputError("the points are 2-D, so the model's direction must be two numbers")

    def with_radius(self, radius: Any) -> "Limits":
        if radius is None:
            return self
        ends = _numbers(radius).ravel()
        if len(ends) not in (1, 2) or not (0 <= ends[0] <= ends[-1] > 0 and ends[0] < math.inf):
            raise InputError(f"radius must be a length, or (least, most), not {radius!r}")
        least, most = float(ends[0]), min(float(ends[-1]), self.most_radius)
        margin = _INSIDE if most > least else 1
        return self._replace(least_radius=least / margin, most_radius=most * margin)


def _numbers(value: Any) -> np.ndarray:
    try:
        return np.asarray(value, float)
    except (TypeError, ValueError):
        return np.empty(0)


@kl.element
def limited_direction(direction: Vector, limits: kl.Pointer) -> Vector:
    """The nearest allowed unit vector."""
    if limits[LEAST_COSINE] <= 0 and limits[MOST_COSINE] >= 1:
        return direction
    axis = vector_at(limits)
    cosine = dot(direction, axis)
    allowed = min(max(abs(cosine), limits[LEAST_COSINE]), limits[MOST_COSINE])
    aside = times(unit(across(direction, axis)), math.sqrt(abs(1 - allowed * allowed)))
    bent = plus(aside, times(axis, kl.where(cosine < 0, -allowed, allowed)))
    bent = times(bent, kl.where(dot(bent, direction) > _NEAR_COSINE, 0 * cosine + 1, math.nan))
    inside = allowed == abs(cosine)
    return Vector(
        kl.where(inside, direction.x, bent.x),
        kl.where(inside, direction.y, bent.y),
        kl.where(inside, direction.z, bent.z),
    )


@kl.element
def limited_radius(radius: kl.Lanes, limits: kl.Pointer) -> kl.Lanes:
    least, most = limits[LEAST_RADIUS], limits[MOST_RADIUS]
    near = (radius * _NEAR_RATIO > least) & (radius < _NEAR_RATIO * most)
    return kl.where(near, min(max(radius, least), most), math.nan)
