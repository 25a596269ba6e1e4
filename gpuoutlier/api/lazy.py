"""Change detection on Dask arrays. Nothing is computed until a result is."""

import functools
from typing import Any

import dask.array as da
import numpy as np

from ..backend import Origin, choose
from ..change.chunks import ChunkedDetection, Chunks
from ..change.detection import Method
from ..regions import Region, RegionFinder, rank
from .change_results import Changes, ChangesGroup
from .foreign import stand_in
from .images import ImageStack, check_sizes, valid_stack
from .masks import as_mask


class LazyChanges(Changes):
    """The fields of pixels are Dask arrays. Any other runs the fit, and `verdict` the scan too."""

    def __init__(
        self, reference: Any, image: Any, method: Method, valid: Any, axis: int, device: str
    ) -> None:
        choose(device)
        given = [_lazy(reference), _lazy(image)]
        stacks = [
            ImageStack.of(stand_in(array), name, axis, batch=False)
            for array, name in zip(given, ("reference", "image"), strict=True)
        ]
        check_sizes(*stacks)
        if valid is not None:
            valid = _lazy(valid if isinstance(valid, da.Array) else as_mask(valid))
            valid_stack(stand_in(valid.astype(bool)), stacks[1])
            valid = ((valid != 0) & (valid == valid)).reshape(*stacks[1].size, 1)
        before, after = (
            array[..., None] if stack.band_axis is None else da.moveaxis(array, stack.band_axis, 2)
            for array, stack in zip(given, stacks, strict=True)
        )
        chunks = (after if isinstance(image, da.Array) else before).chunks[:2]
        self._chunks = Chunks(before, after, valid, chunks, method, device)
        self._detection, self._band_axis = ChunkedDetection(self._chunks), stacks[0].band_axis
        origin = Origin.of(self._chunks.arrays[1]._meta)
        super().__init__(ChangesGroup(self._detection, None, np.arange(1), origin, self._band_axis))

    @functools.cached_property
    def mask(self) -> Any:
        return self._detection.scanned("mask", bool)

    @functools.cached_property
    def valid(self) -> Any:
        return self._detection.scanned("valid", bool)

    @functools.cached_property
    def score(self) -> Any:
        return self._detection.scanned("score", np.float32)

    @functools.cached_property
    def compensated(self) -> Any:
        return self._in_bands("compensated")

    @functools.cached_property
    def difference(self) -> Any:
        return self._in_bands("difference")

    def _in_bands(self, field: str) -> Any:
        reference = self._chunks.arrays[0]
        dtype = np.result_type(reference.dtype, np.float32)
        bands = self._detection.scanned(field, dtype, reference.shape[2])
        return bands[..., 0] if self._band_axis is None else da.moveaxis(bands, 2, self._band_axis)

    def regions(self, **options: Any) -> list[Region]:
        """As for arrays in memory. The chunks come to this process, a few at a time."""
        chunks, detector, found = self._chunks, self._detection.detector, list[Region]()
        finder = RegionFinder(chunks.height, chunks.width, **options)
        with detector.device.active():
            detector.scan_all(chunks, lambda scan: found.extend(finder.add(*scan.as_tile())))
        return sorted(found, key=rank)

    def __repr__(self) -> str:
        return f"Changes(lazy, {self._chunks.height} x {self._chunks.width})"


def _lazy(value: Any) -> Any:
    if isinstance(value, da.Array):
        return value
    array = value if hasattr(value, "shape") else np.asarray(value)
    return da.from_array(array, name=False, asarray=False)  # Naming it would hash every pixel.
