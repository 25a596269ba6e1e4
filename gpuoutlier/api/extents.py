"""Where a structure begins and ends."""

import numpy as np

from ..backend import Array, Device, to_host

_TURNS = np.radians(np.arange(0, 90, 0.5))
_MOST_TURNED = 4096  # points that decide which way a rectangle lies


def extent_of(device: Device, name: str, params: np.ndarray, points: Array) -> np.ndarray:
    """The ends of an axis, the corners of a rectangle, or those of a box. `points` is float64."""
    middle = to_host(points[:1])[0]
    offsets = points - points[0]

    def bounds(direction: np.ndarray) -> np.ndarray:
        along = (offsets * device.put(direction)).sum(axis=1)
        return np.array([float(along.min()), float(along.max())])

    if name in ("line", "cylinder"):
        if len(params) == 3:
            direction, foot = np.array([params[1], -params[0]]), _foot(params, middle)
        else:
            direction = params[3:6]
            foot = params[:3] + (middle - params[:3]) @ direction * direction
        return foot + bounds(direction)[:, None] * direction
    if name == "plane":
        sides = _sides(params[:3], to_host(offsets[:: -(-len(offsets) // _MOST_TURNED)]))
        lengths = np.array([bounds(sides[0])[[0, 1, 1, 0]], bounds(sides[1])[[0, 0, 1, 1]]])
        return _foot(params, middle) + lengths.T @ sides
    return np.array([to_host(points.min(axis=0)), to_host(points.max(axis=0))])


def _foot(hyperplane: np.ndarray, point: np.ndarray) -> np.ndarray:
    return point - (hyperplane[:-1] @ point + hyperplane[-1]) * hyperplane[:-1]


def _sides(normal: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The directions of the smallest rectangle around the points, to half a degree."""
    basis = np.linalg.svd(normal[None])[2][1:]
    cosines, sines = np.cos(_TURNS), np.sin(_TURNS)
    frames = np.array([[cosines, sines], [-sines, cosines]]).transpose(2, 0, 1) @ basis
    return frames[np.ptp(frames @ offsets.T, axis=2).prod(axis=1).argmin()]
