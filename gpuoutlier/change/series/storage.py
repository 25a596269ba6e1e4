"""Where a series keeps its few rasters: whole on the device, or in scratch files, by strips."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ...backend import Array, Device, to_host
from ..pieces import Strips
from ..scene import Scene, Whole


class ScratchRaster:
    """Stands for an array of shape (1, height, width, bands) that is written from the top down.

    Its file has no name, so it goes when the process does, however that ends.
    """

    def __init__(self, height: int, like: Array, folder: str | os.PathLike[str] | None) -> None:
        self.shape, self.dtype = (1, height, *like.shape[2:]), like.dtype
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, strip: Array) -> None:
        self._file.write(np.ascontiguousarray(to_host(strip).transpose(0, 1, 3, 2)).data)
        self._file.flush()

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        """Mapped anew each time, or every page that was read would count as the process's."""
        _, height, width, bands = self.shape
        rows, row_bytes = range(height)[index[1]], width * bands * self.dtype.itemsize
        shape = 1, len(rows), bands, width
        mapped = np.memmap(self._file, self.dtype, "r", rows.start * row_bytes, shape)
        self._file.seek(0, os.SEEK_END)
        return np.asarray(mapped).transpose(0, 1, 3, 2)[:, :, *index[2:]]


class Storage:
    """Rasters have the axes (1, height, width, bands)."""

    def __init__(
        self, device: Device, height: int, rows: int, folder: str | os.PathLike[str] | None = None
    ) -> None:
        self.device, self.height, self.rows, self.folder = device, height, rows, folder
        self.strips = [slice(top, min(top + rows, height)) for top in range(0, height, rows)]

    def collect(self, strips: Iterable[Sequence[Array]]) -> Sequence[Any]:
        """Some rasters, from a strip of each at a time."""
        if len(self.strips) == 1:
            (whole,) = strips
            return list(map(self.device.put, whole))
        rasters: list[ScratchRaster] = []
        for parts in strips:
            rasters = rasters or [ScratchRaster(self.height, one, self.folder) for one in parts]
            for raster, part in zip(rasters, parts, strict=True):
                raster.append(part)
        return rasters

    def read(self, *rasters: Any) -> Iterator[list[Array]]:
        return ([self.device.put(one[:, rows]) for one in rasters] for rows in self.strips)

    def map(self, function: Callable[..., Sequence[Array]], *rasters: Any) -> Sequence[Any]:
        return self.collect(function(*parts) for parts in self.read(*rasters))

    def count(self, mask: Any) -> int:
        return sum(int(self.device.xp.count_nonzero(part)) for (part,) in self.read(mask))

    def scene(self, reference: Any, image: Any, valid: Any) -> Scene:
        if len(self.strips) == 1:
            return Whole(reference, image, valid)
        return Strips(self.device, reference, image, valid, self.rows)


def strip_rows(device: Device, height: int, width: int, pixel_bytes: int, memory: int) -> int:
    """How many rows to hold at once, of dates that take so many bytes a pixel."""
    row = width * (6 * pixel_bytes + 32)
    stand_in = np.broadcast_to(np.uint8(0), (height, row))
    if not device.holds([stand_in], 1):
        memory = min(memory, device.spans(height, row)[0].stop * row)
    return height if height * row <= memory else max(memory // 2 // row, 8)
