"""What change detection returns."""

import bisect
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import CPU, Array, Origin, to_host
from ..change.detection import Detection
from ..errors import InputError
from ..regions import Region, RegionFinder, rank
from .batch import Batch, count_true, item_field, stacked_field

NO_VALID_PIXEL = "no pixel is valid in both images"


@dataclass(frozen=True)
class Part:
    """Consecutive pairs of a batch that were processed together."""

    detection: Detection
    masks: Array
    origin: Origin
    band_axis: int | None  # of one reference
    shifts: np.ndarray | None = None  # (items, 2), if they were aligned

    @functools.cached_property
    def usable(self) -> np.ndarray:
        with self.detection.device.active():
            return to_host(self.detection.fitted.usable)

    def stacked(self, name: str) -> Array:
        """A field of all the pairs, on the device."""
        detection = self.detection
        if name == "mask":
            return self.masks
        values = getattr(detection if hasattr(Detection, name) else detection.report, name)
        if name in ("sigma", "coefficients", "compensated") and self.band_axis is None:
            return values[:, 0]
        if name == "compensated" and self.band_axis is not None:
            return values.transpose(0, *[(1, 2, 3), (2, 1, 3), (2, 3, 1)][self.band_axis])
        return values


class Changes:
    """The changes between two images. Arrays are of the caller's kind.

    `score` and `compensated` are computed from the two images when first asked for, so ask
    before writing to the images.
    """

    def __init__(self, part: Part | None, index: int = 0, error: str | None = None) -> None:
        self._part, self._index, self._error = part, index, error

    @property
    def error(self) -> str | None:
        """Why this pair of a batch could not be compared; None if it was."""
        unusable = self._part is not None and not self._part.usable[self._index]
        return NO_VALID_PIXEL if unusable else self._error

    @property
    def device(self) -> str | None:
        """Where the pair was compared: "cpu" or "gpu:N"."""
        return self._part.detection.device.name if self._part else None

    @property
    def shift(self) -> tuple[float, float] | None:
        """How far the image's content lay from the reference's: (rows, columns), with `align`."""
        if self._part is None:
            raise InputError(f"this pair has no shift: {self.error}")
        shifts = self._part.shifts
        return None if shifts is None else tuple(shifts[self._index].tolist())

    def _read(self, name: str, convert: Callable[[Any], Any] | None) -> Any:
        if self._part is None:
            raise InputError(f"this pair has no {name}: {self.error}")
        with self._part.detection.device.active():
            value = self._part.stacked(name)[self._index]
            if convert is not None:
                return convert(to_host(value[None])[0])
            return self._part.origin.restore(value) if value.ndim else float(value)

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
        if self._part is None:
            raise InputError(f"this pair has no regions: {self.error}")
        detection, index = self._part.detection, self._index
        with detection.device.active():
            mask = self._part.masks[index]
            finder = RegionFinder(*mask.shape, transform=transform, crs=crs, min_area=min_area)
            if not mask.any():
                return []
            reference = detection.references[index % len(detection.references)].transpose(2, 0, 1)
            values = detection.score[index], reference, detection.compensated[index]
            regions = []
            for rows, strips in detection.device.pieces([mask, *values], -2):
                regions += finder.add(detection.device, rows.start, 0, *strips)
            return sorted(regions, key=rank)

    def __repr__(self) -> str:
        if self.error:
            return f"Changes(error={self.error!r})"
        return f"Changes({count_true(self.mask)} pixels, threshold={self.threshold:.3g})"


class ChangesBatch(Batch[Changes]):
    """A list of `Changes` that also offers their fields stacked."""

    def __init__(self, parts: Sequence[Part | str], masks: Array | None = None) -> None:
        self.parts, self._masks = parts, masks
        sizes = [1 if isinstance(part, str) else len(part.masks) for part in parts]
        self._starts = [0, *itertools.accumulate(sizes)]

    def __len__(self) -> int:
        return self._starts[-1]

    def _item(self, position: int) -> Changes:
        number = bisect.bisect_right(self._starts, position) - 1
        part = self.parts[number]
        if isinstance(part, str):
            return Changes(None, error=part)
        return Changes(part, position - self._starts[number])

    @property
    def errors(self) -> dict[int, str]:
        errors = {}
        for start, part in zip(self._starts, self.parts, strict=False):
            if isinstance(part, str):
                errors[start] = part
            else:
                errors |= {start + int(k): NO_VALID_PIXEL for k in np.flatnonzero(~part.usable)}
        return errors

    @functools.cached_property
    def shift(self) -> Any:
        """`Changes.shift` of all the pairs, of shape (pairs, 2); None without `align`."""
        parts = [part for part in self.parts if isinstance(part, Part)]
        if not parts or len(parts) < len(self.parts):
            raise InputError("shift cannot be stacked: the batch is empty or has a bad pair")
        shifts = [part.shifts for part in parts if part.shifts is not None]
        if 0 < len(shifts) < len(parts):
            raise InputError("shift cannot be stacked: only some of the pairs were aligned")
        return parts[0].origin.restore(np.concatenate(shifts)) if shifts else None

    def _stack(self, name: str) -> Any:
        parts = [part for part in self.parts if isinstance(part, Part)]
        if name == "mask" and self._masks is not None:
            return parts[0].origin.restore(self._masks)
        if not parts or len(parts) < len(self.parts):
            raise InputError(f"{name} cannot be stacked: the batch is empty or has a bad pair")
        device, pieces = parts[0].detection.device, []
        for part in parts:
            with part.detection.device.active():
                pieces.append(part.stacked(name))
        if len({piece.shape[1:] for piece in pieces}) > 1:
            raise InputError(f"{name} cannot be stacked: the pairs differ in shape")
        device = CPU if parts[0].origin.gpu is None else device
        with device.active():
            pieces = [device.put(piece) for piece in pieces]
            whole = pieces[0] if len(pieces) == 1 else device.xp.concatenate(pieces)
            return parts[0].origin.restore(whole)

    mask = stacked_field("mask")
    valid = stacked_field("valid")
    score = stacked_field("score")
    compensated = stacked_field("compensated")
    threshold = stacked_field("threshold")
    sigma = stacked_field("sigma")
    converged = stacked_field("converged")
    coefficients = stacked_field("coefficients")
