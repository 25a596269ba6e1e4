"""A reference that is prepared once and compared with many frames."""

import warnings
from typing import Any

from ..backend import Device, Origin, choose, follows_the_caller
from ..change.camera.background import Background, Frame, learn
from ..change.detection import work_of
from ..change.methods import Adaptive
from ..errors import InputError, ReliabilityWarning
from ..options import flag
from ..typing import (
    ArrayLike,
    ArrayPerItem,
    DeviceName,
)
from .images import ImageStack, refuse_one_image, usable_pixels, valid_stack
from .masks import image_masks

_USUAL_FRAMES = 1000


class Reference:
    """The empty scene before a fixed camera. Pass it wherever a reference image is taken.

    It keeps its own copy of the typical frame, and threads may share it. From several frames it
    also learns each pixel's noise, so that foliage and screens raise no alarms; it then works only
    with `Adaptive`. With one frame it gives the plain result.

    Args:
        frames: A list or a stack of images of one shape and dtype. Three to five work, and ten are
            better; at most 128 are used, evenly spread. They may differ in exposure, and from five
            frames on, something may pass through one.
        valid: One (height, width) mask for all the frames, or a list or stack of them. A pixel is
            valid if any frame shows it.
        channel_axis: Where the bands are within one frame.
        align: Align each frame with the first, and every image that is compared later.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`. Every comparison then runs there.

    Raises:
        InputError: If there are no frames, or they or an option cannot be used.
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: If a frame cannot be aligned.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> rng = np.random.default_rng(0)
        >>> frames = rng.uniform(50, 200, (100, 100)) + rng.normal(0, 1, (9, 100, 100))
        >>> frames[:, :30] += rng.normal(0, 20, (9, 30, 100))  # leaves in the wind
        >>> go.detect_changes(go.Reference(frames[:8]), frames[8]).verdict
        'unchanged'
    """

    @follows_the_caller
    def __init__(
        self,
        frames: ArrayLike,
        *,
        valid: ArrayPerItem | None = None,
        channel_axis: int = -1,
        align: bool = False,
        device: DeviceName = "auto",
    ) -> None:
        self._align, self._count = flag(align, "align"), _count(frames, channel_axis)
        each: Any = frames  # `_count` has checked that it can be indexed.
        stacks = [
            ImageStack.of(each[k], f"frame {k}", channel_axis, batch=False)
            for k in range(self._count)
        ]
        first, bands = stacks[0], stacks[0].values.shape[3]
        self._banded, self._origin = first.band_axis is not None, Origin.of(each[0])
        # The device that suits many comparisons, since those are what it is kept for.
        job = work_of(Adaptive(), 1, first.size[0] * first.size[1], (bands, bands), self._align)
        room = 4 * self._count
        chosen = choose(device, [first.values], job, copies=room, repeats=_USUAL_FRAMES).device
        with chosen.active():
            given = _on_device(chosen, stacks, valid)
            if len(given) > 1:
                self._background, notes = learn(chosen, given, align)
            else:
                pixels, usable = (None if a is None else a.copy(order="K") for a in given[0])
                self._background, notes = Background(chosen, pixels, usable), []
            if align:
                _ = self._background.landmarks
            chosen.wait()  # The caller may now overwrite the frames, or use another stream.
        for note in notes:
            warnings.warn(note, ReliabilityWarning, stacklevel=3)

    @property
    def device(self) -> str:
        """Where it lies: `"cpu"` or `"gpu:N"`."""
        return self._background.device.name

    def __repr__(self) -> str:
        height, width = self._background.pixels.shape[1:3]
        frames = f"{self._count} frame{'s' * (self._count > 1)}"
        return f"Reference({frames} of {height} x {width}, align={self._align}, on {self.device})"

    def _stack(self, channel_axis: int) -> ImageStack:
        """As if it had been passed beside an image with this axis, already checked."""
        return ImageStack(self._background.pixels, None, channel_axis % 3 if self._banded else None)

    def _device_for(self, request: str) -> Device:
        own = self._background.device
        if request != "auto":
            asked = choose(request, [self._background.pixels]).device
            if asked.name != own.name:
                raise InputError(
                    f"device is {request!r}, but the Reference lies on {own.name}; leave device "
                    "out, or prepare the Reference there"
                )
        return own


def _count(frames: Any, channel_axis: int) -> int:
    if not hasattr(frames, "shape") and not isinstance(frames, list | tuple):
        raise InputError(f"frames must be a list or a stack of images, not {type(frames).__name__}")
    refuse_one_image(frames, "frames")
    if channel_axis == 0 and getattr(frames, "ndim", 0) == 3:
        raise InputError("frames is one image with its bands first; pass a list: [image]")
    if not len(frames):
        raise InputError("frames is empty; a Reference needs at least one")
    return len(frames)


def _on_device(device: Device, stacks: list[ImageStack], valid: Any) -> list[Frame]:
    frames = []
    for stack, mask in zip(stacks, image_masks(valid, len(stacks), "frames"), strict=True):
        wanted = valid_stack(mask, stack)
        usable = usable_pixels(device, wanted, [stack.hidden], slice(1))
        frames.append((device.put(stack.values), usable))
    return frames
