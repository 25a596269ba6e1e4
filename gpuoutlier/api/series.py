"""When each pixel of a scene changed, over a series of dates."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..backend import CPU, Origin, choose, follows_the_caller, to_host
from ..change.detection import Method, work_of
from ..change.methods import Adaptive, Rerun
from ..change.series.storage import Storage, strip_rows
from ..change.series.tracking import NO_DATA, Tracker
from ..errors import InputError, ReliabilityWarning
from ..options import byte_count
from ..typing import (
    ArrayLike,
    ArrayPerItem,
    DeviceName,
)
from .change import STREAMING_BYTES, check_method
from .foreign import is_labelled, pixels_of, stand_in
from .images import ImageStack, refuse_one_image, usable_pixels
from .masks import as_mask, image_masks
from .results import count_true

if TYPE_CHECKING:
    from xarray import DataArray

_DEFAULT = Adaptive()


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """What [`detect_series`][gpuoutlier.detect_series] returns.

    Arrays are (height, width), and of the caller's kind.

    Attributes:
        first: The index of the first clear view of a lasting change, or -1.
        confirmed: Whether a later view showed that change too. If not, it may yet pass.
        valid: Whether the pixel had two clear views to compare.
        skipped: The dates that were passed over, by index, and why.
        dates: For a DataArray with times, `first` as times, with NaT for no change. Otherwise None.
        device: Where it was computed: `"cpu"` or `"gpu:N"`.
    """

    first: NDArray[np.int32]
    confirmed: NDArray[np.bool_]
    valid: NDArray[np.bool_]
    skipped: dict[int, str]
    dates: "DataArray | None"
    device: str

    def __repr__(self) -> str:
        return f"Series({count_true(self.first >= 0)} pixels, {len(self.skipped)} dates skipped)"


@follows_the_caller
def detect_series(
    images: ArrayLike,
    method: Adaptive | Rerun = _DEFAULT,
    *,
    valid: ArrayPerItem | None = None,
    channel_axis: int = -1,
    memory: int | str | None = None,
    device: DeviceName = "auto",
) -> Series:
    """Date the lasting changes in a series of registered images.

    Each pixel is compared with its last clear view, and a change that later reverts is ignored.
    A date is passed over if it has no valid pixel, if fewer than 1,024 of its pixels were seen
    before, or if it is incomparable.

    Args:
        images: Two or more, in the order of time: a list, a stack, or a DataArray with a time axis.
            Each is as for [`detect_changes`][gpuoutlier.detect_changes]. Dask, Zarr and
            memory-mapped arrays are read a strip at a time.
        method: [`Adaptive`][gpuoutlier.Adaptive] or [`Rerun`][gpuoutlier.Rerun].
        valid: False under clouds: a (height, width) mask or None for each date, or one for all.
        channel_axis: Where the bands are within one image.
        memory: For pixels, in bytes or as text such as `"2GB"`. Larger dates go through temporary
            files. The default is 512 MB for images that are not in memory, and otherwise no limit.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        When each pixel changed.

    Raises:
        InputError: If an image or an option cannot be used, or no two dates can be compared.
        DeviceError: If the device cannot be used.

    Warns:
        ReliabilityWarning: If a date that has data is passed over.

    Examples:
        >>> import numpy as np
        >>> import gpuoutlier as go
        >>> rng = np.random.default_rng(0)
        >>> dates = rng.uniform(50, 200, (100, 100)) + rng.normal(0, 1, (6, 100, 100))
        >>> dates[2:, 20:40, 30:50] += 30
        >>> dates[2, :50] = np.nan  # a cloud
        >>> first = go.detect_series(dates).first
        >>> int(first[30, 40]), int(first[70, 70])
        (3, -1)
    """
    check_method(method)
    if not hasattr(images, "shape") and not isinstance(images, list | tuple):
        raise InputError(f"images must be a list or a stack of them, not {type(images).__name__}")
    if is_labelled(images, *(images if isinstance(images, list | tuple) else ())):
        from .labelled import LabelledDates

        labelled = LabelledDates(images, valid, channel_axis)
        labelled.require_order()
        found = _track(labelled.images, method, labelled.masks, 2, memory, device)
        first, confirmed, seen = labelled.wrap(
            first=found.first, confirmed=found.confirmed, valid=found.valid
        )
        return Series(first, confirmed, seen, found.skipped, labelled.dates_of(first), found.device)
    refuse_one_image(images, "images")
    dates = list(map(pixels_of, _items(images)))
    masks = image_masks(
        _items(valid) if getattr(valid, "ndim", 0) == 3 else valid, len(dates), "dates"
    )
    return _track(dates, method, masks, channel_axis, memory, device)


def _items(stack: Any) -> list[Any]:
    if _is_resident(stack):
        return [stack[number] for number in range(len(stack))]
    return [_Slice(stack, number) for number in range(stack.shape[0])]


class _Slice:
    """One date of a stack that would read it whole if it were indexed, as Zarr's does."""

    def __init__(self, stack: Any, number: int) -> None:
        self.stack, self.number, self.shape, self.dtype = (
            stack,
            number,
            stack.shape[1:],
            stack.dtype,
        )

    def __getitem__(self, index: tuple[slice, ...]) -> Any:
        return self.stack[self.number, *index]


