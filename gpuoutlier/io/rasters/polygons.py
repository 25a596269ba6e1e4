"""Polygons on the pixels of a grid. A pixel is inside if its centre is."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.warp
from rasterio.crs import CRS
from rasterio.features import geometry_mask

from ...errors import InputError
from ...regions.ground import affine
from ...windows import Window
from . import geometry
from .environment import gdal_errors
from .geojson import Polygon, read_polygons
from .grid import Grid
from .placement import Base

_FRACTIONS = 1024  # of a pixel. Corners on them move exactly to any window's origin.


class Polygons:
    def __init__(self, path: Path, base: Base, within: Window) -> None:
        polygons, crs = read_polygons(path)
        grid, self.files = base.grid, [path]
        self.notes: list[str] = []
        if grid.is_located and grid.transform is None:
            raise InputError(
                f"cannot place {path} on {base.label}, which has only control points or RPCs; "
                "give a raster of its size instead"
            )
        if grid.is_located and not grid.crs:
            self.notes.append(f"{base.label} has no CRS; {path} was taken to share its coordinates")
        elif grid.is_located and crs is None:
            _require_degrees(path, polygons)
            crs = CRS.from_epsg(4326)
        frame = geometry.box_of(within)
        with gdal_errors(f"place {path} on {base.label}"):
            placed = _in_pixels(polygons, crs, grid, frame)
        self._shapes, bounds = [], []
        for polygon in placed:
            rings = [geometry.clip(ring, frame) for ring in polygon]
            rings = [np.round(ring * _FRACTIONS) / _FRACTIONS for ring in rings if ring.size > 4]
            if rings and _reaches_into(rings, frame):
                closed = [np.hstack([ring, ring[:, :1]]).T.tolist() for ring in rings]
                self._shapes.append({"type": "Polygon", "coordinates": closed})
                bounds.append([*rings[0].min(1), *rings[0].max(1)])
        self._bounds, self.misses = np.transpose(bounds), not bounds

    def read(self, window: Window) -> np.ndarray | None:
        left, top, right, bottom = self._bounds.reshape(4, -1)
        near = (left < window.right) & (right > window.left)
        near &= (top < window.bottom) & (bottom > window.top)
        if not near.any():
            return None
        shapes = [self._shapes[k] for k in np.flatnonzero(near)]
        corner = rasterio.Affine.translation(window.left, window.top)
        with gdal_errors(f"draw {self.files[0]}"):
            return geometry_mask(shapes, window.shape, corner, invert=True)


def _reaches_into(rings: Polygon, frame: geometry.Box) -> bool:
    """Clipping leaves rings along the frame, whose areas cancel if nothing lies within it."""
    outer, *holes = (abs(geometry.area(ring)) for ring in rings)
    left, top, right, bottom = frame
    x, y = np.hstack(rings)
    return outer > sum(holes) + 1e-3 or ((left < x) & (x < right) & (top < y) & (y < bottom)).any()


def _require_degrees(path: Path, polygons: list[Polygon]) -> None:
    for outer, *_ in polygons:
        if not (fits := geometry.inside(outer, (-360, -90, 360, 90))).all():
            x, y = outer[:, fits.argmin()]
            raise InputError(
                f"{path} has the position ({x:.12g}, {y:.12g}), which is not a longitude and a "
                "latitude; convert it to WGS84, or give the file a crs member"
            )


def _in_pixels(polygons: list[Polygon], crs: Any, grid: Grid, frame: geometry.Box) -> list[Polygon]:
    if grid.transform is None:
        return polygons
    if geometry.reprojects(crs, grid.crs):
        polygons = _projected(polygons, crs, grid, frame)
    inverses = [~grid.moved_east(turn).transform for turn in geometry.turns(grid.crs)]
    return [[affine(t, ring) for ring in rings] for t in inverses for rings in polygons]


def _projected(polygons: list[Polygon], crs: Any, grid: Grid, frame: geometry.Box) -> list[Polygon]:
    # What lies far from the scene may have no place in its CRS, so it is cut off first.
    nearby = []
    for box in _surroundings(grid, frame, crs):
        longest = math.dist(box[:2], box[2:]) / 1024
        for rings in polygons:
            if (rings[0].max(1) >= box[:2]).all() and (rings[0].min(1) <= box[2:]).all():
                nearby.append([geometry.densify(geometry.clip(r, box), longest) for r in rings])
    if not (flat := [ring for rings in nearby for ring in rings]):
        return []
    points = geometry.project(np.hstack(flat), crs, grid.crs)
    moved = iter(np.split(points, np.cumsum([ring.shape[1] for ring in flat]), 1))
    polygons = [[r[:, np.isfinite(r[0])] for r in itertools.islice(moved, len(p))] for p in nearby]
    if grid.crs.is_geographic:  # A ring across the antimeridian comes back torn.
        for rings in polygons:
            for ring in (ring for ring in rings if ring.size and rings[0].size):
                ring[0] = np.unwrap(ring[0], period=360)
                ring[0] -= 360 * np.round((ring[0, 0] - rings[0][0].mean()) / 360)
    return polygons


def _surroundings(grid: Grid, frame: geometry.Box, crs: Any) -> list[geometry.Box]:
    ground = affine(grid.transform, geometry.corners(frame))
    bounds = rasterio.warp.transform_bounds(grid.crs, crs, *ground.min(1), *ground.max(1))
    west, south, east, north = bounds
    if not np.isfinite(bounds).all():  # The scene's corners are in space.
        points = affine(grid.transform, geometry.lattice(frame, 65))
        points = geometry.project(points, grid.crs, crs)
        points = points[:, np.isfinite(points).all(0)]
        if not points.size:
            return []
        (west, south), (east, north) = points.min(1), points.max(1)
    east += 360 * (east < west)
    margin = 0.02 * min(east - west, north - south)
    west, south, east, north = west - margin, south - margin, east + margin, north + margin
    if not crs.is_geographic:
        return [(west, south, east, north)]
    east = min(east, west + 360)
    return [(west + turn, max(south, -90), east + turn, min(north, 90)) for turn in (-360, 0, 360)]
