"""The public functions. They live here, not in api/, because this package's name is public."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ..backend import Array, Device, Origin, adopt, choose, follows_the_caller, to_host
from ..errors import InputError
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


@follows_the_caller
def _apply(operation: Operation, mask: Any, footprint: Any, request: str) -> Any:
    array, shape = adopt(mask, "mask"), Footprint.of(footprint)
    if array.ndim < 2:
        raise InputError(f"mask must have at least two axes, but its shape is {array.shape}")
    device = choose(request, [array], array.size * (0.1 + 0.002 * len(shape.runs))).device
    if array.size == 0:
        return Origin.of(mask).restore(np.zeros(array.shape, bool))
    with device.active():
        layers = [array, ~mask.mask] if np.ma.is_masked(mask) else [array]
        stacks = [layer.reshape(-1, *array.shape[-2:]) for layer in layers]
        run = _whole if device.holds(stacks, 3) else _in_pieces
        return Origin.of(mask).restore(run(device, operation, stacks, shape).reshape(array.shape))


def _whole(device: Device, operation: Operation, stacks: list[Array], shape: Footprint) -> Array:
    """`stacks` are the masks and, if any pixels are hidden, the others."""

    def as_bytes(values: Array) -> Array:
        values = device.put(values if values.dtype.char in "?B" else values != 0)
        return device.xp.ascontiguousarray(values)

    masks, stages = as_bytes(stacks[0]), _STAGES.get(operation) if len(stacks) == 1 else None
    if stages and (program := strips.program_for(device, masks.shape, shape, stages)):
        return strips.run(device, *program, masks)
    canvas, bits = pack(device, masks, shape.reach)
    if len(stacks) > 1:
        canvas = replace(canvas, inside=pack(device, as_bytes(stacks[1]), shape.reach)[1])
        bits &= canvas.inside
    return canvas.unpack(operation(canvas, bits, shape))


def _in_pieces(
    device: Device, operation: Operation, stacks: list[Array], shape: Footprint
) -> np.ndarray:
    result, halo = np.empty(stacks[0].shape, bool), 2 * shape.reach[0]
    items, height, width = result.shape
    for some, rows in product(device.spans(items, height * width), device.spans(height, width)):
        top = max(rows.start - halo, 0)
        held = [stack[some, top : rows.stop + halo] for stack in stacks]
        found = _whole(device, operation, held, shape)
        result[some, rows] = to_host(found[:, rows.start - top : rows.stop - top])
    return result
