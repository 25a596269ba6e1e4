"""Writes a mask or a score on its grid, whole or a tile at a time."""

import contextlib
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil

from ..errors import FileError
from .grid import Grid
from .pictures import write_picture
from .scenes import gdal_errors

UNCHANGED, UNKNOWN, CHANGED = 0, 128, 255
MASK_SUFFIXES = (".png", ".tif", ".tiff")
SCORE_SUFFIXES = (".tif", ".tiff")
_BLOCK = 256

Write = Callable[[int, int, np.ndarray], None]


def mask_values(mask: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    values = mask.view(np.uint8) * np.uint8(CHANGED)
    if valid is not None:
        np.copyto(values, UNKNOWN, where=~valid)
    return values


def _profile(driver: str, grid: Grid, dtype: Any, nodata: float) -> dict[str, Any]:
    profile = {"driver": driver, "count": 1, "dtype": dtype, "nodata": nodata, "zlevel": 1}
    tiling = {"compress": "deflate", "tiled": True, "bigtiff": "if_safer"}
    return profile | grid.profile() | (tiling if driver == "GTiff" else {})


def write_band(path: Path, grid: Grid, values: np.ndarray, nodata: float) -> None:
    driver = "PNG" if path.suffix.lower() == ".png" else "GTiff"
    if driver == "PNG" and not grid.is_located and not grid.crs:  # in under half of GDAL's time
        options = {"compress_level": 1, "compress_type": zlib.Z_RLE}
        return write_picture(path, values, transparency=nodata, **options)
    # GDAL does not always report a full disk while it encodes, but it does while it copies.
    with gdal_errors(f"write {path.name}"), rasterio.MemoryFile(ext=path.suffix) as memory:
        with memory.open(**_profile(driver, grid, values.dtype, nodata)) as dataset:
            dataset.write(values[None])
        rasterio.shutil.copyfiles(memory.name, path.absolute())


@contextlib.contextmanager
def band_writer(path: Path, grid: Grid, dtype: type, nodata: float) -> Iterator[Write]:
    """Gives `write(top, left, values)`, for tiles in rows, from any one thread at a time."""
    is_png = path.suffix.lower() == ".png"
    tiff = path.with_name(path.name + ".tif") if is_png else path
    with gdal_errors(f"write {path.name}"):
        dataset = rasterio.open(tiff.absolute(), "w", **_profile("GTiff", grid, dtype, nodata))
    try:
        yield _Rows(dataset, path).write
    finally:
        with gdal_errors(f"write {path.name}"):
            dataset.close()
    with gdal_errors(f"write {path.name}; the disk may be full"):
        _check_whole(tiff, path)
        if is_png:
            with rasterio.MemoryFile(ext=".png") as memory:
                rasterio.shutil.copy(tiff.absolute(), memory.name, driver="PNG", zlevel=1)
                rasterio.shutil.copyfiles(memory.name, path.absolute())
            rasterio.shutil.delete(tiff.absolute(), driver="GTiff")


class _Rows:
    """Hands GDAL whole blocks only, since it would compress a part and then the whole again."""

    def __init__(self, dataset: Any, path: Path) -> None:
        self.dataset, self.path, self.first = dataset, path, 0
        self.rows = np.empty((0, dataset.width), dataset.dtypes[0])

    def write(self, top: int, left: int, values: np.ndarray) -> None:
        height, width = self.dataset.shape
        bottom, right = top + len(values), left + values.shape[1]
        if left == 0 and bottom - self.first > len(self.rows):
            kept = self.rows[: top - self.first]
            self.rows = np.empty((bottom - self.first + _BLOCK, width), self.rows.dtype)
            self.rows[: len(kept)] = kept
        self.rows[top - self.first : bottom - self.first, left:right] = values
        end = bottom if bottom == height else bottom - bottom % _BLOCK
        if right == width and end > self.first:
            with gdal_errors(f"write {self.path.name}"):
                window = (self.first, end), (0, width)
                self.dataset.write(self.rows[None, : end - self.first], window=window)
            self.rows[: bottom - end] = self.rows[end - self.first : bottom - self.first]
            self.first = end


def _check_whole(tiff: Path, path: Path) -> None:
    """GDAL only logs a write that fails while it flushes."""
    size = tiff.stat().st_size
    with rasterio.open(tiff.absolute()) as dataset:
        for (row, column), _ in dataset.block_windows(1):
            offset, length = (
                int(dataset.get_tag_item(f"BLOCK_{name}_{column}_{row}", "TIFF", 1) or 0)
                for name in ("OFFSET", "SIZE")
            )
            if not 0 < offset < offset + length <= size:
                raise FileError(f"cannot write {path.name}: it is cut short; the disk may be full")
