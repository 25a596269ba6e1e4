"""Outlines in longitude and latitude on WGS84, as RFC 7946 wants them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .ground import Ground
from .joining import ranges
from .region import Outline

_WGS84 = "EPSG:4326"
_LONGEST_EDGE = 64  # pixels; what is straight on the map is curved in degrees
_PACIFIC = "+proj=eqc +lon_0=180 +datum=WGS84"
_POLAR = "+proj=stere +lat_0={} +datum=WGS84"


class LonLat:
    """`place` takes the outlines' coordinates to those of `crs`, if they differ."""

    def __init__(
        self, ground: Ground, crs: Any, place: Callable[[np.ndarray], np.ndarray] | None = None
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
        shares = ranges(np.zeros_like(parts), parts) / np.repeat(parts, parts)
        vertices = np.repeat(vertices, parts, 0) + np.repeat(steps, parts, 0) * shares[:, None]
        return vertices, np.add.reduceat(parts, stops - sizes)

    def _within_range(self, outline: Outline) -> Outline:
        """With longitudes from -180 to 180, and cut in two if it crosses the antimeridian."""
        degrees = outline.vertices.copy()
        longitudes = degrees[:, 0]
        if self._bends and np.ptp(longitudes) > 180:
            rings = [np.unwrap(r[:, 0], period=360) for own in outline.polygons for r in own]
            if any(abs(ring[-1] - ring[0]) > 180 for ring in rings):
                return _cut(outline, _POLAR.format(math.copysign(90, degrees[:, 1].mean())))
            longitudes[:] = np.unwrap(longitudes, period=360)
        longitudes -= 360 * np.round((longitudes.min() + longitudes.max()) / 720)
        moved = Outline(degrees.tobytes(), outline.ring_sizes)
        is_cut_by_pacific_map = longitudes.min() <= 0 <= longitudes.max()
        if np.abs(longitudes).max() <= 180 + 1e-9 or is_cut_by_pacific_map:
            return moved
        return _cut(moved, _PACIFIC)


def _projected(points: np.ndarray, source: Any, target: Any) -> np.ndarray:
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    try:
        result = np.stack(transform(source, target, *points.T), axis=1)
    except CPLE_BaseError as error:
        raise ValueError(str(error)) from error
    if not np.isfinite(result).all():
        raise ValueError("a point lies outside the projection's domain")
    return result


def _cut(outline: Outline, crs: str) -> Outline:
    """GDAL cuts at the antimeridian, but only on the way from a projection that spans it."""
    from rasterio.warp import transform_geom

    whole = Outline(_projected(outline.vertices, _WGS84, crs).tobytes(), outline.ring_sizes)
    return Outline.of(_polygons(transform_geom(crs, _WGS84, whole.__geo_interface__)))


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
