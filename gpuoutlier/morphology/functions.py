"""The public functions. They live here, not in api/, because this package's name is public."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backend import Array, Device, Origin, adopt, choose, follows_the_caller, to_host, work
from ..backend.arrays import is_masked
from ..errors import InputError
from ..typing import (
    ArrayLike,
    DeviceName,
    FootprintLike,
)
from . import packed, strips
from .bits import Canvas, pack
from .footprint import Footprint

Operation = Callable[[Canvas, Array, Footprint], Array]
# Whether each stage erodes.
_STAGES: dict[Operation, tuple[bool, ...]] = {
    packed.erosion: (True,),
    packed.dilation: (False,),
    packed.opening: (True, False),
    packed.closing: (False, True),
}


def erosion(
    mask: ArrayLike, footprint: FootprintLike, *, device: DeviceName = "auto"
) -> NDArray[np.bool_]:
    """Keep the pixels where the mask is true all over the footprint.

    Args:
        mask: (..., height, width).
        footprint: A size, a (rows, columns) shape or a 2-D array.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A mask of the same shape.

    Raises:
        InputError: If the mask or the footprint cannot be used.
        DeviceError: If the device cannot be used.

    Examples:
        >>> from gpuoutlier import morphology
        >>> morphology.erosion([[0, 1, 1, 1, 0]], (1, 3)).astype(int).tolist()
        [[0, 0, 1, 0, 0]]
    """
    return _apply(packed.erosion, mask, footprint, device)


def dilation(
    mask: ArrayLike, footprint: FootprintLike, *, device: DeviceName = "auto"
) -> NDArray[np.bool_]:
    """Place the footprint on every true pixel. It is reflected as in SciPy, unlike OpenCV.

    Args:
        mask: (..., height, width).
        footprint: A size, a (rows, columns) shape or a 2-D array.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A mask of the same shape.

    Raises:
        InputError: If the mask or the footprint cannot be used.
        DeviceError: If the device cannot be used.

    Examples:
        >>> from gpuoutlier import morphology
        >>> morphology.dilation([[0, 0, 1, 0, 0]], (1, 3)).astype(int).tolist()
        [[0, 1, 1, 1, 0]]
    """
    return _apply(packed.dilation, mask, footprint, device)


def opening(
    mask: ArrayLike, footprint: FootprintLike, *, device: DeviceName = "auto"
) -> NDArray[np.bool_]:
    """Erode, then dilate, to remove what the footprint does not fit in. No pixel is added.

    Args:
        mask: (..., height, width).
        footprint: A size, a (rows, columns) shape or a 2-D array.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A mask of the same shape.

    Raises:
        InputError: If the mask or the footprint cannot be used.
        DeviceError: If the device cannot be used.

    Examples:
        >>> from gpuoutlier import morphology
        >>> morphology.opening([[1, 0, 1, 1, 1]], (1, 3)).astype(int).tolist()
        [[0, 0, 1, 1, 1]]
    """
    return _apply(packed.opening, mask, footprint, device)


def closing(
    mask: ArrayLike, footprint: FootprintLike, *, device: DeviceName = "auto"
) -> NDArray[np.bool_]:
    """Dilate, then erode, to fill gaps that the footprint does not fit in. No pixel is removed.

    Args:
        mask: (..., height, width).
        footprint: A size, a (rows, columns) shape or a 2-D array.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A mask of the same shape.

    Raises:
        InputError: If the mask or the footprint cannot be used.
        DeviceError: If the device cannot be used.

    Examples:
        >>> from gpuoutlier import morphology
        >>> morphology.closing([[1, 0, 1, 0, 0]], (1, 3)).astype(int).tolist()
        [[1, 1, 1, 0, 0]]
    """
    return _apply(packed.closing, mask, footprint, device)


def majority(
    mask: ArrayLike, footprint: FootprintLike, *, device: DeviceName = "auto"
) -> NDArray[np.bool_]:
    """Take the commoner value under the footprint. A tie leaves the pixel as it is.

    Args:
        mask: (..., height, width).
        footprint: A size, a (rows, columns) shape or a 2-D array.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A mask of the same shape.

    Raises:
        InputError: If the mask or the footprint cannot be used.
        DeviceError: If the device cannot be used.

    Examples:
        >>> from gpuoutlier import morphology
        >>> morphology.majority([[1, 0, 1, 1, 0]], (1, 3)).astype(int).tolist()
        [[1, 1, 1, 1, 0]]
    """
    return _apply(packed.majority, mask, footprint, device)


@follows_the_caller
def _apply(operation: Operation, mask: Any, footprint: Any, request: str) -> Any:
    array, shape = adopt(mask, "mask"), Footprint.of(footprint)
    if array.ndim < 2:
        raise InputError(f"mask must have at least two axes, but its shape is {array.shape}")
    device = choose(
        request, [array], {work.MORPHOLOGY: array.size * (1 + len(shape.runs) / 50)}
    ).device
    if array.size == 0:
        return Origin.of(mask).restore(np.zeros(array.shape, bool))
    with device.active():
        layers = [array, ~mask.mask] if is_masked(mask) else [array]
        run = _whole if device.holds(layers, 3) else _in_pieces
        return Origin.of(mask).restore(run(device, operation, layers, shape))


def _whole(device: Device, operation: Operation, layers: list[Array], shape: Footprint) -> Array:
    """`layers` are the masks and, if any pixels are hidden, the others."""
    masks, stages = _as_bytes(device, layers[0]), len(layers) == 1 and _STAGES.get(operation)
    if stages and (program := strips.program_for(device, masks.shape, shape, stages)):
        return strips.run(device, program, masks)
    canvas, bits = pack(device, _stacked(masks), shape.reach)
    if len(layers) > 1:
        shown = _stacked(_as_bytes(device, layers[1]))
        canvas = replace(canvas, inside=pack(device, shown, shape.reach)[1])
        bits &= canvas.inside
    return canvas.unpack(operation(canvas, bits, shape)).reshape(masks.shape)


def _as_bytes(device: Device, values: Array) -> Array:
    return device.xp.ascontiguousarray(
        device.put(values if values.dtype.char in "?B" else values != 0)
    )


def _stacked(masks: Array) -> Array:
    return masks.reshape(-1, *masks.shape[-2:])


def _in_pieces(
    device: Device, operation: Operation, layers: list[Array], shape: Footprint
) -> np.ndarray:
    stacks = list(map(_stacked, layers))
    result, halo = np.empty(stacks[0].shape, bool), 2 * shape.reach[0]
    items, height, width = result.shape
    for some, rows in product(device.spans(items, height * width), device.spans(height, width)):
        top = max(rows.start - halo, 0)
        held = [stack[some, top : rows.stop + halo] for stack in stacks]
        found = _whole(device, operation, held, shape)
        result[some, rows] = to_host(found[:, rows.start - top : rows.stop - top])
    return result.reshape(layers[0].shape)
