"""The option `valid`, which means the same in every function."""

from typing import Any

import numpy as np

from ..backend import Array, adopt
from ..errors import InputError


def as_mask(valid: Any) -> Array:
    """Boolean, or bytes as they came. A masked or NaN entry is false."""
    array = adopt(np.ma.filled(valid, False) if np.ma.is_masked(valid) else valid, "valid")
    return array if array.dtype.char in "?B" else (array != 0) & (array == array)


def row_mask(valid: Any, shape: tuple[int, ...]) -> Array:
    """Boolean, for each point or row."""
    mask = as_mask(valid)
    if mask.shape != shape:
        raise InputError(f"valid must have the shape {shape}, one for each row, not {mask.shape}")
    return mask.astype(bool, copy=False)


def listed(values: Any, count: int, items: str, name: str = "valid", one: str = "mask") -> Any:
    """An option's value for each of a list of problems or tables."""
    values = [None] * count if values is None else values
    if not hasattr(values, "__len__") or len(values) != count:
        raise InputError(f"{name} must hold one {one}, or None, for each of {count} {items}")
    return values


def image_masks(valid: Any, count: int, items: str) -> list[Any]:
    """For a list of images, where one mask may also stand for all."""
    if not isinstance(valid, list | tuple) and getattr(valid, "ndim", 0) != 3:
        return [valid] * count
    if len(valid) not in (1, count):
        raise InputError(f"there are {len(valid)} valid masks for {count} {items}")
    return [valid[number % len(valid)] for number in range(count)]