def _is_resident(value: Any) -> bool:
    is_array = isinstance(value, list | tuple) or hasattr(value, "__dlpack_device__")
    return is_array and not isinstance(value, np.memmap)


def require_dates(count: int) -> None:
    if count < 2:
        raise InputError(f"a series needs at least two dates, not {count}")


def _track(
    dates: list[Any], method: Method, masks: list[Any], axis: int, memory: Any, request: str
) -> Series:
    require_dates(len(dates))
    dates = [date if hasattr(date, "shape") else np.asarray(date) for date in dates]
    stacks = [
        ImageStack.of(
            date if _is_resident(date) else stand_in(date), f"date {k}", axis, batch=False
        )
        for k, date in enumerate(dates)
    ]
    for number, (stack, mask) in enumerate(zip(stacks, masks, strict=True)):
        if stack.size != stacks[0].size:
            raise InputError(f"date {number} is {stack.size} in size, and date 0 {stacks[0].size}")
        if mask is not None and np.shape(mask) != stack.size:
            raise InputError(
                f"valid must have the images' height and width, {stack.size}, not {np.shape(mask)}"
            )
    (height, width), bands = stacks[0].size, stacks[0].values.shape[3]
    origin, resident = Origin.of(dates[0]), all(map(_is_resident, dates))
    job = work_of(method, 2 * len(dates), height * width, (bands, bands), False)
    device = choose(request, [stack.values for stack in stacks], job).device
    usual = 1 << 62 if resident else STREAMING_BYTES
    budget = usual if memory is None else byte_count(memory, "memory")
    pixel = max(stack.values.shape[3] * stack.values.itemsize for stack in stacks)
    storage = Storage(device, height, strip_rows(device, height, width, pixel, budget))

    def read(number: int, rows: slice) -> tuple[Any, Any]:
        band_axis, mask = stacks[number].band_axis, masks[number]
        part = dates[number][(slice(None),) * (band_axis == 0) + (rows,)]
        part = part.compute() if hasattr(part, "compute") else part
        stack = ImageStack.of(
            part, f"date {number}", 2 if band_axis is None else band_axis, batch=False
        )
        wanted = None if mask is None else as_mask(mask[rows])[None, ..., None]
        place = device if len(storage.strips) == 1 else CPU
        return stack.values, usable_pixels(place, wanted, [stack.hidden], slice(1))

    with device.active():
        tracker = Tracker(storage, method)
        for number in range(len(dates)):
            tracker.add(number, (read(number, rows) for rows in storage.strips))
        fields: tuple[Any, ...]
        if len(storage.strips) == 1:
            (fields,) = tracker.results()
        else:
            fields = tuple(np.empty((height, width), dtype) for dtype in (np.int32, bool, bool))
            for rows, parts in zip(storage.strips, tracker.results(), strict=True):
                for field, part in zip(fields, parts, strict=True):
                    field[rows] = to_host(part)
        first, confirmed, compared = map(origin.restore, fields)
    skipped = dict(sorted(tracker.skipped.items()))
    if odd := [number for number, reason in skipped.items() if reason != NO_DATA]:
        message = (
            f"{len(odd)} of {len(dates)} dates were passed over. Date {odd[0]}: {skipped[odd[0]]}"
        )
        warnings.warn(message, ReliabilityWarning, stacklevel=4)
    return Series(first, confirmed, compared, skipped, None, device.name)
