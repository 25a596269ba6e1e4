"""Reads a source on another grid by windows of the target.

What GDAL's warper gives depends on the request, so it is only asked for cells that are fixed to
the target's grid.
"""

import math
import threading
from collections.abc import Callable

import numpy as np
from rasterio.crs import CRS
from rasterio.warp import Resampling, reproject

from ...windows import Window
from . import geometry
from .grid import Grid

# Fills an array of (bands, rows, columns) with a window, and returns where it is valid.
type Reader = Callable[[Window, np.ndarray], np.ndarray | None]

OUTSIDE, VALID, INVALID = 0, 1, 2
_ROWS, _COLUMNS = 128, 512  # of a cell
_SAME_SIZE = 1.05  # The next UTM zone's pixels are a little smaller, but not worth averaging.
_LEAST_SHARE = 1 / 4096  # of a pixel; a gap that weighs less is a rounding error
_MOST_BYTES = 8 << 20  # of the source at a time
_MOST_KEPT = 64 << 20  # bytes of cells
_PLANE = 'LOCAL_CS["plane"]'


class Warp:
    """Every `read` of one must be of the same bands."""

    def __init__(self, source: Grid, target: Grid, covered: Window, *, smooth: bool) -> None:
        self._source, self._target, self._covered = source, target, covered
        self._reprojects = geometry.reprojects(source.crs, target.crs)
        self._edge = geometry.outline(source)
        self._outline = geometry.carry(self._edge, source, target)
        middle = geometry.carry(np.array([[source.width], [source.height]]) / 2, source, target)
        probes = np.hstack([geometry.lattice(geometry.box_of(covered), 9), middle])
        probes = probes[:, geometry.inside(probes, geometry.box_of(covered))]
        here = self._place(probes)
        across, down = (self._place(probes + np.eye(2)[:, [k]]) - here for k in (0, 1))
        scales = [_typical(scale, 1.0) for scale in np.hypot(across, down)]
        self._boxes = [  # The bounds of a target's pixel, in the source's columns and rows.
            _typical(span, 1.0) if smooth and scale > _SAME_SIZE else 1.0
            for span, scale in zip(abs(across) + abs(down), scales, strict=True)
        ]
        self.method = "average" if max(self._boxes) > 1 else "bilinear" if smooth else "nearest"
        # GDAL averages between two opposite corners, which miss much of a pixel that lies aslant.
        is_aslant = _typical(np.hypot(across[1], down[0]), 0.0) > 1e-3 * min(scales)
        self._kernel = Resampling["bilinear" if smooth and is_aslant else self.method]
        self._kept: dict[Window, tuple[np.ndarray, np.ndarray]] = {}
        self._lock = threading.Lock()

    def _place(self, points: np.ndarray) -> np.ndarray:
        return geometry.carry(points, self._target, self._source)

    def read(self, reader: Reader, window: Window, out: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Fills `out`, with zeros where there is nothing, and returns each pixel's state."""
        state = np.empty(window.shape, np.uint8)
        for top in range(window.top // _ROWS * _ROWS, window.bottom, _ROWS):
            for left in range(window.left // _COLUMNS * _COLUMNS, window.right, _COLUMNS):
                cell = Window.sized(top, left, _ROWS, _COLUMNS)
                part = cell.meet(window) or cell
                if not (found := self._kept.get(cell)):
                    found = np.zeros((len(out), *cell.shape), dtype), np.zeros(cell.shape, np.uint8)
                    self._fill(reader, cell, *found)
                    if cell.meet(self._covered) != part.meet(self._covered):
                        self._keep(cell, found)
                own, place = part.within(cell), part.within(window)
                out[:, *place], state[place] = found[0][:, *own], found[1][own]
        return state

    def _keep(self, cell: Window, found: tuple[np.ndarray, np.ndarray]) -> None:
        """Two rows of cells serve thin windows that go down the scene."""
        fit = _MOST_KEPT // sum(array.nbytes for array in found) + 1
        with self._lock:
            self._kept[cell] = found
            if len(self._kept) > min(2 * (self._covered.width // _COLUMNS + 2), fit):
                del self._kept[next(iter(self._kept))]

    def _fill(self, reader: Reader, part: Window, out: np.ndarray, state: np.ndarray) -> None:
        needed, is_within = self._needed(part) if part.meet(self._covered) else (None, False)
        if not needed:
            return
        work = np.promote_types(out.dtype, np.float32)
        size = math.prod(needed.shape) * (len(out) + 1) * work.itemsize
        if size > _MOST_BYTES and max(part.shape) > 1:
            for half in part.halves():
                self._fill(reader, half, out[:, *half.within(part)], state[half.within(part)])
            return
        pixels = np.empty((len(out), *needed.shape), out.dtype)
        valid = reader(needed, pixels)
        if is_within and (valid is None or valid.all()):
            state[...] = VALID
            warped = self._warp(pixels.astype(work), needed, part) if len(out) else out
        else:
            # GDAL would interpolate around a gap. One more plane, huge in gaps, shows their reach.
            planes = np.concatenate([pixels, np.ones((1, *needed.shape), work)])
            if valid is not None:
                planes[:-1, ~valid], planes[-1, ~valid] = 0, math.prod(self._boxes) / _LEAST_SHARE
            warped, (reach,) = np.split(self._warp(planes, needed, part), [-1])
            state[...] = np.add(reach > 0.5, reach > 1.5, dtype=np.uint8)
        values = warped if out.dtype.kind == "f" else np.rint(warped)
        np.copyto(out, values, "unsafe", where=state == VALID)

    def _warp(self, planes: np.ndarray, needed: Window, part: Window) -> np.ndarray:
        warped = np.zeros((len(planes), *part.shape), planes.dtype)
        source, target = self._source.cropped(needed), self._target.cropped(part)
        plane = None if self._reprojects else CRS.from_wkt(_PLANE)
        reproject(
            planes, warped, src_transform=source.transform, src_crs=plane or source.crs,
            dst_transform=target.transform, dst_crs=plane or target.crs, resampling=self._kernel,
            # The bilinear kernel then reaches every pixel that the box touches.
            XSCALE=2 / (self._boxes[0] + 1), YSCALE=2 / (self._boxes[1] + 1),
            ERROR_OUT_IF_EMPTY_SOURCE_WINDOW="NO",
        )  # fmt: skip
        return warped

    def _needed(self, part: Window) -> tuple[Window | None, bool]:
        """And whether the part lies well within the source."""
        box = geometry.box_of(part)
        points = self._place(geometry.lattice(box, 17))
        if is_cut := np.isnan(points).any():  # Near a projection's edge, places change quickly.
            points = self._place(geometry.lattice(box, max(*part.shape, 2) // 2 + 1))
        # A pole is a point of the target, and a whole edge of a source in degrees.
        edge = self._edge[:, geometry.inside(self._outline, box)]
        points = np.hstack([points[:, np.isfinite(points[0])], edge])
        if not points.size:
            return None, False
        reach = np.array(self._boxes) / 2 + 2 + self._reprojects * np.ptp(points, 1) / 16
        left, top = map(math.floor, points.min(1) - reach)
        right, bottom = map(math.ceil, points.max(1) + reach)
        wanted = Window(top, left, bottom, right)
        most = self._source.width
        if self._reprojects and self._source.crs.is_geographic and self._source.transform.a:
            # GDAL wraps longitudes only for a source of at most one turn.
            most = min(most, max(left, 0) + int(360 / abs(self._source.transform.a) + 1e-6))
        needed = wanted.meet(Window(0, 0, self._source.height, most))
        return needed, needed == wanted and not is_cut


def _typical(values: np.ndarray, otherwise: float) -> float:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if values.size else otherwise
