"""Reads a raster as it is meant to be seen, and writes masks and scores on its grid."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags

from ..errors import FileError
from .grid import Grid
from .inputs import require_file
from .orientation import read_orientation, upright

UNCHANGED, UNKNOWN, CHANGED = 0, 128, 255
MASK_DRIVERS = {".png": "PNG", ".tif": "GTiff", ".tiff": "GTiff"}
SCORE_DRIVERS = {".tif": "GTiff", ".tiff": "GTiff"}
_COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


@dataclass(frozen=True)
class Raster:
    pixels: np.ndarray  # (bands, height, width), without alpha
    valid: np.ndarray | None
    grid: Grid
    shown_bands: tuple[int, ...]  # red, green and blue, or one grey
    pages: int


@contextlib.contextmanager
def _gdal(action: str) -> Iterator[None]:
    # Left alone, GDAL fills the rest of a truncated JPEG or PNG with blanks.
    strict = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_PNG_WHOLE_IMAGE_OPTIM": False}
    try:
        with rasterio.Env(**strict), warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            warnings.simplefilter("ignore", rasterio.errors.NodataShadowWarning)
            yield
    except FileError:
        raise
    except (rasterio.errors.RasterioError, CPLE_BaseError, OSError, ValueError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise FileError(f"cannot {action}: {cause}") from error


def read_raster(path: Path) -> Raster:
    require_file(path)
    with _gdal(f"read {path} as an image; it may be damaged or cut short"):
        with rasterio.open(path.absolute()) as dataset:
            _check_size(path, dataset)
            pixels, valid, shown = _read_bands(dataset)
            grid, driver, pages = Grid.of(dataset), dataset.driver, len(dataset.subdatasets)
        # Georeferencing describes the pixels as they are stored.
        if not grid.is_located and (orientation := read_orientation(path, driver)) != 1:
            pixels = upright(pixels, orientation)
            valid = None if valid is None else upright(valid, orientation)
            grid = Grid(pixels.shape[1], pixels.shape[2], grid.crs)
    return Raster(pixels, valid, grid, shown, max(pages, 1))


def _check_size(path: Path, dataset: Any) -> None:
    if dataset.count == 0:
        raise FileError(f"cannot read {path}: it has no image bands of its own")
    if any("complex" in dtype for dtype in dataset.dtypes):
        raise FileError(f"cannot read {path}: its values are complex; take their magnitude first")
    size = dataset.height * dataset.width * sum(np.dtype(d).itemsize for d in dataset.dtypes)
    if hasattr(os, "sysconf"):
        limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        if size > limit:
            raise FileError(
                f"cannot read {path}: {dataset.width} x {dataset.height} pixels need "
                f"{size / 1e9:.3g} GB, and the limit is half of the memory, {limit / 1e9:.3g} GB"
            )


def _read_bands(dataset: Any) -> tuple[np.ndarray, np.ndarray | None, tuple[int, ...]]:
    meanings = dict(zip(dataset.indexes, dataset.colorinterp, strict=True))
    bands = [index for index, meaning in meanings.items() if meaning != ColorInterp.alpha]
    bands = bands or list(meanings)
    pixels, valid = dataset.read(bands), None

    def require(present: np.ndarray) -> None:
        nonlocal valid
        valid = present if valid is None else np.logical_and(valid, present, out=valid)

    for index in meanings:
        flags = dataset.mask_flag_enums[index - 1]
        if index not in bands:
            require(dataset.read(index) != 0)
        elif MaskFlags.all_valid not in flags and MaskFlags.alpha not in flags:
            if index == bands[0] or MaskFlags.per_dataset not in flags:
                require(dataset.read_masks(index) != 0)
            nodata = dataset.nodatavals[index - 1]
            if flags == [MaskFlags.per_dataset] and nodata is not None:  # A mask band hides it.
                require(pixels[bands.index(index)] != nodata)

    kinds = [meanings[index] for index in bands]
    if kinds == [ColorInterp.palette]:
        table = np.zeros((4, np.iinfo(pixels.dtype).max + 1), np.uint8)
        for entry, colour in dataset.colormap(bands[0]).items():
            table[:, entry] = colour
        require(table[3][pixels[0]] != 0)
        is_grey = (table[:3] == table[0]).all()
        pixels, kinds = table[: 1 if is_grey else 3, pixels[0]], [] if is_grey else list(_COLOURS)
    if all(colour in kinds for colour in _COLOURS):
        return pixels, valid, tuple(map(kinds.index, _COLOURS))
    # Satellites store their bands from blue upwards.
    return pixels, valid, (2, 1, 0) if len(pixels) > 3 else (0, 1, 2) if len(pixels) == 3 else (0,)


def write_mask(path: Path, mask: np.ndarray, valid: np.ndarray, grid: Grid) -> None:
    values = mask.view(np.uint8) * np.uint8(CHANGED)
    np.copyto(values, UNKNOWN, where=~valid)
    _write_band(path, MASK_DRIVERS[path.suffix.lower()], values, UNKNOWN, grid)


def write_score(path: Path, score: np.ndarray, grid: Grid) -> None:
    _write_band(path, SCORE_DRIVERS[path.suffix.lower()], score, np.nan, grid)


def _write_band(path: Path, driver: str, values: np.ndarray, nodata: float, grid: Grid) -> None:
    profile = {"driver": driver, "count": 1, "dtype": values.dtype, "nodata": nodata}
    if driver == "GTiff":
        profile |= {"compress": "deflate", "zlevel": 1, "tiled": True, "bigtiff": "if_safer"}
    # GDAL does not always report a full disk while it encodes, but it does while it copies.
    with _gdal(f"write {path.name}"), rasterio.MemoryFile(ext=path.suffix) as memory:
        with memory.open(**profile, **grid.profile()) as dataset:
            dataset.write(values, 1)
        rasterio.shutil.copyfiles(memory.name, path.absolute())
