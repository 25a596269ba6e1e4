"""What changed between two images, or between many pairs."""

import collections
import dataclasses
import functools
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend import CPU, Array, Origin, choose, follows_the_caller
from ..change import detection
from ..change.camera import alignment
from ..change.camera.background import prepare_scene
from ..change.detection import Detection, Detector, Method, work_of
from ..change.methods import Adaptive, Rerun
from ..change.pieces import PiecewiseDetection, Strips
from ..change.scene import Scene, Whole
from ..errors import InputError, ReliabilityWarning
from ..morphology.bits import new_masks
from ..options import flag, shown
from ..typing import (
    ArrayLike,
    ArrayPerItem,
    DeviceName,
)
from .change_results import Changes, ChangesBatch, ChangesGroup
from .foreign import is_labelled, is_lazy
from .images import (
    ImageStack,
    check_sizes,
    checked_axis,
    refuse_one_image,
    take,
    usable_pixels,
    valid_stack,
)
from .masks import image_masks
from .reference import Reference

_DEFAULT = Adaptive()
STREAMING_BYTES = 512_000_000  # for pixels that are read piece by piece, unless the caller says


@follows_the_caller
def detect_changes(
    reference: ArrayLike | Reference,
    image: ArrayLike,
    method: Adaptive | Rerun = _DEFAULT,
    *,
    valid: ArrayLike | None = None,
    channel_axis: int = -1,
    align: bool = False,
    device: DeviceName = "auto",
) -> Changes:
    """Find what changed between two registered images, whatever their exposure and lighting.

    A pixel is left out if any band of either image is masked, NaN, or 3e38 or more in size, or
    holds a DataArray's nodata. `Adaptive` also leaves out undeclared fill, such as -9999 or a
    black border. Such a pixel is neither changed nor unchanged.

    Args:
        reference: The earlier image: (height, width) or (height, width, bands), of Booleans,
            integers or floats, with up to 512 bands. Or a [`Reference`][gpuoutlier.Reference].
        image: The later one, of the same height and width. Its bands and dtype may differ.
        method: [`Adaptive`][gpuoutlier.Adaptive] or [`Rerun`][gpuoutlier.Rerun].
        valid: (height, width), false for further pixels to leave out.
        channel_axis: Where the bands are: 0 for arrays from rasterio or PyTorch. A shape that
            looks as if the bands came first is refused until you pass 0 or 2.
        align: First remove a shift of up to a third of the side, a rotation of up to 20 degrees, a
            zoom of up to 20%, and perspective. Dask arrays cannot be aligned.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        The changes, on the reference's grid. For Dask arrays, the images among its fields are lazy.

    Raises:
        InputError: If an image or an option cannot be used, or no pixel is valid in both images.
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: If `align` finds no clear transform, and so moves nothing.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> rng = np.random.default_rng(0)
        >>> before = rng.uniform(50, 200, (100, 100))
        >>> after = 0.8 * before + rng.normal(0, 1, before.shape)
        >>> after[20:40, 30:50] += 30
        >>> found = go.detect_changes(before, after)
        >>> found.verdict, bool(found.mask[22:38, 32:48].all()), bool(found.mask[45:].any())
        ('changed', True, False)
    """
    check_method(method)
    _check_reference(reference, method, device)
    align = flag(align, "align")
    if isinstance(image, Reference):
        raise InputError("image is a Reference; that goes first, and the new image second")
    if is_labelled(reference, image):
        from .labelled import compare_labelled

        plain = functools.partial(
            detect_changes, method=method, channel_axis=2, align=align, device=device
        )
        return compare_labelled(reference, image, valid, channel_axis, plain)
    if is_lazy(reference, image):
        if align or isinstance(reference, Reference):
            raise InputError("align and Reference need whole images; compute() the Dask arrays")
        from .lazy import LazyChanges

        return LazyChanges(reference, image, method, valid, channel_axis, device)
    notes: list[str] = []
    options = channel_axis, align, device, notes
    (group,) = _compare(reference, image, method, valid, *options, batch=False).groups
    result = Changes(group)
    if result.error:
        raise InputError(result.error)
    _warn(notes, 1)
    return result


