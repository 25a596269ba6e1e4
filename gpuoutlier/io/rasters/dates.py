"""The chosen bands of one date, from one file or many."""

import contextlib
import functools
import itertools
import numbers
from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ...windows import Window
from .bands import ChosenBand, choose
from .environment import gdal_errors
from .file import RasterFile
from .nodata import both
from .parts import split_part
from .placement import Base, Placement, both_grids, place, warp_of
from .sources import Source, expand, names_of
from .warp import VALID, Warp


class Layer:
    """Consecutive bands of one file and one type, on the base grid."""

    def __init__(self, chosen: Sequence[ChosenBand], base: Base) -> None:
        self.file, self._dtype = chosen[0].file, chosen[0].band.dtype
        self.numbers = [choice.band.number for choice in chosen]
        pieces = place(self.file, base, base.whole)
        if not pieces:
            raise InputError(f"the images do not overlap. {both_grids(self.file, base)}")
        smooth = self.file.palette is None
        self._pieces = [
            (piece, None if piece.offset else warp_of(self.file, base, piece, smooth=smooth))
            for piece in pieces
        ]
        self.offset = pieces[0].offset
        self.warp = next((warp for _, warp in self._pieces if warp), None)
        spans = np.array([piece.covered.ranges for piece in pieces])
        (top, left), (bottom, right) = spans.min((0, 2)).tolist(), spans.max((0, 2)).tolist()
        self.covered = Window(top, left, bottom, right)

    def read(self, window: Window, out: np.ndarray) -> np.ndarray | None:
        if len(self._pieces) == 1:
            return self._read(*self._pieces[0], window, out)
        valid, out[...] = np.zeros(window.shape, bool), 0
        for piece, warp in reversed(self._pieces):
            if part := piece.covered.meet(window):
                pixels, own = np.empty((len(out), *part.shape), out.dtype), part.within(window)
                found = self._read(piece, warp, part, pixels)
                found = np.ones(part.shape, bool) if found is None else found
                np.copyto(out[:, *own], pixels, where=found)
                valid[own] |= found
        return valid

    def _read(
        self, piece: Placement, warp: Warp | None, window: Window, out: np.ndarray
    ) -> np.ndarray | None:
        reader = functools.partial(self.file.read, self.numbers)
        if warp:
            with gdal_errors(f"resample {self.file.path}"):
                return warp.read(reader, window, out, self._dtype) == VALID
        top, left = piece.offset or (0, 0)
        return reader(window.moved(-top, -left), out)


def open_bands(
    source: Source, role: str, bands: Sequence[int | str] | None, nodata: float | None,
    stack: contextlib.ExitStack,
) -> tuple[list[ChosenBand], list[RasterFile]]:  # fmt: skip
    """The chosen bands of one date, and all of its files."""
    if not (nodata is None or isinstance(nodata, numbers.Real)):
        raise InputError(f"nodata must be a number, not {nodata!r}")
    if not (names := names_of(source)):
        raise InputError(f"{role} has no files")
    files = [
        stack.enter_context(contextlib.closing(RasterFile(path, nodata, part=part)))
        for name, part in map(split_part, names)
        for path in expand(name)
    ]
    chosen = choose(files, bands, names[0] if len(names) == 1 else role)
    for file, band, _ in chosen:
        file.require_nodata(band, nodata)
    return chosen, files


class Date:
    def __init__(self, chosen: list[ChosenBand], base: Base) -> None:
        runs = itertools.groupby(chosen, lambda choice: (choice.file, choice.band.dtype))
        self.layers = [Layer(list(run), base) for _, run in runs]
        self.dtype = np.result_type(*{choice.band.dtype for choice in chosen})
        self.bands = len(chosen)

    def within(self, window: Window) -> Window | None:
        """The part of the window that all its files cover."""
        part: Window | None = window
        for layer in self.layers:
            part = part and part.meet(layer.covered)
        return part

    def read(self, window: Window, out: np.ndarray) -> np.ndarray | None:
        valid, start = None, 0
        for layer in self.layers:
            stop = start + len(layer.numbers)
            valid, start = both(valid, layer.read(window, out[start:stop])), stop
        return valid


def finest(chosen: list[ChosenBand]) -> RasterFile:
    """Pixels of different CRSs are in different units, so the first file's CRS decides."""
    files = list(dict.fromkeys(choice.file for choice in chosen))
    mapped = [file for file in files if file.grid.transform is not None]
    if len(mapped) < 2:
        return next((file for file in mapped + files if file.grid.is_located), files[0])
    alike = [file for file in mapped if file.grid.crs == mapped[0].grid.crs]
    sizes = [abs(file.grid.transform.determinant) for file in alike]
    return next(f for f, size in zip(alike, sizes, strict=True) if size <= 1.001 * min(sizes))
