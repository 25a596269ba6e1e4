"""What changed between two images, or between many pairs."""

import functools
from typing import Any

from ..backend import Array, Device, Origin, choose
from ..change.detection import Method, detect, items_at_once
from ..change.methods import Adaptive, Rerun
from ..errors import InputError
from ..morphology.bits import new_masks
from .change_results import Changes, ChangesBatch, Part
from .foreign import is_labelled, is_lazy
from .images import Stack, check_sizes, valid_stack

_DEFAULT = Adaptive()


def detect_changes(
    reference: Any,
    image: Any,
    method: Method = _DEFAULT,
    *,
    valid: Any = None,
    channel_axis: int = -1,
    device: str = "auto",
) -> Changes:
    """Find what changed between two registered images, whatever their exposure and lighting.

    Args:
        reference, image: (height, width) or (height, width, bands), of Booleans, integers or
            floats. They may differ in bands and dtype. A pixel with a NaN, infinite or masked
            value in any band of either takes no part, and is neither changed nor unchanged.
        method: `Adaptive(...)` or `Rerun(...)`.
        valid: (height, width), false for further pixels to leave out.
        channel_axis: Where the bands are; 0 for arrays read by rasterio or meant for PyTorch.
        device: "auto", "cpu", "gpu" or "gpu:N".

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> before = rng.uniform(50, 200, (100, 100))
    >>> after = 0.8 * before + rng.normal(0, 1, before.shape)
    >>> after[20:40, 30:50] += 30
    >>> found = detect_changes(before, after).mask
    >>> bool(found[22:38, 32:48].all()), bool(found[45:].any())
    (True, False)
    """
    check_method(method)
    if is_labelled(reference, image):
        from .labelled import compare_labelled

        plain = functools.partial(detect_changes, method=method, channel_axis=2, device=device)
        return compare_labelled(reference, image, valid, channel_axis, plain)
    if is_lazy(reference, image):
        from .lazy import LazyChanges

        return LazyChanges(reference, image, method, valid, channel_axis, device)
    result = _compare(reference, image, method, valid, channel_axis, device, batch=False)[0]
    if result.error:
        raise InputError(result.error)
    return result


def detect_changes_batch(
    references: Any,
    images: Any,
    method: Method = _DEFAULT,
    *,
    valid: Any = None,
    channel_axis: int = -1,
    device: str = "auto",
) -> ChangesBatch:
    """`detect_changes` for many pairs. Item i equals the single call on pair i.

    Args:
        references, images: Lists of images, or arrays with the pairs on their first axis.
            `references` may hold just one. Stacks are faster; lists may mix sizes.
        valid: One (height, width) mask for all the pairs, or a list or stack of them.
        channel_axis: Where the bands are within one image.

    A pair that cannot be compared spoils no other: see `Changes.error` and `ChangesBatch.errors`.
    """
    check_method(method)
    choose(device, [], 0)  # A wrong device is a fault of the call, not of a pair.
    if not hasattr(references, "__len__") or not hasattr(images, "__len__"):
        raise InputError("references and images must be lists of images or stacks of them")
    if len(references) not in (1, len(images)):
        raise InputError(
            f"there are {len(references)} references for {len(images)} images; give one for "
            "each, or a list of just one"
        )
    if len(images) and not any(isinstance(x, list | tuple) for x in (references, images, valid)):
        return _compare(references, images, method, valid, channel_axis, device, batch=True)

    valid_each = isinstance(valid, list | tuple) or getattr(valid, "ndim", 0) == 3
    if valid_each and len(valid) not in (1, len(images)):
        raise InputError(f"there are {len(valid)} valid masks for {len(images)} images")
    parts: list[Part | str] = []
    for index, image in enumerate(images):
        reference = references[index % len(references)]
        own = valid[index % len(valid)] if valid_each else valid
        try:
            parts += _compare(
                reference, image, method, own, channel_axis, device, batch=False
            ).parts
        except InputError as error:
            parts.append(str(error))
    return ChangesBatch(parts)


def check_method(method: Any) -> None:
    if not isinstance(method, Adaptive | Rerun):
        raise InputError(f"method must be Adaptive(...) or Rerun(...), not {method!r}")


def cost_of(method: Method, pixels: int, reference_bands: int, image_bands: int) -> float:
    """In nanoseconds on one core."""
    passes = 1 if isinstance(method, Adaptive) else 10
    return passes * pixels * image_bands * (0.2 + 0.1 * reference_bands)


def _compare(
    reference: Any, image: Any, method: Method, valid: Any, axis: int, request: str, *, batch: bool
) -> ChangesBatch:
    plural = "s" if batch else ""
    references = Stack.of(reference, f"reference{plural}", axis, batch=batch)
    images = Stack.of(image, f"image{plural}", axis, batch=batch)
    check_sizes(references, images)
    wanted, origin = valid_stack(valid, images), Origin.among(image, reference)
    arrays = [references.values, images.values]
    bands = references.values.shape[3], images.values.shape[3]
    cost = cost_of(method, images.values.size // bands[1], *bands)
    device = choose(request, arrays, cost).device

    count, parts = len(images.values), []
    with device.active():
        arrays = [device.put(array) for array in arrays]
        masks = None
        at_once = items_at_once(device, method, *arrays)
        for start in range(0, count, at_once):
            some = slice(start, start + at_once)
            usable = _usable(device, wanted, [references.hidden, images.hidden], some)
            before, after = (_take(array, some) for array in arrays)
            detection, bits = detect(device, before, after, usable, method)
            del usable  # The masks are allocated only now, to keep the peak low.
            masks = new_masks(device, images.values.shape[:3]) if masks is None else masks
            part_masks = detection.canvas.unpack(bits, masks[some])
            parts.append(Part(detection, part_masks, origin, references.band_axis))
    return ChangesBatch(parts, masks)


def _take(array: Array, some: slice) -> Array:
    return array if len(array) == 1 else array[some]


def _usable(device: Device, wanted: Array | None, hidden: list[Any], some: slice) -> Array | None:
    usable = None if wanted is None else device.put(_take(wanted, some))
    masks = [_take(mask, some) for mask in hidden if mask is not None]
    if not masks:
        return usable
    items = max(len(array) for array in [*masks, *([] if usable is None else [usable])])
    missing = device.xp.zeros((items, *masks[0].shape[1:3], 1), bool)
    if usable is not None:
        device.xp.logical_not(usable, out=missing)
    for mask in map(device.put, masks):
        for band in range(mask.shape[3]):
            missing |= mask[..., band : band + 1]
    return device.xp.logical_not(missing, out=missing)
