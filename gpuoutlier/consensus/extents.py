"""Where a structure begins and ends. Points are float64, on either device."""

import numpy as np

from ..backend import Array, to_host

_TURNS = np.radians(np.arange(0, 90, 0.5))
_MOST_TURNED = 4096  # points that decide which way a rectangle lies


def box(params: np.ndarray, points: Array) -> np.ndarray:
    """The least and the greatest coordinates."""
    return np.array([to_host(points.min(axis=0)), to_host(points.max(axis=0))])


def ends_of_line(params: np.ndarray, points: Array) -> np.ndarray:
    """Of a normal and an offset, in 2-D."""
    direction = np.array([params[1], -params[0]])
    return _foot(params, to_host(points[0])) + _bounds(points, direction)[:, None] * direction


def ends_of_axis(params: np.ndarray, points: Array) -> np.ndarray:
    """Of a point and a direction."""
    point, direction = params[:3], params[3:6]
    foot = point + (to_host(points[0]) - point) @ direction * direction
    return foot + _bounds(points, direction)[:, None] * direction


def rectangle(params: np.ndarray, points: Array) -> np.ndarray:
    """The four corners, in order, of a normal and an offset in 3-D."""
    sides = _sides(params[:3], to_host(points[:: -(-len(points) // _MOST_TURNED)] - points[0]))
    first, second = (_bounds(points, side) for side in sides)
    lengths = np.array([first[[0, 1, 1, 0]], second[[0, 0, 1, 1]]])
    return _foot(params, to_host(points[0])) + lengths.T @ sides


def _bounds(points: Array, direction: np.ndarray) -> np.ndarray:
    """Along a direction, from the first point."""
    along: Array = sum((points[:, k] - points[0, k]) * x for k, x in enumerate(direction.tolist()))
    return np.array([float(along.min()), float(along.max())])


def _foot(hyperplane: np.ndarray, point: np.ndarray) -> np.ndarray:
    return point - (hyperplane[:-1] @ point + hyperplane[-1]) * hyperplane[:-1]


def _sides(normal: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The directions of the smallest rectangle around the points, to half a degree."""
    basis = np.linalg.svd(normal[None])[2][1:]
    cosines, sines = np.cos(_TURNS), np.sin(_TURNS)
    frames = np.array([[cosines, sines], [-sines, cosines]]).transpose(2, 0, 1) @ basis
    return frames[np.ptp(frames @ offsets.T, axis=2).prod(axis=1).argmin()]
