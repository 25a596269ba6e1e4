"""Everything that is to be left out, grown by the buffer."""

import contextlib
import math
import numbers
from pathlib import Path

import numpy as np

from ... import morphology
from ...errors import InputError
from ...options import spelled
from ...windows import Window
from .file import RasterFile
from .geojson import is_geojson
from .masks import Mask
from .parts import split_part
from .placement import Base
from .polygons import Polygons
from .sources import Source, expand, names_of, split_selector

WIDEST_BUFFER = 1000
_OTHER_VECTORS = (".shp", ".kml", ".kmz", ".gml", ".fgb")


def check_buffer(buffer: float) -> None:
    if not (isinstance(buffer, numbers.Real) and 0 <= float(buffer) <= WIDEST_BUFFER):
        raise InputError(
            f"{spelled('buffer')} must be from 0 to {WIDEST_BUFFER} pixels, not {buffer!r}"
        )


class Ignored:
    def __init__(
        self, items: Source, buffer: float, base: Base, crop: Window, stack: contextlib.ExitStack
    ) -> None:
        self._reach = math.floor(buffer)
        squares = np.arange(-self._reach, self._reach + 1, dtype=np.int32) ** 2
        self._disk = squares[:, None] + squares <= buffer**2
        within = crop.grown(self._reach)  # A cloud just beyond the edge reaches in.
        self._areas: list[Mask | Polygons] = []
        self.files: list[Path] = []
        self.notes: list[str] = []
        for text, selector in map(split_selector, names_of(items)):
            name, part = split_part(text)
            for path in expand(name):
                area = _open(path, part, selector, base, within, stack)
                self.files += area.files
                self.notes += area.notes
                if area.misses:
                    self.notes.append(f"{path} lies outside the scene, so it left nothing out")
                else:
                    self._areas.append(area)

    def spared(self, window: Window) -> np.ndarray | None:
        """Where nothing is ignored; None for everywhere."""
        wider, marked = window.grown(self._reach), None
        for area in self._areas:
            if (found := area.read(wider)) is not None:
                marked = found if marked is None else np.logical_or(marked, found, out=marked)
        if marked is None or not marked.any():
            return None
        if self._reach:
            marked = morphology.dilation(marked, self._disk, device="cpu")
        return ~marked[window.within(wider)]


def _open(
    path: Path, part: str | None, selector: str | None, base: Base, within: Window,
    stack: contextlib.ExitStack,
) -> Mask | Polygons:  # fmt: skip
    if path.suffix.lower() in _OTHER_VECTORS:
        raise InputError(f"cannot ignore {path}: polygons must be GeoJSON; convert it first")
    if not is_geojson(path):
        file = stack.enter_context(contextlib.closing(RasterFile(path, part=part, indexes=True)))
        return Mask(file, selector, base, within)
    if selector is not None:
        raise InputError(f"cannot ignore {path}:{selector}: only a raster has classes or bits")
    return Polygons(path, base, within)
