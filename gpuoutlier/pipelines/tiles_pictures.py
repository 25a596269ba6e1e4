"""Reduced pictures of a pair, put together from the scans of its tiles."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..backend import to_host
from ..change.detection import Scan
from ..io.plots import pictures

if TYPE_CHECKING:
    from ..io.rasters import Pair

PICTURE_SIDES = {"overlay": 4096, "thumbnail": 320, "flip": 320}
_MOST_BOXES = 20


def _in_cells(mask: np.ndarray, first: int, step: int) -> np.ndarray:
    """Whether each cell of `step` rows has a change. The mask starts at the scene's row `first`."""
    skipped = first % step
    cells = np.zeros_like(mask, shape=(-(-(skipped + len(mask)) // step), mask.shape[1]))
    for row in range(min(step, len(mask))):
        rows, start = mask[row::step], (skipped + row) // step
        cells[start : start + len(rows)] |= rows
    return cells


class Picture:
    """The scene at every `step`th pixel, for outputs of one size. Any change in a cell shows."""

    def __init__(self, pair: "Pair", side: int, paths: dict[str, Path]) -> None:
        self.pair, self.step = pair, -(-max(pair.grid.height, pair.grid.width) // side)
        self.paths = {kind: path for kind, path in paths.items() if PICTURE_SIDES.get(kind) == side}
        shape = -(-pair.grid.height // self.step), -(-pair.grid.width // self.step)
        self.bands = {  # of the reference, 0, and the image, 1
            date: np.empty((len(pair.shown_bands[date]), *shape), pair.dtypes[date])
            for date in ((0, 1) if "flip" in self.paths else (1,))
        }
        self.mask, self.valid = np.zeros(shape, bool), np.ones(shape, bool)

    def add(self, scan: Scan, mask: np.ndarray, valid: np.ndarray | None) -> None:
        core, step = scan.core, self.step
        taken = slice(-core.top % step, None, step), slice(-core.left % step, None, step)
        top, left, bottom, right = (-(-edge // step) for edge in core)
        for date, bands in self.bands.items():
            pixels = (scan.images if date else scan.references)[0, :, *taken]
            for small, band in zip(bands, self.pair.shown_bands[date], strict=True):
                small[top:bottom, left:right] = to_host(pixels[band])
        if valid is not None:
            self.valid[top:bottom, left:right] = valid[taken]
        if mask.any():
            cells = _in_cells(_in_cells(mask, core.top, step).T, core.left, step).T
            self.mask[core.top // step : bottom, core.left // step : right] |= cells

    def write(self) -> None:
        plain = [
            pictures.colours(bands, self.valid, bands.dtype != np.uint8 or self.pair.bands[k] > 3)
            for k, bands in self.bands.items()
        ]
        for kind, path in self.paths.items():
            picture = np.vstack(plain) if kind == "flip" else pictures.tinted(plain[-1], self.mask)
            pictures.write_picture(path, picture)

    def boxes(self) -> list[list[int]]:
        """Around the largest changed areas, to the nearest cell: left, top, right and bottom."""
        if not self.mask.any():
            return []
        from scipy import ndimage

        labels, _ = ndimage.label(self.mask, np.ones((3, 3)))
        largest = np.argsort(-np.bincount(labels[self.mask])[1:], kind="stable")[:_MOST_BOXES]
        found, grid = ndimage.find_objects(labels), self.pair.grid
        edges = [(x.start, y.start, x.stop, y.stop) for y, x in (found[k] for k in largest)]
        return np.minimum(np.multiply(edges, self.step), (grid.width, grid.height) * 2).tolist()
