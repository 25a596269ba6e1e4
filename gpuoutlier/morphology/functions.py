"""The public functions. They live here, not in api/, because this package's name is public."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..backend import Array, Origin, adopt, choose
from ..errors import InputError
from . import packed
from .bits import Canvas, pack
from .footprint import Footprint


def erosion(mask: Any, footprint: Any, *, device: str = "auto") -> Any:
    """True where every pixel under the footprint is."""
    return _apply(packed.erosion, mask, footprint, device)


def dilation(mask: Any, footprint: Any, *, device: str = "auto") -> Any:
    """The union of the footprint placed on every true pixel."""
    return _apply(packed.dilation, mask, footprint, device)


def opening(mask: Any, footprint: Any, *, device: str = "auto") -> Any:
    """Erosion, then dilation: removes what the footprint does not fit in. Never adds a pixel."""
    return _apply(packed.opening, mask, footprint, device)


def closing(mask: Any, footprint: Any, *, device: str = "auto") -> Any:
    """Dilation, then erosion: fills gaps the footprint does not fit in. Never removes a pixel."""
    return _apply(packed.closing, mask, footprint, device)


def majority(mask: Any, footprint: Any, *, device: str = "auto") -> Any:
    """The commoner value under the footprint. A tie leaves the pixel as it is."""
    return _apply(packed.majority, mask, footprint, device)


def _apply(
    operation: Callable[[Canvas, Array, Footprint], Array], mask: Any, footprint: Any, request: str
) -> Any:
    array, shape = adopt(mask, "mask"), Footprint.of(footprint)
    if array.ndim < 2:
        raise InputError(f"mask must have at least two axes, but its shape is {array.shape}")
    device = choose(request, [array], array.size * (0.1 + 0.002 * len(shape.runs))).device
    with device.active():
        if array.size == 0:
            return Origin.of(mask).restore(device.xp.zeros(array.shape, bool))

        def packed_copy(values: Array) -> tuple[Canvas, Array]:
            values = device.put(values if values.dtype.char in "?B" else values != 0)
            stack = device.xp.ascontiguousarray(values).reshape(-1, *array.shape[-2:])
            return pack(device, stack, shape.reach)

        canvas, bits = packed_copy(array)
        if np.ma.is_masked(mask):
            canvas = replace(canvas, inside=packed_copy(~mask.mask)[1])
            bits &= canvas.inside
        result = canvas.unpack(operation(canvas, bits, shape))
        return Origin.of(mask).restore(result.reshape(array.shape))
