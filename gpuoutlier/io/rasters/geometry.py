"""Points are arrays of shape (2, n): x and y on the ground, or columns and rows from a corner."""

from typing import Any

import numpy as np
import rasterio.warp
from rasterio._err import CPLE_BaseError

from ...regions.ground import affine, subdivided
from ...windows import Window
from .grid import Grid

Box = tuple[float, float, float, float]  # least x and y, greatest x and y


def project(points: np.ndarray, source: Any, target: Any) -> np.ndarray:
    """From one CRS to another. A point that has no place there becomes NaN."""
    if not points.size:
        return points
    try:
        moved = np.array(rasterio.warp.transform(source, target, *points.tolist()))
    except CPLE_BaseError as error:
        if "Cannot find coordinate operations" in str(error):
            raise
        if points.shape[1] == 1:  # One such point fails them all.
            return np.full((2, 1), np.nan)
        return np.hstack([project(half, source, target) for half in np.array_split(points, 2, 1)])
    return np.where(np.isfinite(moved), moved, np.nan)


def reprojects(first: Any, second: Any) -> bool:
    return bool(first and second and first != second)


def turns(crs: Any) -> tuple[int, ...]:
    """What may be added to x without moving a point on the ground."""
    return (0, -360, 360) if crs and crs.is_geographic else (0,)


def carry(points: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """From the pixels of one grid to those of another."""
    if not reprojects(source.crs, target.crs):
        return affine(source.pixels_to(target), points)
    points = project(affine(source.transform, points), source.crs, target.crs)
    if target.crs.is_geographic:  # Its longitudes may run past 180.
        middle = affine(target.transform, np.array([target.width, target.height]) / 2)[0]
        points[0] -= 360 * np.round((points[0] - middle) / 360)
    return affine(~target.transform, points)


def box_of(window: Window) -> Box:
    return window.left, window.top, window.right, window.bottom


def outline(grid: Grid) -> np.ndarray:
    return densify(corners((0, 0, grid.width, grid.height)), max(grid.width, grid.height) / 256)


def lattice(box: Box, count: int) -> np.ndarray:
    axes = np.linspace(box[0], box[2], count), np.linspace(box[1], box[3], count)
    return np.reshape(np.meshgrid(*axes), (2, -1))


def corners(box: Box) -> np.ndarray:
    return np.array(box, float)[[[0, 2, 2, 0], [1, 1, 3, 3]]]


def inside(points: np.ndarray, box: Box) -> np.ndarray:
    x, y = points
    return (box[0] <= x) & (x <= box[2]) & (box[1] <= y) & (y <= box[3])


def densify(ring: np.ndarray, longest: float) -> np.ndarray:
    """A straight edge bends in another CRS, so it is cut into short ones."""
    edges = np.roll(ring, -1, 1) - ring
    pieces = np.maximum(np.ceil(np.hypot(*edges) / longest), 1).astype(int)
    return subdivided(ring.T, edges.T, pieces).T


def clip(ring: np.ndarray, box: Box) -> np.ndarray:
    """The part of a closed ring within a box (Sutherland and Hodgman)."""
    for axis, limit, sign in zip((0, 1, 0, 1), box, (1, 1, -1, -1), strict=True):
        kept = sign * (ring[axis] - limit) >= 0
        if kept.all():
            continue
        crosses, edges = kept != np.roll(kept, -1), np.roll(ring, -1, 1) - ring
        crossings = ring + edges * ((limit - ring[axis]) / np.where(crosses, edges[axis], 1))
        crossings[axis] = limit
        ring = np.stack([ring, crossings], -1)[:, np.stack([kept, crosses], -1)]
    return ring


def area(ring: np.ndarray) -> float:
    """Its sign tells which way the ring turns."""
    x, y = ring - ring[:, :1]
    return float(np.sum(x[:-1] * y[1:] - x[1:] * y[:-1])) / 2
