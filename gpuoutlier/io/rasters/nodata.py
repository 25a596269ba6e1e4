"""Finds a nodata value among pixels that are already decoded."""

import math
from typing import Any

import numpy as np


def as_stored(value: float, dtype: np.dtype) -> Any:
    """The value in this type, or None if the type cannot hold it."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            stored = dtype.type(value)
        return stored if np.isfinite(stored) or not math.isfinite(value) else None
    limits = np.iinfo(dtype)
    fits = limits.min <= value <= limits.max and value == int(value)
    return dtype.type(int(value)) if fits else None


def differs(pixels: np.ndarray, nodata: Any) -> np.ndarray:
    if nodata != nodata:
        return pixels == pixels
    if 1e30 < abs(float(nodata)) < math.inf:
        # The ends of the float range get written with too few digits. GDAL forgives as much.
        size = abs(float(nodata))
        low, high = np.float64(size * (1 - 5e-7)), np.float64(size * (1 + 5e-7))
        low, high = (low, high) if nodata > 0 else (-high, -low)
        return ~((pixels >= low) & (pixels <= high))
    return pixels != nodata


def both(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """Valid in both, where None is valid everywhere. The first may be overwritten."""
    if first is None or second is None:
        return second if first is None else first
    return np.logical_and(first, second, out=first)
