"""Takes the caller's scan down to its usable points, and spreads the answers back over it."""

import math
import os
import warnings
from typing import Any

import numpy as np

from ..backend import Array, Device, Origin, adopt, to_host
from ..errors import InputError, ReliabilityWarning
from ..neighbours.repeats import without_repeats
from ..regression.observations import LARGEST
from .foreign import numbers_of
from .masks import row_mask

_MOST_POINTS = 2_000_000_000  # Neighbours are int32.
_FARTHEST_IN_FLOAT32 = 1000  # extents from the origin, where steps are 1 / 10,000 of the extent
_SAMPLE = 64
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def scan_array(points: Any, name: str = "points") -> Array:
    array = numbers_of(points, name)
    if array.ndim < 2 or array.shape[-1] != 3:
        raise InputError(f"{name} must have the shape (..., 3), not {array.shape}")
    if array.size > 3 * _MOST_POINTS:
        raise InputError(f"there are {array.size // 3:,} points, and the limit is {_MOST_POINTS:,}")
    return array


def position(viewpoint: Any) -> np.ndarray | None:
    if viewpoint is not None:
        viewpoint = to_host(adopt(viewpoint, "viewpoint")).astype(float)
        if viewpoint.shape != (3,) or not np.isfinite(viewpoint).all():
            raise InputError(f"viewpoint must be three finite numbers, not {viewpoint}")
    return viewpoint


def rounding_note(points: Array) -> list[str]:
    """Survey coordinates in float32 have lost their fine detail before they get here."""
    if points.dtype != np.float32:
        return []
    some = np.sort(to_host(points[:: len(points) // _SAMPLE + 1]), axis=0).T.tolist()
    axes = [finite for axis in some if (finite := [x for x in axis if abs(x) < LARGEST])]
    far = max((abs(axis[len(axis) // 2]) for axis in axes), default=0)
    extent = max((axis[-1 - len(axis) // 16] - axis[len(axis) // 16] for axis in axes), default=0)
    if not far > _FARTHEST_IN_FLOAT32 * extent > 0:
        return []
    return [
        f"the coordinates are float32 and about {far:,.0f} from the origin, so they were rounded "
        f"to steps of {np.spacing(np.float32(far)):.2g}; keep them in float64 from their source"
    ]


def warn_if_rounded(points: Array) -> None:
    for note in rounding_note(points):
        warnings.warn(note, ReliabilityWarning, skip_file_prefixes=(_PACKAGE,))


class Scan:
    """`points` are those that are finite and valid: float64, (n, 3), and on the device."""

    def __init__(
        self, device: Device, array: Array, valid: Any, least: int, *, name: str = "points",
        distinct: bool = True,
    ) -> None:  # fmt: skip
        xp, self._device, self._shape = device.xp, device, array.shape[:-1]
        self.dtype = np.result_type(array.dtype, np.float32)
        flat = device.put(array).reshape(-1, 3)
        warn_if_rounded(flat)
        points, self._usable, self._repeats = xp.ascontiguousarray(flat, np.float64), None, None
        if valid is not None or not (
            len(flat) and -LARGEST < points.min() <= points.max() < LARGEST
        ):
            finite = abs(points) < LARGEST
            self._usable = finite[:, 0] & finite[:, 1] & finite[:, 2]
            if valid is not None:
                self._usable &= device.put(row_mask(valid, self._shape)).ravel()
            points = points[self._usable]
        if len(points) < least:
            raise InputError(
                f"{name} must have at least {least} finite points, but there are {len(points)}"
            )
        if distinct:
            points, self._repeats = without_repeats(device, points)
        self.points = points

    def answer(self, values: Array, origin: Origin) -> Any:
        """A row for each of `points`, in the caller's shape. A missing point gets NaN or False."""
        is_flag = values.dtype == bool
        values = values if is_flag else values.astype(self.dtype, copy=False)
        if self._repeats is not None:
            values = values[self._repeats]
        if self._usable is not None:
            shape, own = (math.prod(self._shape), *values.shape[1:]), values
            values = self._device.xp.full(shape, False if is_flag else np.nan, own.dtype)
            values[self._usable] = own
        return origin.restore(values.reshape(*self._shape, *values.shape[1:]))
