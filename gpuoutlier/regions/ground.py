"""From pixels to places and areas on the map."""

import itertools
import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from .joining import ranges

_GAUSS = (0.5 - 12**-0.5, 0.5 + 12**-0.5)  # The mean at these two points is exact for a cubic.


def affine(transform: Any, points: Any, axis: int = 0) -> np.ndarray:
    """`points` is (x, y). The new x and y lie along `axis`."""
    # Not a matrix product, whose rounding depends on the number of points.
    (a, b, c, d, e, f), (x, y) = transform[:6], points
    return np.stack([a * x + b * y + c, d * x + e * y + f], axis)


def subdivided(starts: np.ndarray, edges: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Where the parts begin, if each edge is cut into so many. Points and edges are (n, 2)."""
    shares = ranges(np.zeros_like(parts), parts) / np.repeat(parts, parts)
    return np.repeat(starts, parts, 0) + np.repeat(edges, parts, 0) * shares[:, None]


class Ellipsoid(NamedTuple):
    radius: float  # at the equator, in metres
    flattening: float
    radians: float  # in one map unit

    @classmethod
    def of(cls, crs: Any) -> "Ellipsoid | None":
        """None unless the map is in longitude and latitude."""
        from rasterio.crs import CRS

        try:
            crs = CRS.from_user_input(crs)
        except ValueError as error:
            raise InputError(f"crs must be like 'EPSG:4326', not {crs!r}: {error}") from error
        axes = re.search(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([^,]+),([^,\]]+)', crs.to_wkt())
        if not (crs.is_geographic and axes):
            return None
        radius, inverse = map(float, axes.groups())
        return cls(radius, 1 / inverse if inverse else 0.0, crs.units_factor[1])

    def square_metres(self, latitudes: np.ndarray) -> np.ndarray:
        """In one map unit squared."""
        angles, squared = latitudes * self.radians, self.flattening * (2 - self.flattening)
        scale = (self.radius * self.radians) ** 2 * (1 - squared)
        return scale * np.abs(np.cos(angles)) / (1 - squared * np.sin(angles) ** 2) ** 2


@dataclass(frozen=True)
class Georeference:
    terms: tuple[float, ...]  # x = a column + b row + c, and y = d column + e row + f
    ellipsoid: Ellipsoid | None = None

    @classmethod
    def of(cls, transform: Any, crs: Any) -> "Georeference":
        if transform is None:
            return cls((1.0, 0.0, 0.0, 0.0, 1.0, 0.0))
        try:
            terms = tuple(map(float, transform))
        except (TypeError, ValueError):
            terms = ()
        terms = terms[:6] if terms[6:] == (0, 0, 1) else terms
        if len(terms) != 6 or not all(map(math.isfinite, terms)) or not cls(terms).determinant:
            raise InputError(
                "transform must be an Affine or its six finite numbers (a, b, c, d, e, f), and "
                f"give a pixel some area, not {transform!r}"
            )
        return cls(terms, Ellipsoid.of(crs) if crs else None)

    @property
    def determinant(self) -> float:
        a, b, _, d, e, _ = self.terms
        return a * e - b * d

    def locate(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return affine(self.terms, (columns, rows), axis=1)

    def areas(self, runs: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
        rows, starts, stops = runs.T
        weights = lengths = stops - starts
        if self.ellipsoid:
            points = itertools.product(_GAUSS, _GAUSS)
            latitudes = (self.locate(starts + u * lengths, rows + v)[:, 1] for u, v in points)
            weights = lengths * sum(map(self.ellipsoid.square_metres, latitudes)) / 4
        return np.bincount(labels, weights, count) * abs(self.determinant)
