"""Checks the images of a comparison and gives them the axes (items, height, width, bands)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Array, Device, adopt
from ..errors import InputError
from ..options import whole_number
from .foreign import pixels_of
from .masks import as_mask

MOST_BANDS = 512


@dataclass(frozen=True)
class ImageStack:
    values: Array
    hidden: np.ndarray | None  # the mask of a masked array, with the same axes
    band_axis: int | None  # in one image, as the caller gave it

    @classmethod
    def of(cls, value: Any, name: str, channel_axis: int, *, batch: bool) -> "ImageStack":
        value = pixels_of(value)
        array = adopt(value, name)
        shape = array.shape[1:] if batch else array.shape
        if len(shape) not in (2, 3) or 0 in shape:
            wanted = "(height, width) or (height, width, bands)"
            if batch:
                wanted = "a list of images or a stack of them, each " + wanted
            raise InputError(f"{name} must be {wanted}, but its shape is {array.shape}")
        band_axis = _band_axis(shape, name, channel_axis)

        def arrange(part: Array) -> Array:
            part = part if batch else part[None]
            if band_axis is None:
                return part[..., None]
            return part.transpose(0, *(k + 1 for k in range(3) if k != band_axis), band_axis + 1)

        return cls(
            arrange(array), arrange(value.mask) if np.ma.is_masked(value) else None, band_axis
        )

    @property
    def size(self) -> tuple[int, ...]:
        return self.values.shape[1:3]


def checked_axis(channel_axis: Any) -> int:
    return whole_number(channel_axis, "channel_axis", -3, 2) % 3


def refuse_one_image(stack: Any, name: str) -> None:
    """A stack of grey images four pixels wide is far less likely than one colour image."""
    shape = getattr(stack, "shape", None)
    if shape is not None and (len(shape) < 3 or (len(shape) == 3 and shape[2] <= 4)):
        raise InputError(
            f"{name} has shape {tuple(shape)}, which looks like one image and not a stack of "
            "them; pass a list: [image]"
        )


def _band_axis(shape: tuple[int, ...], name: str, channel_axis: int) -> int | None:
    axis = checked_axis(channel_axis)
    if len(shape) == 2:
        return None
    if channel_axis == -1 and shape[0] < min(shape[1:]) and shape[2] > 4:
        raise InputError(
            f"{name} has shape {shape}, which looks like (bands, height, width). Pass "
            "channel_axis=0 if so, or channel_axis=2 if the bands really come last"
        )
    if shape[axis] > MOST_BANDS:
        raise InputError(
            f"{name} has {shape[axis]} bands along channel_axis={channel_axis}, and the limit is "
            f"{MOST_BANDS}; its shape is {shape}"
        )
    return axis


def check_sizes(reference: ImageStack, image: ImageStack) -> None:
    if reference.size != image.size:
        raise InputError(
            "the images differ in size: the reference is {} x {} (height x width) and the image "
            "{} x {}".format(*reference.size, *image.size)
        )


def valid_stack(valid: Any, image: ImageStack) -> Array | None:
    """One mask for all the items, or one for each."""
    if valid is None:
        return None
    array = as_mask(valid)
    if array.shape not in (image.size, (1, *image.size), image.values.shape[:3]):
        raise InputError(
            f"valid must have the images' height and width, {image.size}, not shape {array.shape}"
        )
    return (array if array.ndim == 3 else array[None])[..., None]


def take(array: Array, some: slice) -> Array:
    """Some of the items, unless one stands for all."""
    return array if len(array) == 1 else array[some]


def usable_pixels(
    device: Device, wanted: Array | None, hidden: list[Any], some: slice
) -> Array | None:
    """For some of the items: the pixels that are wanted and that no mask hides."""
    usable = None if wanted is None else device.put(take(wanted, some))
    masks = [take(mask, some) for mask in hidden if mask is not None]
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
