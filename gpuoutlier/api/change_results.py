"""What change detection returns."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import CPU, Array, Device, Origin, to_host
from ..change.camera.transforms import shifts_of
from ..change.comparability import Verdict, verdict_of
from ..errors import InputError
from ..regions import Region, RegionFinder, rank
from .results import Batch, Result, ResultGroup, any_true, count_true, item_field, stacked_field

NO_VALID_PIXEL = "no pixel is valid in both images"


@dataclass(frozen=True)
class ChangesGroup(ResultGroup):
    """Consecutive pairs of a batch that were compared together."""

    detection: Any  # a `Detection`, or what stands for one where the pixels are not on the device
    mask: Array
    positions: np.ndarray
    origin: Origin
    band_axis: int | None  # of one reference
    transforms: np.ndarray | None = None  # (items, 3, 3), if they were aligned

    @property
    def device(self) -> Device:
        return self.detection.detector.device

    @functools.cached_property
    def errors(self) -> dict[int, str]:
        unusable = np.flatnonzero(~self.detection.detector.usable)
        return dict.fromkeys(unusable.tolist(), NO_VALID_PIXEL)

    @property
    def shifts(self) -> np.ndarray | None:
        return None if self.transforms is None else shifts_of(self.transforms, *self.mask.shape[1:])

    valid = property(lambda self: self.detection.valid)
    score = property(lambda self: self.detection.score)
    threshold = property(lambda self: self.detection.detector.report.threshold)
    converged = property(lambda self: self.detection.detector.report.converged)
    sigma = property(lambda self: self._by_band(self.detection.detector.report.sigma))
    coefficients = property(lambda self: self._by_band(self.detection.detector.coefficients))

    @functools.cached_property
    def history(self) -> Array:
        return self.detection.detector.report.history(self.device.xp)

    compensated = property(lambda self: self._as_given(self.detection.compensated))
    difference = property(lambda self: self._as_given(self.detection.difference))

    def _as_given(self, values: Array) -> Array:
        """With the bands where the reference had them."""
        if self.band_axis is None:
            return values[:, 0]
        return values.transpose(0, *[(1, 2, 3), (2, 1, 3), (2, 3, 1)][self.band_axis])

    def _by_band(self, values: Array) -> Array:
        """A reference that came with no axis of bands gets none back."""
        return values[:, 0] if self.band_axis is None else values


class Changes(Result[ChangesGroup]):
    """The changes between two images. Arrays are of the caller's kind.

    `score`, `compensated` and `difference` are computed from the two images when first asked
    for, so ask before writing to the images.
    """

    _LACKS = "this pair has no {}"

    @functools.cached_property
    def verdict(self) -> Verdict:
        """One of "unchanged" for an empty mask, "changed", or "incomparable": see `reason`."""
        return verdict_of(self.reason, not self.reason and any_true(self.mask))

    @property
    def reason(self) -> str | None:
        """Why the pair is incomparable, in which case its mask flags every valid pixel."""
        return self.error or self._computed().detection.detector.reasons.get(self._index)

    @property
    def transform(self) -> np.ndarray | None:
        """With `align`: a 3 x 3 NumPy array, from the reference's (x, y, 1) to the image's."""
        transforms = self._computed("transform").transforms
        return None if transforms is None else transforms[self._index].copy()

    @property
    def shift(self) -> tuple[float, float] | None:
        """With `align`: how far `transform` moves the reference's centre, as (rows, columns)."""
        shifts = self._computed("shift").shifts
        return None if shifts is None else tuple(shifts[self._index].tolist())

    def _read(self, name: str, convert: Callable[[Any], Any] | None) -> Any:
        group = self._computed(name)
        with group.device.active():
            value = group.read(name)[self._index]
            if convert is not None:
                return convert(to_host(value[None])[0])
            return group.origin.restore(value) if value.ndim else float(value)

    mask = item_field("mask", "Boolean (height, width): true where the scene changed.")
    valid = item_field(
        "valid", "Boolean (height, width): false where either image has no data, or has fill."
    )
    score = item_field(
        "score", "Float32 (height, width), before the clean-up; NaN where not valid."
    )
    compensated = item_field(
        "compensated", "The image, mapped to the reference's bands and exposure."
    )
    difference = item_field(
        "difference", "`compensated` less the reference: signed, and in the reference's units."
    )
    threshold = item_field(
        "threshold",
        "The score above which a pixel was flagged. If `Adaptive` was given none, its mask uses "
        "more than the score, and this is the score that 1% of the unchanged pixels exceed.",
        float,
    )
    sigma = item_field("sigma", "The noise's deviation in the reference's units, for each band.")
    converged = item_field("converged", "Whether the fit settled before its last step.", bool)
    coefficients = item_field(
        "coefficients",
        "For each band of the reference: the constant, then the factors of the image's bands, "
        "of their squares, and so on.",
    )
    history = item_field(
        "history",
        "NumPy array: the residual variance at each step (over several bands, a geometric mean).",
        lambda steps: steps[~np.isnan(steps)],
    )

    def regions(
        self, *, min_area: float = 0, transform: Any = None, crs: Any = None
    ) -> list[Region]:
        """The changed areas, largest first, with their outlines and means.

        Args:
            min_area: Smaller regions are left out. In map units squared.
            transform: From (column, row) to the map: an `Affine`, or its (a, b, c, d, e, f).
                With None, everything is in pixels, or in a DataArray's coordinates.
            crs: Of the map. If it is geographic, areas and `min_area` are in square metres.
        """
        group, index = self._computed("regions"), self._index
        detection, device = group.detection, group.device
        with device.active():
            mask = group.mask[index]
            finder = RegionFinder(*mask.shape, transform=transform, crs=crs, min_area=min_area)
            if not mask.any():
                return []
            reference = detection.references[index % len(detection.references)].transpose(2, 0, 1)
            values = detection.score[index], reference, detection.compensated[index]
            regions = []
            for rows, strips in device.pieces([mask, *values], -2):
                regions += finder.add(device, rows.start, 0, *strips)
            return sorted(regions, key=rank)

    def __repr__(self) -> str:
        if self.error:
            return f"Changes(error={self.error!r})"
        if self.reason:
            return f"Changes(incomparable: {self.reason})"
        return f"Changes({count_true(self.mask)} pixels, threshold={self.threshold:.3g})"


