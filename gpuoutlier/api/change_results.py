"""What change detection returns."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..backend import CPU, Array, Device, Origin, to_host
from ..change.camera.transforms import shifts_of
from ..change.comparability import Verdict, verdict_of
from ..errors import InputError
from ..regions import Region, RegionFinder, rank
from ..typing import (
    CrsLike,
)
from .results import Batch, Result, ResultGroup, any_true, count_true, stacked_field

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
    """What [`detect_changes`][gpuoutlier.detect_changes] returns. Arrays are of the caller's kind.

    `score`, `compensated`, `difference` and `regions` are computed from the two images when first
    asked for, so ask before writing to the images.
    """

    _LACKS = "this pair has no {}"

    @functools.cached_property
    def verdict(self) -> Verdict:
        """`"unchanged"` if the mask is empty, `"changed"`, or `"incomparable"`.

        An incomparable pair is not registered, or shows two scenes, as with a covered lens.
        """
        return verdict_of(self.reason, not self.reason and any_true(self.mask))

    @property
    def reason(self) -> str | None:
        """Why the pair is incomparable, in which case its mask flags every valid pixel."""
        return self.error or self._computed().detection.detector.reasons.get(self._index)

    @property
    def transform(self) -> NDArray[np.float64] | None:
        """A 3 x 3 NumPy array from the reference's (x, y, 1) to the image's; None without `align`.

        Pixels lie at whole numbers. It is the simplest that the data need, from a shift to a
        homography.
        """
        transforms = self._computed("transform").transforms
        return None if transforms is None else transforms[self._index].copy()

    @property
    def shift(self) -> tuple[float, float] | None:
        """How far `transform` moves the reference's centre: (down, right), in pixels."""
        shifts = self._computed("shift").shifts
        return None if shifts is None else tuple(shifts[self._index].tolist())

    def _read(self, name: str, convert: Callable[[Any], Any] | None = None) -> Any:
        group = self._computed(name)
        with group.device.active():
            value = group.read(name)[self._index]
            if convert is not None:
                return convert(to_host(value[None])[0])
            return group.origin.restore(value) if value.ndim else float(value)

    @functools.cached_property
    def mask(self) -> NDArray[np.bool_]:
        """(height, width): true where the scene changed."""
        return self._read("mask")

    @functools.cached_property
    def valid(self) -> NDArray[np.bool_]:
        """(height, width): false where a pixel was left out."""
        return self._read("valid")

    @functools.cached_property
    def score(self) -> NDArray[np.float32]:
        """(height, width): how unusual each pixel is, before the clean-up; NaN where not valid.

        For `Adaptive` it is a root mean square over the bands, in standard deviations of the local
        noise, so about 1 where nothing changed. For `Rerun` it is a Mahalanobis distance.
        """
        return self._read("score")

    @functools.cached_property
    def compensated(self) -> NDArray[np.floating]:
        """The image, mapped to the reference's bands, exposure and lighting."""
        return self._read("compensated")

    @functools.cached_property
    def difference(self) -> NDArray[np.floating]:
        """`compensated` less the reference, in its units: positive where the scene brightened."""
        return self._read("difference")

    @functools.cached_property
    def threshold(self) -> float:
        """The score above which a pixel was flagged.

        If `Adaptive` was given none, its mask uses more than the score, and this is the score that
        1% of the unchanged pixels exceed.
        """
        return self._read("threshold", float)

    @functools.cached_property
    def sigma(self) -> float | NDArray[np.float64]:
        """The noise's standard deviation in the reference's units.

        It has a value for each band if the reference has an axis of bands. For `Adaptive`, it is
        that at a usual level and texture.
        """
        return self._read("sigma")

    @functools.cached_property
    def converged(self) -> bool:
        """Whether the fit settled before its last step."""
        return self._read("converged", bool)

    @functools.cached_property
    def coefficients(self) -> NDArray[np.float64]:
        """The constant, then the factors of the image's bands, of their squares, and so on.

        There is a row for each band if the reference has an axis of bands. The curve leaves out
        `Adaptive`'s correction for uneven light.
        """
        return self._read("coefficients")

    @functools.cached_property
    def history(self) -> NDArray[np.float64]:
        """In NumPy: the residual variance at each step; over several bands, a geometric mean."""
        return self._read("history", lambda steps: steps[~np.isnan(steps)])

    def regions(
        self,
        *,
        min_area: float = 0,
        transform: Iterable[float] | None = None,
        crs: CrsLike | None = None,
    ) -> list[Region]:
        """List the connected changed areas, with their outlines and means.

        Args:
            min_area: Regions with a smaller `area` are left out. The mask stays as it is.
            transform: From (column, row) to the map: an `Affine`, or its (a, b, c, d, e, f).
                Without one, places are in pixels from the top left corner, or in a DataArray's
                coordinates, which must be evenly spaced.
            crs: Of the map. If it is geographic, areas are in square metres. A DataArray brings
                its own.

        Returns:
            The regions, largest first.

        Raises:
            InputError: If an option cannot be used, or this pair of a batch was refused.

        Examples:
            >>> import numpy as np
            >>> import gpuoutlier as go
            >>> rng = np.random.default_rng(0)
            >>> before, after = rng.uniform(50, 200, (100, 100)) + rng.normal(0, 1, (2, 100, 100))
            >>> after[20:40, 30:50] -= 30
            >>> (region,) = go.detect_changes(before, after).regions()
            >>> region.direction, np.round(region.centroid).tolist()
            ('darker', [40.0, 30.0])
        """
        group, index = self._computed("regions"), self._index
        detection, device = group.detection, group.device
        with device.active():
            mask = group.mask[index]
            finder = RegionFinder(*mask.shape, transform=transform, crs=crs, min_area=min_area)
            if not mask.any():
                return []
            values = detection.within(mask, index)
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
    """A sequence of [`Changes`][gpuoutlier.Changes] that also has their fields stacked.

    A pair with an error is incomparable. If it has no valid pixel, its mask is all false. If its
    shape or type was refused, or the pairs differ in shape, reading a stacked array other than
    `verdict` may raise `InputError`.

    Attributes:
        verdict: (pairs,), always in NumPy.
        mask: (pairs, height, width).
        valid: (pairs, height, width).
        score: (pairs, height, width).
        compensated: A reference's shape, after an axis of pairs.
        difference: The same shape.
        threshold: (pairs,).
        sigma: (pairs,) or (pairs, bands).
        converged: (pairs,).
        coefficients: (pairs, terms) or (pairs, bands, terms).
        shift: (pairs, 2); None without `align`.
        transform: (pairs, 3, 3); None without `align`.
    """

    _ITEM = Changes

    def __init__(
        self, count: int, groups: list[ChangesGroup], refused: dict[int, str], masks: Array = None
    ) -> None:
        super().__init__(count, groups, refused)
        self._masks = masks  # of which the groups' masks are parts, if there is such an array

    def _stacking_origin(self, name: str) -> Origin:
        if not self.groups or self._refused:
            raise InputError(f"{name} cannot be stacked: the batch is empty or has a bad pair")
        return self.groups[0].origin

    @functools.cached_property
    def verdict(self) -> NDArray[np.str_]:
        return np.array([item.verdict for item in self], "U12")

    @functools.cached_property
    def shift(self) -> NDArray[np.float64] | None:
        return self._alignment("shift")

    @functools.cached_property
    def transform(self) -> NDArray[np.float64] | None:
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

    mask: NDArray[np.bool_] = stacked_field("mask")
    valid: NDArray[np.bool_] = stacked_field("valid")
    score: NDArray[np.float32] = stacked_field("score")
    compensated: NDArray[np.floating] = stacked_field("compensated")
    difference: NDArray[np.floating] = stacked_field("difference")
    threshold: NDArray[np.float64] = stacked_field("threshold")
    sigma: NDArray[np.float64] = stacked_field("sigma")
    converged: NDArray[np.bool_] = stacked_field("converged")
    coefficients: NDArray[np.float64] = stacked_field("coefficients")
