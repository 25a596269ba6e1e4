"""Polygons on the pixels of a grid. A pixel is inside if its centre is."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.warp
from rasterio.crs import CRS

from ...errors import InputError
from ..grid import Grid
from . import geometry
from .environment import gdal_errors
from .geojson import Polygon, read_polygons
from .placement import Base
from .windows import Window

_MOST_CROSSINGS = 1 << 18  # at a time


class Polygons:
    """GDAL's rasteriser would round differently for each window's transform."""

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
        frame = (within.left, within.top, within.right, within.bottom)
        with gdal_errors(f"place {path} on {base.label}"):
            rings = _in_pixels(list(_signed(polygons)), crs, grid, frame)
        edges = [np.empty((7, 0))]
        for ring, sign in rings:
            if (ring := geometry.clip(ring, frame)).shape[1] > 2:
                edges.append(_edges(ring, sign * math.copysign(1, geometry.area(ring))))
        self._edges = np.hstack(edges)
        # Clipping leaves edges along the frame, which cancel if nothing lies within it.
        x0, y0, x1, y1, turn = self._edges[:5]
        is_empty = abs(np.sum(turn * (y1 - y0) * (x0 + x1 - 2 * within.left))) < 1e-3
        self.misses = is_empty and bool(np.all((x0 == x1) & np.isin(x0, frame[::2])))

    def read(self, window: Window) -> np.ndarray | None:
        _, y0, _, y1, _, least, most = self._edges
        near = (y1 > window.top) & (y0 < window.bottom)
        edges = self._edges[:, near & (most > window.left) & (least < window.right)]
        if not edges.size:
            return None
        first, stop = np.clip(np.ceil(edges[[1, 3]] - 0.5), window.top, window.bottom).astype(int)
        winding = np.zeros((window.height, window.width + 1), np.int16)
        parts = int((stop - first).sum()) // _MOST_CROSSINGS + 1
        for part in (slice(k, None, parts) for k in range(parts)):
            edge, step = geometry.counted((stop - first)[part])
            rows, (x0, y0, x1, y1, turn) = first[part][edge] + step, edges[:5, part][:, edge]
            x = x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0)
            columns = np.clip(np.ceil(x - 0.5), window.left, window.right).astype(int)
            np.add.at(winding, (rows - window.top, columns - window.left), turn.astype(np.int16))
        return np.cumsum(winding, 1, out=winding)[:, :-1] != 0


def _require_degrees(path: Path, polygons: list[Polygon]) -> None:
    for outer, *_ in polygons:
        if not (fits := geometry.inside(outer, (-360, -90, 360, 90))).all():
            x, y = outer[:, fits.argmin()]
            raise InputError(
                f"{path} has the position ({x:.12g}, {y:.12g}), which is not a longitude and a "
                "latitude; convert it to WGS84, or give the file a crs member"
            )


def _signed(polygons: list[Polygon]) -> Iterator[tuple[np.ndarray, int]]:
    for outer, *holes in polygons:
        yield outer, 1
        yield from ((hole, -1) for hole in holes)


def _in_pixels(
    rings: list[tuple[np.ndarray, int]], crs: Any, grid: Grid, frame: geometry.Box
) -> list[tuple[np.ndarray, int]]:
    if grid.transform is None:
        return rings
    if not geometry.reprojects(crs, grid.crs):
        return [
            (geometry.apply(~grid.moved_east(turn).transform, ring), sign)
            for turn in geometry.turns(grid.crs)
            for ring, sign in rings
        ]
    # What lies far from the scene may have no place in its CRS, so it is cut off first.
    nearby = []
    for box in _surroundings(grid, frame, crs):
        longest = math.dist(box[:2], box[2:]) / 1024
        for ring, sign in rings:
            if (ring.max(1) >= box[:2]).all() and (ring.min(1) <= box[2:]).all():
                nearby.append((geometry.densify(geometry.clip(ring, box), longest), sign))
    if not nearby:
        return []
    points = geometry.to_pixels(np.hstack([ring for ring, _ in nearby]), crs, grid)
    moved = np.split(points, np.cumsum([ring.shape[1] for ring, _ in nearby])[:-1], 1)
    signs = (sign for _, sign in nearby)
    return [(ring[:, np.isfinite(ring).all(0)], s) for ring, s in zip(moved, signs, strict=True)]


def _surroundings(grid: Grid, frame: geometry.Box, crs: Any) -> list[geometry.Box]:
    ground = geometry.apply(grid.transform, geometry.corners(frame))
    bounds = rasterio.warp.transform_bounds(grid.crs, crs, *ground.min(1), *ground.max(1))
    west, south, east, north = bounds
    if not np.isfinite(bounds).all():  # The scene's corners are in space.
        points = geometry.apply(grid.transform, geometry.lattice(frame, 65))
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


def _edges(ring: np.ndarray, turn: float) -> np.ndarray:
    """Rows: the upper end, the lower end, the winding that it adds, and the ring's span in x."""
    ends = np.roll(ring, -1, 1)
    falls, span = ends[1] > ring[1], np.full((ring.shape[1], 2), (ring[0].min(), ring[0].max()))
    upper, lower = np.where(falls, ring, ends), np.where(falls, ends, ring)
    return np.vstack([upper, lower, np.where(falls, turn, -turn), span.T])[:, upper[1] < lower[1]]