class ChangesBatch(Batch[Changes, ChangesGroup]):
    """A list of `Changes` that also offers their fields stacked."""

    _ITEM = Changes

    def __init__(
        self, count: int, groups: list[ChangesGroup], refused: dict[int, str], masks: Array = None
    ) -> None:
        """`masks` is the array of which the groups' masks are parts, if there is one."""
        super().__init__(count, groups, refused)
        self._masks = masks

    def _stacking_origin(self, name: str) -> Origin:
        if not self.groups or self._refused:
            raise InputError(f"{name} cannot be stacked: the batch is empty or has a bad pair")
        return self.groups[0].origin

    @functools.cached_property
    def verdict(self) -> np.ndarray:
        """Of all the pairs, as a NumPy array of strings. One with an error is incomparable."""
        return np.array([item.verdict for item in self], "U12")

    @functools.cached_property
    def shift(self) -> Any:
        """`Changes.shift` of all the pairs, of shape (pairs, 2); None without `align`."""
        return self._alignment("shift")

    @functools.cached_property
    def transform(self) -> Any:
        """Likewise, of shape (pairs, 3, 3)."""
        return self._alignment("transform")

    def _alignment(self, name: str) -> Any:
        origin = self._stacking_origin(name)
        parts = [part for group in self.groups if (part := group.read(f"{name}s")) is not None]
        if 0 < len(parts) < len(self.groups):
            raise InputError(f"{name} cannot be stacked: only some of the pairs were aligned")
        return origin.restore(np.concatenate(parts)) if parts else None

    def _stack(self, name: str) -> Any:
        origin = self._stacking_origin(name)
        if name == "mask" and self._masks is not None:
            return origin.restore(self._masks)
        pieces = [group.read(name) for group in self.groups]
        if len({piece.shape[1:] for piece in pieces}) > 1:
            raise InputError(f"{name} cannot be stacked: the pairs differ in shape")
        device = CPU if origin.gpu is None else self.groups[0].device
        with device.active():
            pieces = [device.put(piece) for piece in pieces]
            return origin.restore(pieces[0] if len(pieces) == 1 else device.xp.concatenate(pieces))

    mask = stacked_field("mask")
    valid = stacked_field("valid")
    score = stacked_field("score")
    compensated = stacked_field("compensated")
    difference = stacked_field("difference")
    threshold = stacked_field("threshold")
    sigma = stacked_field("sigma")
    converged = stacked_field("converged")
    coefficients = stacked_field("coefficients")
