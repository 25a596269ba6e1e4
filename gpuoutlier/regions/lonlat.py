"""Outlines in longitude and latitude on WGS84, as RFC 7946 wants them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .ground import Georeference, subdivided
from .region import Outline

_WGS84 = "EPSG:4326"
_LONGEST_EDGE = 64  # pixels; what is straight on the map is curved in degrees
_POINTS_AT_ONCE = 1 << 16


class LonLat:
    """`place` takes the outlines' coordinates to those of `crs`, if they differ."""

    def __init__(
        self,
        ground: Georeference,
        crs: Any,
        place: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self._ground, self._crs, self._place = ground, crs, place
        self._bends = place is not None or crs != _WGS84

    def decimals(self, column: float, row: float) -> int:
        """Enough for a thousandth of the pixel there."""
        corners = self._ground.locate(column + np.array([0, 1, 0]), row + np.array([0, 0, 1]))
        points = self.points(corners)
        return max(7, 3 - math.floor(math.log10(np.hypot(*(points[1:] - points[0]).T).min())))

    def points(self, points: np.ndarray) -> np.ndarray:
        """Raises ValueError if one has no place on the Earth."""
        if not self._bends:
            return points
        return _projected(self._place(points) if self._place else points, self._crs, _WGS84)

    def outlines(self, outlines: Sequence[Outline]) -> list[Outline]:
        """Many at once, since each call to PROJ has a high fixed cost."""
        sizes = np.array([n for each in outlines for rings in each.ring_sizes for n in rings])
        vertices = np.concatenate([outline.vertices for outline in outlines])
        if self._bends:
            vertices, sizes = self._subdivided(vertices, sizes)
        degrees, remaining, start, results = self.points(vertices), iter(sizes.tolist()), 0, []
        for outline in outlines:
            shape = tuple(tuple(next(remaining) for _ in rings) for rings in outline.ring_sizes)
            own = slice(start, start := start + sum(map(sum, shape)))
            results.append(Outline(degrees[own].tobytes(), shape))
        if np.abs(degrees[:, 0]).max() > 180 or np.ptp(degrees[:, 0]) > 180:
            results = list(map(self._within_range, results))
        return list(map(_right_handed, results))

    def _subdivided(self, vertices: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        a, b, _, d, e, _ = self._ground.terms
        steps, stops = np.diff(vertices, axis=0, append=vertices[-1:]), np.cumsum(sizes)
        steps[stops - 1] = 0
        x, y = steps.T / self._ground.determinant
        pixels = np.rint(np.abs(e * x - b * y) + np.abs(a * y - d * x)).astype(np.int64)
        parts = np.maximum(1, -(-pixels // _LONGEST_EDGE))
        if parts.max() == 1:
            return vertices, sizes
        return subdivided(vertices, steps, parts), np.add.reduceat(parts, stops - sizes)

    def _within_range(self, outline: Outline) -> Outline:
        """With no jump in longitude, and with its middle from -180 to 180."""
        if self._bends:
            outline = Outline.of([part for rings in outline.polygons for part in _unbroken(rings)])
        shift = np.array([360 * round(_middle(outline.vertices) / 360), 0])
        return Outline((outline.vertices - shift).tobytes(), outline.ring_sizes)


def _middle(points: np.ndarray) -> float:
    return (points[:, 0].min() + points[:, 0].max()) / 2


def _unbroken(rings: list[np.ndarray]) -> list[Any]:
    """A polygon is not cut at the antimeridian, because GDAL's cut spoils rings that touch."""
    unwrapped = list(map(_unwrapped, rings))
    if any(ring[0, 0] != ring[-1, 0] for ring in unwrapped):
        return _around_a_pole(rings)
    middle = _middle(unwrapped[0])
    if not np.array_equal(unwrapped[0], rings[0]):
        middle = (middle + 180) % 360 - 180
    shifts = (np.array([360 * round((middle - _middle(ring)) / 360), 0]) for ring in unwrapped)
    return [[ring + shift for ring, shift in zip(unwrapped, shifts, strict=True)]]


def _unwrapped(ring: np.ndarray) -> np.ndarray:
    """Adds whole turns exactly, as `np.unwrap` does not, so that rings which touch still do."""
    turns = np.cumsum(np.round(np.diff(ring[:, 0], prepend=ring[0, 0]) / 360))
    return np.stack([ring[:, 0] - 360 * turns, ring[:, 1]], axis=1)


def _projected(points: np.ndarray, source: Any, target: Any) -> np.ndarray:
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    result = np.empty_like(points)
    try:
        for start in range(0, len(points), _POINTS_AT_ONCE):  # The answer comes as lists.
            some = slice(start, start + _POINTS_AT_ONCE)
            result[some, 0], result[some, 1] = transform(source, target, *points[some].T)
    except CPLE_BaseError as error:
        raise ValueError(str(error)) from error
    if not np.isfinite(result).all():
        raise ValueError("a point lies outside the projection's domain")
    return result


def _around_a_pole(rings: list[np.ndarray]) -> list[Any]:
    """GDAL opens such a polygon along the antimeridian, but only from a stereographic map."""
    from rasterio.warp import transform_geom

    crs = f"+proj=stere +lat_0={math.copysign(90, rings[0][:, 1].mean())} +datum=WGS84"
    polygon = Outline.of([rings])
    polygon = Outline(_projected(polygon.vertices, _WGS84, crs).tobytes(), polygon.ring_sizes)
    return _polygons(transform_geom(crs, _WGS84, polygon.__geo_interface__))


def _polygons(geometry: dict[str, Any]) -> list[Any]:
    """A cut along an edge leaves lines too."""
    if geometry["type"] == "GeometryCollection":
        return [polygon for part in geometry["geometries"] for polygon in _polygons(part)]
    coordinates = geometry["coordinates"]
    return {"Polygon": [coordinates], "MultiPolygon": coordinates}.get(geometry["type"], [])


def _right_handed(outline: Outline) -> Outline:
    """Some maps are mirror images of the globe. A polygon's holes turn with its shell."""
    polygons = outline.polygons
    backwards = []
    for shell, *_ in polygons:
        x, y = (shell - shell[0]).T
        backwards.append((x[:-1] * y[1:] - x[1:] * y[:-1]).sum() < 0)
    if not any(backwards):
        return outline
    pairs = zip(polygons, backwards, strict=True)
    return Outline.of([[ring[:: -1 if turn else 1] for ring in rings] for rings, turn in pairs])
