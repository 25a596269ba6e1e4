"""A raster that marks what to ignore, such as a cloud mask."""

import re
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...windows import Window
from .environment import gdal_errors
from .file import RasterFile
from .nodata import both
from .placement import Base, place, warp_of
from .warp import INVALID


class Mask:
    def __init__(self, file: RasterFile, selector: str | None, base: Base, within: Window) -> None:
        self._file, self.files = file, file.files
        self._dtype = np.result_type(*{band.dtype for band in file.bands})
        self._classes: list[int] = []
        self._bits = 0
        if selector is not None:
            self._select(selector, file.path)
        self._pieces = []
        for piece in place(file, base, within):
            warp = None if piece.offset else warp_of(file, base, piece, smooth=True)
            # A coarser mask gives its nearest pixel, and a finer one any that lies underneath.
            if warp and warp.method == "bilinear":
                warp = warp_of(file, base, piece, smooth=False)
            self._pieces.append((piece, warp))
        self.misses = not self._pieces
        self.notes: list[str] = []
        if base.grid.is_located and not file.grid.is_located:
            self.notes.append(
                f"{file.path} is not georeferenced; it was taken to lie on the grid of {base.label}"
            )
        elif base.grid.crs and not file.grid.crs:
            self.notes.append(f"{file.path} has no CRS; it was taken to have that of {base.label}")

    def _select(self, selector: str, path: Path) -> None:
        if not re.fullmatch(r"(classes|bits)= *-?[0-9]{1,20}( *, *-?[0-9]{1,20})* *", selector):
            raise InputError(
                f"cannot ignore {path}:{selector}: write classes= or bits= and whole numbers, "
                "as in classes=3,8,9"
            )
        if len(self._file.bands) > 1:
            raise InputError(
                f"cannot ignore {path}:{selector}: it has {len(self._file.bands)} bands, "
                "and classes or bits need one"
            )
        kind, _, listed = selector.partition("=")
        values, dtype = [int(value) for value in listed.split(",")], self._dtype
        if dtype.kind == "f":
            allowed = range(-(1 << 53), 1 << 53) if kind == "classes" else range(0)
        elif kind == "classes":
            allowed = range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
        else:
            allowed = range(8 * dtype.itemsize)
        for value in values:
            if value not in allowed:
                raise InputError(
                    f"cannot ignore {path}:{selector}: its {dtype} values have no "
                    f"{'class' if kind == 'classes' else 'bit'} {value}"
                )
        if kind == "classes":
            self._classes = values
        else:
            self._bits = sum(1 << bit for bit in set(values))

    def read(self, window: Window) -> np.ndarray | None:
        marked = np.zeros(window.shape, bool)
        for piece, warp in self._pieces:
            if not (part := piece.covered.meet(window)):
                continue
            if warp:
                # With no bands and the marks as gaps, the warp says which pixels have one beneath.
                nothing = np.empty((0, *part.shape), self._dtype)
                with gdal_errors(f"resample {self._file.path}"):
                    state = warp.read(
                        lambda own, _: ~self._marks(own), part, nothing, np.dtype(np.uint8)
                    )
                marked[part.within(window)] |= state == INVALID
            else:
                top, left = piece.offset or (0, 0)
                marked[part.within(window)] |= self._marks(part.moved(-top, -left))
        return marked

    def _marks(self, window: Window) -> np.ndarray:
        numbers = [band.number for band in self._file.bands]
        values = np.empty((len(numbers), *window.shape), self._dtype)
        valid = self._file.read(numbers, window, values)
        if self._classes:  # A class that is named counts even if it is the nodata value.
            marks = np.zeros(window.shape, bool)
            for value in self._classes:
                marks |= values[0] == value
            return marks
        if self._bits:
            marks = (values[0].view(f"u{values.itemsize}") & self._bits) != 0
        else:
            marks = ((values != 0) & (values == values)).any(0)
        both(marks, valid)
        return marks
