"""Reads a source on another grid by windows of the target.

GDAL's warper approximates the transformation anew for each request, so a pixel's value would
depend on its window. Here the exact places lie on one mesh, fixed to the target's grid.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ...backend import CPU
from ..grid import Grid
from . import geometry
from .resampling import FRACTIONS, RESAMPLE, Axis, Mesh
from .windows import Window

# Fills an array of (bands, rows, columns) with a window, and returns where it is valid.
Reader: TypeAlias = Callable[[Window, np.ndarray], np.ndarray | None]

_WIDEST_STEP = 32
_TOLERANCE = 0.02  # pixels, of the coarser grid
_SAME_SIZE = 1.05  # The next UTM zone's pixels are a little smaller, but not worth averaging.
_MOST_BYTES = 8 << 20  # of the source at a time


class Warp:
    def __init__(self, source: Grid, target: Grid, covered: Window, *, smooth: bool) -> None:
        self._source, self._target = source, target
        frame = (covered.left, covered.top, covered.right, covered.bottom)
        probes = geometry.lattice(frame, 9)
        probes = np.hstack([probes, self._back(np.array([[source.width], [source.height]]) / 2)])
        probes = probes[:, geometry.inside(probes, frame)]
        here = self._place(probes)
        across, down = (self._place(probes + np.eye(2)[:, [k]]) - here for k in (0, 1))
        self._scales = [_typical(scale, 50, 1.0) for scale in np.hypot(across, down)[::-1]]
        shrinks = max(self._scales) > _SAME_SIZE
        self.method = "average" if shrinks else "bilinear"
        self._boxes = [round(FRACTIONS * (s if s > _SAME_SIZE else 1)) for s in self._scales]
        if not smooth:
            self.method, self._boxes = "nearest", [1, 1]
        self._step = self._choose_step(probes, here)
        # Where longitude wraps, neighbouring nodes lie at opposite ends of the source.
        wraps = geometry.reprojects(source.crs, target.crs) and source.crs.is_geographic
        self._tear = 180 / math.hypot(*source.transform[:2]) if wraps else math.inf

    def _place(self, points: np.ndarray) -> np.ndarray:
        return geometry.carry(points, self._target, self._source)

    def _back(self, points: np.ndarray) -> np.ndarray:
        return geometry.carry(points, self._source, self._target)

    def _choose_step(self, probes: np.ndarray, here: np.ndarray) -> int:
        step, coarser = _WIDEST_STEP, max(*self._scales, 1)
        while step > 1:
            cell = geometry.corners((-step / 2, -step / 2, step / 2, step / 2))
            guess = sum(self._place(probes + corner[:, None]) for corner in cell.T) / 4
            error = _typical(np.hypot(*(guess - here)), 90, math.inf)
            if error <= _TOLERANCE * coarser and step * coarser <= 512:
                break
            step //= 2
        return step

    def read(self, reader: Reader, window: Window, out: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Fills `out`, with zeros where there is nothing, and returns each pixel's state."""
        cells = self._cells(window)
        rows, columns = (np.arange(first, last + 1) for first, last in cells.ranges)
        centres = np.reshape(np.meshgrid(columns, rows), (2, -1)) * self._step + 0.5
        nodes = self._place(centres).reshape(2, len(rows), len(columns))
        around = [nodes[:, :-1, :-1], nodes[:, :-1, 1:], nodes[:, 1:, :-1], nodes[:, 1:, 1:]]
        low, high = np.minimum.reduce(around), np.maximum.reduce(around)
        usable = np.zeros(nodes.shape[1:], bool)
        usable[:-1, :-1] = (high[0] - low[0] < self._tear) & np.isfinite(high[1])
        nodes = nodes * FRACTIONS

        state, pending = np.zeros(window.shape, np.uint8), [window]
        most = _MOST_BYTES // (len(out) * dtype.itemsize + 2)
        while pending:
            part = pending.pop()
            own, place = self._cells(part).within(cells), part.within(window)
            needed = self._needed(low[:, *own][:, usable[own]], high[:, *own][:, usable[own]])
            if needed is None:
                out[:, *place] = 0
                continue
            # A long strip that lies aslant needs little of its bounding window.
            fair = 4 * math.prod(part.shape) * math.prod(self._scales) + (1 << 16)
            is_large = math.prod(needed.shape) > min(most, fair) or math.prod(part.shape) > most
            if is_large and max(part.shape) > self._step:
                pending += part.halves()[::-1]
                continue
            corner = part.top - cells.top * self._step, part.left - cells.left * self._step
            mesh = Mesh(nodes[0], nodes[1], usable, len(columns), self._step, *corner)
            pixels = np.empty((len(out), *needed.shape), dtype)
            valid = reader(needed, pixels)
            out[:, *place], state[place] = self._resample(mesh, needed, pixels, valid, part)
        return state

    def _cells(self, window: Window) -> Window:
        top, left = window.top // self._step, window.left // self._step
        bottom, right = -(-window.bottom // self._step), -(-window.right // self._step)
        return Window(top, left, bottom - top, right - left)

    def _needed(self, low: np.ndarray, high: np.ndarray) -> Window | None:
        if not low.size:
            return None
        reach = np.array(self._boxes[::-1]) / FRACTIONS / 2 + 0.01
        left, top = map(math.floor, low.min(1) - reach)
        right, bottom = map(math.ceil, high.max(1) + reach)
        whole = Window(0, 0, self._source.height, self._source.width)
        return Window(top, left, bottom - top, right - left).meet(whole)

    def _resample(
        self, mesh: Mesh, read: Window, pixels: np.ndarray, valid: np.ndarray | None, part: Window
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = Axis(self._source.height * FRACTIONS, self._boxes[0], read.top, read.height)
        columns = Axis(self._source.width * FRACTIONS, self._boxes[1], read.left, read.width)
        target = np.zeros((len(pixels), *part.shape), pixels.dtype)
        state = np.zeros(part.shape, np.uint8)
        taps = math.prod(box / FRACTIONS + 1 for box in self._boxes)
        CPU.run(
            RESAMPLE, part.height, mesh, rows, columns, pixels,
            mesh.usable if valid is None else valid, int(valid is not None and not valid.all()),
            len(pixels), int(pixels.dtype.kind != "f"), *part.shape, target, state,
            cost=part.width * (5 + taps * len(pixels)),
        )  # fmt: skip
        return target, state


def _typical(values: np.ndarray, percentile: float, otherwise: float) -> float:
    values = values[np.isfinite(values)]
    return float(np.percentile(values, percentile)) if values.size else otherwise
