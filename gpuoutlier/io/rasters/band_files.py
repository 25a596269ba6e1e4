"""Writes a mask or other values on its grid, whole or a tile at a time."""

import contextlib
import functools
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, product
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil

from ...windows import Window
from ..plots.pictures import write_picture
from . import gdal_cache, gdal_errors
from .grid import Grid
from .shortcuts import MOST_PIXELS
from .strangers import require_plain_name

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


def _is_plain_png(path: Path, grid: Grid) -> bool:
    return path.suffix.lower() == ".png" and not grid.is_located and not grid.crs


def write_band(
    path: Path, grid: Grid, values: np.ndarray, nodata: float, names: Sequence[str] = ()
) -> None:
    if _is_plain_png(path, grid):
        options = {"compress_level": 1, "compress_type": zlib.Z_RLE}  # far quicker than GDAL
        return write_picture(path, values, transparency=nodata, **options)
    with band_writer(path, grid, values.dtype, nodata, names) as write:
        write(0, 0, values)


@contextlib.contextmanager
def band_writer(
    path: Path, grid: Grid, dtype: Any, nodata: float, names: Sequence[str] = ()
) -> Iterator[Write]:
    """Gives `write(top, left, values)`, for tiles in rows, from any one thread at a time.

    With the `names` of several bands, those are on the last axis.

    GDAL writes the header only. It would compress every blank block anew, which takes as long as
    reading the inputs, and it only logs a write that fails while it flushes.
    """
    if _is_plain_png(path, grid) and grid.height * grid.width <= MOST_PIXELS:
        whole = np.empty((grid.height, grid.width), dtype)

        def place(top: int, left: int, values: np.ndarray) -> None:
            whole[Window.sized(top, left, *values.shape).slices] = values

        yield place
        write_band(path, grid, whole, nodata)
        return
    require_plain_name(path, "write")
    is_png, action = path.suffix.lower() == ".png", f"write {path.name}"
    tiff = (path.with_name(path.name + ".tif") if is_png else path).absolute()
    layout = {"tiled": True, "blockxsize": _BLOCK, "blockysize": _BLOCK, "bigtiff": "if_safer"}
    with gdal_errors(action), rasterio.MemoryFile(ext=".tif") as memory:
        with memory.open(
            driver="GTiff", count=len(names) or 1, dtype=dtype, nodata=nodata, compress="deflate",
            sparse_ok=True, interleave="pixel", **layout, **grid.profile(),
        ) as header:  # fmt: skip
            for number, name in enumerate(names, 1):
                header.set_band_description(number, name)
        rasterio.shutil.copyfiles(memory.name, tiff)
        blocks = _Blocks(tiff, grid, dtype, len(names) or 1, action)
    yield blocks.write
    with gdal_errors(action):
        blocks.list_in_header()
        if is_png:  # GDAL does not always report a full disk while it encodes, but does in a copy.
            rows = gdal_cache(4 * _BLOCK * (grid.width + 4096))  # It goes by lines.
            with rows, rasterio.MemoryFile(ext=".png") as memory:
                rasterio.shutil.copy(tiff, memory.name, driver="PNG", zlevel=1)
                rasterio.shutil.copyfiles(memory.name, path.absolute())
            rasterio.shutil.delete(tiff, driver="GTiff")


class _Blocks:
    """Appends each row of blocks to a TIFF, as soon as the tiles have filled it."""

    def __init__(self, path: Path, grid: Grid, dtype: Any, bands: int, action: str) -> None:
        self.path, self.height, self.width, self.action = path, grid.height, grid.width, action
        self.start, self.sizes = path.stat().st_size, list[int]()
        self.first, self.rows = 0, np.zeros((0, -(-grid.width // _BLOCK) * _BLOCK, bands), dtype)

    def write(self, top: int, left: int, values: np.ndarray) -> None:
        top -= self.first
        bottom, right = top + len(values), left + values.shape[1]
        if bottom + _BLOCK > len(self.rows):
            kept = self.rows[:top]
            self.rows = np.zeros((bottom + 2 * _BLOCK, *kept.shape[1:]), kept.dtype)
            self.rows[:top] = kept
        self.rows[top:bottom, left:right] = np.atleast_3d(values)
        if right < self.width:
            return
        if self.first + bottom == self.height:
            self.rows[bottom : bottom + _BLOCK] = 0  # so that the tiling leaves no trace
            bottom += -bottom % _BLOCK
        end = bottom - bottom % _BLOCK
        with gdal_errors(self.action), self.path.open("ab") as file:
            for row, column in product(range(0, end, _BLOCK), range(0, right, _BLOCK)):
                block = self.rows[row : row + _BLOCK, column : column + _BLOCK]
                self.sizes.append(file.write(_compressed(block)))
        self.rows[: bottom - end] = self.rows[end:bottom]
        self.first += end

    def list_in_header(self) -> None:
        import tifffile  # It is slow to import, and an ordinary PNG does without it.

        with tifffile.TiffFile(self.path, mode="r+") as file:
            tags, kind = file.pages.first.tags, "Q" if file.is_bigtiff else "I"
            offsets = list(accumulate(self.sizes[:-1], initial=self.start))
            tags["TileOffsets"].overwrite(offsets, dtype=kind)
            tags["TileByteCounts"].overwrite(self.sizes, dtype=kind)


def _compressed(block: np.ndarray) -> bytes:
    data = block.tobytes()
    value = block[0, 0].tobytes()
    return _uniform(value) if data == value * _BLOCK**2 else _deflated(data)


@functools.lru_cache(maxsize=16)
def _uniform(value: bytes) -> bytes:
    return _deflated(value * _BLOCK**2)


def _deflated(data: bytes) -> bytes:
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return compressor.compress(data) + compressor.flush()
