"""The public functions. They live here, not in api/, because this package's name is public."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ..backend import Array, Device, Origin, adopt, choose, follows_the_caller, to_host, work
from ..backend.arrays import is_masked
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
