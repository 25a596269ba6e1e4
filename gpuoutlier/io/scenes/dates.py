"""The chosen bands of one date, from one file or many."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from .bands import Choice
from .environment import gdal_errors
from .file import RasterFile
from .placement import Base, both_grids, place, warp_of
from .resampling import VALID
from .windows import Window, both


class Layer:
    """Consecutive bands of one file and one type, on the base grid."""

    def __init__(self, chosen: Sequence[Choice], base: Base) -> None:
        self.file, self._dtype = chosen[0].file, chosen[0].band.dtype
        self.numbers = [choice.band.number for choice in chosen]
        covered, self.offset = place(self.file, base, base.whole)
        if covered is None:
            raise InputError(f"the images do not overlap. {both_grids(self.file, base)}")
        self.covered = covered
        smooth = self.file.palette is None
        self.warp = None if self.offset else warp_of(self.file, base, covered, smooth=smooth)

    def read(self, window: Window, out: np.ndarray) -> np.ndarray | None:
        reader = functools.partial(self.file.read, self.numbers)
        if self.warp:
            with gdal_errors(f"resample {self.file.path}"):
                return self.warp.read(reader, window, out, self._dtype) == VALID
        top, left = self.offset or (0, 0)
        return reader(window.moved(-top, -left), out)


class Date:
    def __init__(self, chosen: list[Choice], base: Base) -> None:
        runs = itertools.groupby(chosen, lambda choice: (choice.file, choice.band.dtype))
        self.layers = [Layer(list(run), base) for _, run in runs]
        self.dtype = np.result_type(*{choice.band.dtype for choice in chosen})

    def read(self, window: Window, out: np.ndarray) -> np.ndarray | None:
        valid, start = None, 0
        for layer in self.layers:
            stop = start + len(layer.numbers)
            valid, start = both(valid, layer.read(window, out[start:stop])), stop
        return valid


def finest(chosen: list[Choice]) -> RasterFile:
    """Pixels of different CRSs are in different units, so the first file's CRS decides."""
    files = list(dict.fromkeys(choice.file for choice in chosen))
    mapped = [file for file in files if file.grid.transform is not None]
    if len(mapped) < 2:
        return next((file for file in mapped + files if file.grid.is_located), files[0])
    alike = [file for file in mapped if file.grid.crs == mapped[0].grid.crs]
    sizes = [abs(file.grid.transform.determinant) for file in alike]
    return next(f for f, size in zip(alike, sizes, strict=True) if size <= 1.001 * min(sizes))