@follows_the_caller
def detect_changes_batch(
    references: ArrayLike | Reference | Sequence[ArrayLike | Reference],
    images: ArrayLike,
    method: Adaptive | Rerun = _DEFAULT,
    *,
    valid: ArrayPerItem | None = None,
    channel_axis: int = -1,
    align: bool = False,
    device: DeviceName = "auto",
) -> ChangesBatch:
    """Run [`detect_changes`][gpuoutlier.detect_changes] on many pairs.

    Args:
        references: One for each image, a list of just one, or a
            [`Reference`][gpuoutlier.Reference].
        images: A list, which may mix sizes; a stack with the pairs on its first axis, which is
            faster; or a DataArray with a time axis. A stack of three axes whose last is 4 or less
            is refused as one colour image.
        method: As for `detect_changes`.
        valid: One (height, width) mask for all the pairs, or a list or stack of them.
        channel_axis: Where the bands are within one image.
        align: Align each pair.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A result for each pair, equal bit for bit to that of the single call on the same device.

    Raises:
        InputError: If an option is wrong or the counts differ. A bad pair only gets an `error`.
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: As for `detect_changes`, once for all the pairs.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> rng = np.random.default_rng(0)
        >>> frames = rng.uniform(50, 200, (100, 100)) + rng.normal(0, 1, (3, 100, 100))
        >>> frames[2, 20:40, 30:50] += 30
        >>> go.detect_changes_batch(frames[:1], frames[1:]).verdict.tolist()
        ['unchanged', 'changed']
    """
    check_method(method)
    # A wrong option is a fault of the call, not of a pair.
    choose(device)
    checked_axis(channel_axis)
    align = flag(align, "align")
    if is_labelled(images):
        from .labelled import compare_labelled_batch

        plain = functools.partial(
            detect_changes_batch, method=method, channel_axis=2, align=align, device=device
        )
        return compare_labelled_batch(references, images, valid, channel_axis, plain)
    earlier: Any = [references] if isinstance(references, Reference) else references
    later: Any = images
    if not hasattr(earlier, "__len__") or not hasattr(later, "__len__"):
        raise InputError("references and images must be lists of images or stacks of them")
    refuse_one_image(earlier, "references")
    refuse_one_image(later, "images")
    if len(earlier) not in (1, len(later)):
        raise InputError(
            f"there are {len(earlier)} references for {len(later)} images; give one for "
            "each, or a list of just one"
        )
    notes: list[str] = []
    options, stacked = (channel_axis, align, device, notes), earlier
    if isinstance(earlier, list | tuple):
        for reference in earlier:
            _check_reference(reference, method, device)
        if len(earlier) == 1 and isinstance(earlier[0], Reference):
            stacked = earlier[0]
    if len(later) and not any(isinstance(x, list | tuple) for x in (stacked, later, valid)):
        result = _compare(stacked, later, method, valid, *options, batch=True)
        _warn(notes, len(later))
        return result

    masks = image_masks(valid, len(later), "images")
    groups, refused = [], {}
    for index, (image, own) in enumerate(zip(later, masks, strict=True)):
        reference = earlier[index % len(earlier)]
        try:
            (group,) = _compare(reference, image, method, own, *options, batch=False).groups
        except InputError as error:
            refused[index] = str(error)
        else:
            groups.append(dataclasses.replace(group, positions=np.array([index])))
    _warn(notes, len(later))
    return ChangesBatch(len(later), groups, refused)


def check_method(method: Any) -> None:
    if not isinstance(method, Adaptive | Rerun):
        raise InputError(f"method must be Adaptive(...) or Rerun(...), not {shown(method)}")


def _check_reference(reference: Any, method: Method, device: str) -> None:
    if isinstance(reference, Reference):
        reference._device_for(device)
        if isinstance(method, Rerun) and reference._background.pixel_variance is not None:
            raise InputError(detection.RERUN_HAS_ONE_NOISE)


def _warn(notes: list[str], pairs: int) -> None:
    for note, count in collections.Counter(notes).items():
        message = note if pairs == 1 else f"in {count} of {pairs} pairs, {note}"
        warnings.warn(message, ReliabilityWarning, stacklevel=4)


def _compare(
    reference: Any, image: Any, method: Method, valid: Any, axis: int, align: bool, request: str,
    notes: list[str], *, batch: bool,
) -> ChangesBatch:  # fmt: skip
    """Adds to `notes` what the caller should be warned of."""
    plural, known = "s" if batch else "", None
    if not isinstance(reference, Reference):
        references = ImageStack.of(reference, f"reference{plural}", axis, batch=batch)
    images = ImageStack.of(image, f"image{plural}", axis, batch=batch)
    if isinstance(reference, Reference):
        references, known = reference._stack(axis), reference._background
    check_sizes(references, images)
    wanted, origin = valid_stack(valid, images), Origin.among(image, reference)
    arrays = [references.values, images.values]
    if known:
        device, align = known.device, align or reference._align
        origin = reference._origin if origin.library == "numpy" else origin
    else:
        bands = references.values.shape[3], images.values.shape[3]
        job = work_of(method, len(images.values), math.prod(images.size), bands, align)
        device = choose(request, arrays, job, copies=4 * align / len(images.values)).device

    count, groups, hidden = len(images.values), [], [references.hidden, images.hidden]

    def open_scene(some: slice) -> tuple[Scene, np.ndarray | None, list[str]]:
        before, after = (take(array, some) for array in arrays)
        if not (known or align or device.holds([before, after])):
            return Strips(device, before, after, usable_pixels(CPU, wanted, hidden, some)), None, []
        usable = usable_pixels(device, wanted, hidden, some)
        scene = Whole(device.put(before), device.put(after), usable)
        return prepare_scene(device, scene, known or (), align, isinstance(method, Adaptive))[:3]

    masks: Array = None
    with device.active():
        at_once = detection.items_at_once(device, method, *arrays)
        if align:
            at_once = min(at_once, max(1, device.workspace // alignment.ITEM_BYTES))
        if resident := device.holds(arrays):
            arrays = [device.put(array) for array in arrays]
        else:
            masks = np.empty(images.values.shape[:3], bool)
            at_once = min(
                at_once, device.spans(count, sum(one[0].nbytes for one in arrays))[0].stop
            )
        for start in range(0, count, at_once):
            some = slice(start, start + at_once)
            scene, transforms, remarks = open_scene(some)
            detector = Detector.fit(device, scene, method)
            found: Detection | PiecewiseDetection
            if resident and isinstance(scene, Whole):
                scan = detector.scan(scene.piece)
                del scene  # The masks are allocated only now, to keep the peak low.
                masks = new_masks(device, images.values.shape[:3]) if masks is None else masks
                found = scan.detection
                found.canvas.unpack(scan.bits, masks[some])
            else:
                again = functools.partial(open_scene, some)
                found = PiecewiseDetection(detector, take(arrays[0], some), again)
                found.draw_masks(scene, masks[some])
            own = masks[some], np.arange(start, min(start + at_once, count))
            groups.append(ChangesGroup(found, *own, origin, references.band_axis, transforms))
            notes += remarks
    return ChangesBatch(count, groups, {}, masks)
