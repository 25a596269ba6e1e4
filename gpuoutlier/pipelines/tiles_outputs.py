"""What is made of each tile's scan: files, pictures and counts."""

import contextlib
import functools
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend import Array, Device, to_host
from ..change.detection import Scan
from ..io.outputs import check_suffix
from ..io.plots import pictures
from ..io.rasters.band_files import (
    MASK_SUFFIXES,
    SCORE_SUFFIXES,
    UNKNOWN,
    band_writer,
    mask_values,
    write_band,
)
from ..io.rasters.grid import Grid
from ..io.region_files import REGION_SUFFIXES, area_unit, region_writer
from ..regions import RegionFinder
from ..regions.ground import Georeference
from ..regions.runs import find_runs

if TYPE_CHECKING:
    from ..io.rasters import Pair

PICTURE_SIDES = {"overlay": 4096, "thumbnail": 320}
_BANDS = {"mask": (np.uint8, UNKNOWN), "score": (np.float32, np.nan)}
_SUFFIXES = {
    "mask": MASK_SUFFIXES,
    "score": SCORE_SUFFIXES,
    "regions": REGION_SUFFIXES,
    **dict.fromkeys(PICTURE_SIDES, pictures.PICTURE_SUFFIXES),
}


def checked_paths(**given: Any) -> dict[str, Path]:
    paths = {kind: Path(path) for kind, path in given.items() if path is not None}
    for kind, path in paths.items():
        check_suffix(path, f"the {kind}", _SUFFIXES[kind])
    return paths


def _write_whole(path: Path, grid: Grid, nodata: float, top: int, left: int, values: Array) -> None:
    write_band(path, grid, values, nodata)


def _in_cells(mask: np.ndarray, first: int, step: int) -> np.ndarray:
    """Whether each cell of `step` rows has a change. The mask starts at the scene's row `first`."""
    skipped = first % step
    cells = np.zeros_like(mask, shape=(-(-(skipped + len(mask)) // step), mask.shape[1]))
    for row in range(min(step, len(mask))):
        rows, start = mask[row::step], (skipped + row) // step
        cells[start : start + len(rows)] |= rows
    return cells


class _Picture:
    """The scene at every `step`th pixel. A change anywhere in a cell shows."""

    def __init__(self, pair: "Pair", side: int) -> None:
        self.pair, self.step = pair, -(-max(pair.grid.height, pair.grid.width) // side)
        shape = -(-pair.grid.height // self.step), -(-pair.grid.width // self.step)
        self.bands = np.empty((len(pair.shown_bands), *shape), pair.dtypes[1])
        self.mask, self.valid = np.zeros(shape, bool), np.ones(shape, bool)

    def add(self, scan: Scan, mask: np.ndarray, valid: np.ndarray | None) -> None:
        core, step = scan.core, self.step
        taken = slice(-core.top % step, None, step), slice(-core.left % step, None, step)
        top, left, bottom, right = (-(-edge // step) for edge in core)
        pixels = scan.images[0, :, *taken]
        for small, band in zip(self.bands, self.pair.shown_bands, strict=True):
            small[top:bottom, left:right] = to_host(pixels[band])
        if valid is not None:
            self.valid[top:bottom, left:right] = valid[taken]
        if mask.any():
            cells = _in_cells(_in_cells(mask, core.top, step).T, core.left, step).T
            self.mask[core.top // step : bottom, core.left // step : right] |= cells

    def write(self, path: Path) -> None:
        stretch = self.bands.dtype != np.uint8 or self.pair.bands[1] > 3
        pictures.write_picture(path, pictures.overlay(self.bands, self.mask, self.valid, stretch))


class Outputs:
    def __init__(
        self, device: Device, pair: "Pair", paths: dict[str, Path], min_area: float
    ) -> None:
        self.device, self.pair, self.paths = device, pair, paths
        self.changed, self.compared, self.regions = 0, 0, 0
        self.pictures = {
            paths[kind]: _Picture(pair, side)
            for kind, side in PICTURE_SIDES.items()
            if kind in paths
        }
        self.min_area, self.area = min_area, 0.0
        self.ground = Georeference.of(pair.grid.transform, pair.grid.crs)
        self.writers: dict[str, Any] = {}
        self.pool: ThreadPoolExecutor | None = None
        self.writing: list[Future[None]] = []

    @property
    def pixel_bytes(self) -> int:
        """Masks and their copies; the score; the compensated bands."""
        regions = "regions" in self.paths
        return 5 + 8 * (regions or "score" in self.paths) + 8 * regions * self.pair.bands[0]

    def counts(self) -> dict[str, Any]:
        changed, compared = self.changed, self.compared
        return {
            "valid_pixels": compared,
            "changed_pixels": changed,
            "changed_share": changed / compared,
            "changed_area": self.area
            if self.ground.ellipsoid
            else changed * abs(self.ground.determinant),
            "area_unit": area_unit(self.pair.grid),
            "region_count": self.regions if "regions" in self.paths else None,
        }

    @contextlib.contextmanager
    def opened(self, streamed: bool) -> Iterator[None]:
        grid, paths = self.pair.grid, self.paths
        with contextlib.ExitStack() as stack:
            for kind in _BANDS.keys() & paths.keys():
                path, (dtype, nodata) = paths[kind], _BANDS[kind]
                if streamed:
                    self.writers[kind] = stack.enter_context(band_writer(path, grid, dtype, nodata))
                else:
                    self.writers[kind] = functools.partial(_write_whole, path, grid, nodata)
            if "regions" in paths:
                self.finder = RegionFinder(
                    grid.height,
                    grid.width,
                    transform=grid.transform,
                    crs=grid.crs,
                    min_area=self.min_area,
                )
                writer = region_writer(paths["regions"], grid, self.pair.band_names)
                self.writers["regions"] = stack.enter_context(writer)
            if streamed:
                self.pool = stack.enter_context(ThreadPoolExecutor(1, "gpuoutlier-writer"))
            yield
            for future in self.writing:
                future.result()
        for path, picture in self.pictures.items():
            picture.write(path)

    def add(self, scan: Scan) -> None:
        mask = to_host(scan.mask[0])
        valid = None if scan.surely_valid else to_host(scan.valid[0])
        score = to_host(scan.score[0]) if "score" in self.paths else None
        regions = self.finder.add(*scan.as_tile()) if "regions" in self.paths else []
        if self.ground.ellipsoid and mask.any():  # Pixels shrink towards the poles.
            top, left = scan.core[:2]
            runs = to_host(find_runs(self.device, scan.mask[0])) + np.array([top, left, left])
            self.area += float(self.ground.areas(runs, np.zeros(len(runs), int), 1)[0])
        for picture in self.pictures.values():
            picture.add(scan, mask, valid)
        work = functools.partial(self._write, scan.core[:2], mask, valid, score, regions)
        if self.pool is None:
            return work()
        self.writing.append(self.pool.submit(work))
        # Enough to go on computing while a row of blocks is compressed.
        while self.writing and (self.writing[0].done() or len(self.writing) > 8):
            self.writing.pop(0).result()

    def _write(
        self, corner: tuple[int, int], mask: np.ndarray, valid: np.ndarray | None,
        score: np.ndarray | None, regions: list[Any],
    ) -> None:  # fmt: skip
        self.changed += int(np.count_nonzero(mask))
        self.compared += mask.size if valid is None else int(np.count_nonzero(valid))
        self.regions += len(regions)
        if "mask" in self.writers:
            self.writers["mask"](*corner, mask_values(mask, valid))
        if score is not None:
            self.writers["score"](*corner, score)
        if regions:
            self.writers["regions"](regions)
