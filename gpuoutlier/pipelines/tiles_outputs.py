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
from .tiles_pictures import PICTURE_SIDES, Picture

if TYPE_CHECKING:
    from ..io.rasters import Pair

_BANDS = {
    "mask": (np.uint8, UNKNOWN),
    "score": (np.float32, np.nan),
    "difference": (np.float32, np.nan),
}
_SUFFIXES = {
    **dict.fromkeys(("mask", "confirmed"), MASK_SUFFIXES),
    **dict.fromkeys(("score", "difference", "first", "dates"), SCORE_SUFFIXES),
    "regions": REGION_SUFFIXES,
    **dict.fromkeys(PICTURE_SIDES, pictures.PICTURE_SUFFIXES),
}


def checked_paths(**given: Any) -> dict[str, Path]:
    paths = {kind: Path(path) for kind, path in given.items() if path is not None}
    for kind, path in paths.items():
        check_suffix(path, "the dates" if kind == "first" else f"the {kind}", _SUFFIXES[kind])
    return paths


def _write_whole(
    path: Path, grid: Grid, nodata: float, names: list[str], top: int, left: int, values: Array
) -> None:
    write_band(path, grid, values, nodata, names)


class Outputs:
    def __init__(
        self, device: Device, pair: "Pair", paths: dict[str, Path], min_area: float
    ) -> None:
        self.device, self.pair, self.paths = device, pair, paths
        self.changed, self.compared, self.regions = 0, 0, 0
        sides = {side for kind, side in PICTURE_SIDES.items() if kind in paths}
        self.pictures = {side: Picture(pair, side, paths) for side in sides}
        self.min_area, self.area = min_area, 0.0
        self.ground = Georeference.of(pair.grid.transform, pair.grid.crs)
        self.writers: dict[str, Any] = {}
        self.pool: ThreadPoolExecutor | None = None
        self.writing: list[Future[None]] = []

    @property
    def pixel_bytes(self) -> int:
        """Masks and their copies; the score; the compensated bands."""
        regions = "regions" in self.paths
        per_band = 8 * regions + 24 * ("difference" in self.paths)
        return 5 + 8 * (regions or "score" in self.paths) + per_band * self.pair.bands[0]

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
            "boxes": self.pictures[PICTURE_SIDES["flip"]].boxes() if "flip" in self.paths else None,
        }

    @contextlib.contextmanager
    def opened(self, streamed: bool) -> Iterator[None]:
        grid, paths = self.pair.grid, self.paths
        with contextlib.ExitStack() as stack:
            for kind in _BANDS.keys() & paths.keys():
                path, (dtype, nodata) = paths[kind], _BANDS[kind]
                names = self.pair.band_names if kind == "difference" else []
                if streamed:
                    writer = band_writer(path, grid, dtype, nodata, names)
                    self.writers[kind] = stack.enter_context(writer)
                else:
                    self.writers[kind] = functools.partial(_write_whole, path, grid, nodata, names)
            if "regions" in paths:
                self.finder = RegionFinder(
                    grid.height,
                    grid.width,
                    transform=grid.transform,
                    crs=grid.crs,
                    min_area=self.min_area,
                )
                lister = region_writer(paths["regions"], grid, self.pair.band_names)
                self.writers["regions"] = stack.enter_context(lister)
            if streamed:
                self.pool = stack.enter_context(ThreadPoolExecutor(1, "gpuoutlier-writer"))
            yield
            for future in self.writing:
                future.result()
        for picture in self.pictures.values():
            picture.write()

    def add(self, scan: Scan) -> None:
        mask = to_host(scan.mask[0])
        valid = None if scan.surely_valid else to_host(scan.valid[0])
        values = {"score": to_host(scan.score[0])} if "score" in self.paths else {}
        if "difference" in self.paths:
            values["difference"] = to_host(scan.difference[0]).transpose(1, 2, 0).astype(np.float32)
        regions = self.finder.add(*scan.as_tile()) if "regions" in self.paths else []
        if self.ground.ellipsoid and mask.any():  # Pixels shrink towards the poles.
            top, left = scan.core[:2]
            runs = to_host(find_runs(self.device, scan.mask[0])) + np.array([top, left, left])
            self.area += float(self.ground.areas(runs, np.zeros(len(runs), int), 1)[0])
        for picture in self.pictures.values():
            picture.add(scan, mask, valid)
        work = functools.partial(self._write, scan.core[:2], mask, valid, values, regions)
        if self.pool is None:
            return work()
        self.writing.append(self.pool.submit(work))
        # Enough to go on computing while a row of blocks is compressed.
        while self.writing and (self.writing[0].done() or len(self.writing) > 8):
            self.writing.pop(0).result()

    def _write(
        self, corner: tuple[int, int], mask: np.ndarray, valid: np.ndarray | None,
        values: dict[str, np.ndarray], regions: list[Any],
    ) -> None:  # fmt: skip
        self.changed += int(np.count_nonzero(mask))
        self.compared += mask.size if valid is None else int(np.count_nonzero(valid))
        self.regions += len(regions)
        if "mask" in self.writers:
            self.writers["mask"](*corner, mask_values(mask, valid))
        for kind, own in values.items():
            self.writers[kind](*corner, own)
        if regions:
            self.writers["regions"](regions)
