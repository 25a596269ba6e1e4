"""One file, read by windows as it is meant to be seen."""

import contextlib
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags

from ...errors import FileError, InputError
from ...windows import Window
from . import shortcuts
from .environment import gdal_errors
from .formats import has_raw_tiles, identify, open_dataset, open_raw_tiles, sidecar_options
from .grid import Grid
from .handles import Handles
from .jpeg_quirks import has_only_quirks
from .nodata import as_stored, both, differs
from .orientation import as_stored_view, read_orientation, stored_corner
from .parts import choose_part
from .strangers import refuse_stranger, require_plain_name

MOST_PIXELS, MOST_BANDS = 1 << 40, 512
COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_CELL, _ALPHA_PATCH = 512, 32


class Band(NamedTuple):
    number: int  # in the file, from 1; in a palette, the row of its table
    dtype: np.dtype
    meaning: ColorInterp
    description: str


class RasterFile:
    """Its bands leave out alpha, and are a palette's colours unless `indexes` are asked for."""

    def __init__(
        self, path: Path, nodata: float | None = None, *, part: str | None = None,
        indexes: bool = False,
    ) -> None:  # fmt: skip
        self.path, self.notes = path, list[str]()
        self._action = f"read {path} as an image; it may be damaged or cut short"
        require_plain_name(path, "read")
        try:
            self._options = _options_for(path)
            with gdal_errors(self._action, **self._options):
                self._open(nodata, part, indexes)
        except OSError:
            refuse_stranger(path)
            raise

    def _open(self, nodata: float | None, part: str | None, indexes: bool) -> None:
        self._format = identify(self.path)
        dataset, source = self._open_part(part), (self.path, self._format)
        self._handles = Handles(dataset, functools.partial(open_dataset, *source))
        try:
            _check_header(self.path, dataset)
            self._find_bands(dataset, indexes)
            self._find_masks(dataset, nodata)
            self._find_layout(dataset)
            if not self._is_small and has_raw_tiles(dataset):
                self._handles.close()
                reopen = functools.partial(open_raw_tiles, *source)
                self._handles = Handles(reopen(), reopen)
        except BaseException:
            self.close()
            raise

    def _open_part(self, wanted: str | None) -> Any:
        with contextlib.ExitStack() as stack:
            dataset = open_dataset(self.path, self._format)
            stack.callback(dataset.close)
            part, self.notes = choose_part(self.path, dataset, wanted)
            if part is None:
                stack.pop_all()
                return dataset
        self._format = self._format._replace(part=part)
        return open_dataset(self.path, self._format)

    def _find_bands(self, dataset: Any, indexes: bool) -> None:
        facts = zip(dataset.dtypes, dataset.colorinterp, dataset.descriptions, strict=True)
        self._stored = {
            number: Band(number, np.dtype(dtype), meaning, description or "")
            for number, (dtype, meaning, description) in enumerate(facts, 1)
        }
        for band in self._stored.values():
            if band.meaning == ColorInterp.alpha and _is_measured(dataset, band.number):
                self._stored[band.number] = band._replace(meaning=ColorInterp.undefined)
                self.notes.append(
                    f"band {band.number} of {self.path} is tagged as alpha, but varies like a "
                    "measurement, so it was taken as one"
                )
        stored = list(self._stored.values())
        self.bands = [band for band in stored if band.meaning != ColorInterp.alpha] or stored
        self._data = [band.number for band in self.bands]
        self._alphas = [number for number in self._stored if number not in self._data]
        self.palette: np.ndarray | None = None
        first = self.bands[0]
        is_palette = len(self.bands) == 1 and first.meaning == ColorInterp.palette
        if is_palette and not indexes and first.dtype.char in "BH":
            self.palette = table = np.zeros((4, np.iinfo(first.dtype).max + 1), np.uint8)
            for entry, colour in dataset.colormap(first.number).items():
                table[:, entry] = colour
            meanings = [ColorInterp.gray] if (table[:3] == table[0]).all() else COLOURS
            self.bands = [Band(k, table.dtype, kind, "") for k, kind in enumerate(meanings)]

    def _find_masks(self, dataset: Any, supplied: float | None) -> None:
        self._nodata: dict[int, Any] = {}
        self._masks: dict[int, int] = {}  # the band whose mask band hides each
        self._colour_key: dict[int, Any] = {}  # one colour that stands for no data
        self._unfit: set[int] = set()  # for the supplied value
        all_flags, tags = dataset.mask_flag_enums, dataset.nodatavals
        for number in self._data:
            flags, dtype = set(all_flags[number - 1]), self._stored[number].dtype
            value = tags[number - 1]
            if flags == {MaskFlags.per_dataset, MaskFlags.nodata}:
                key = dataset.tags()["NODATA_VALUES"].split()
                self._colour_key[number] = as_stored(float(key[number - 1]), dtype)
                continue
            if flags <= {MaskFlags.per_dataset}:
                self._masks[number] = self._data[0] if flags else number
            if value is None and supplied is not None:
                value = supplied
                if as_stored(value, dtype) is None:
                    self._unfit.add(number)
            if value is not None and (stored := as_stored(value, dtype)) is not None:
                self._nodata[number] = stored

    def _find_layout(self, dataset: Any) -> None:
        self.grid, self.driver = Grid.of(dataset), dataset.driver
        self._whole = Window(0, 0, dataset.height, dataset.width)
        listed = [Path(name) for name in dataset.files[1:]]
        self.files = [self.path, *self._format.sources, *filter(Path.is_file, listed)]
        self.block = (_CELL, _CELL) if self._format.resamples else dataset.block_shapes[0]
        self.is_sequential = self.driver in ("JPEG", "PNG")
        if self.is_sequential:
            self.block = (1, dataset.width)
        # Georeferencing describes the pixels as they are stored.
        self._orientation = 1 if self.grid.is_located else read_orientation(self.path, self.driver)
        if self._orientation > 4:
            self.grid = Grid(dataset.width, dataset.height, self.grid.crs)
            self.block = self.block[::-1]
        if self._orientation > 2 and self.is_sequential:  # These decode only downwards.
            self.block = (self.grid.height, self.grid.width)

        self._is_small = dataset.height * dataset.width <= shortcuts.MOST_PIXELS
        is_jpeg = self.driver == "JPEG" and self._is_small
        self.has_shortcut = is_jpeg and shortcuts.is_plain_jpeg(self.path)
        self._jpeg: shortcuts.QuickJpeg | None = None

    def take_shortcut(self) -> None:
        if self.has_shortcut:
            self._jpeg = shortcuts.QuickJpeg(self.path, self._verify)

    def _verify(self) -> None:
        with self._handles.borrow(self._whole) as dataset:
            dataset.read(1)

    def require_nodata(self, band: Band, nodata: float | None) -> None:
        """Only a band that is chosen must be able to hold the supplied value."""
        stored = band if self.palette is None else self._stored[self._data[0]]
        if stored.number in self._unfit:
            raise InputError(f"nodata cannot be {nodata}: {self.path} holds {stored.dtype} values")

    def read(self, numbers: Sequence[int], window: Window, out: np.ndarray) -> np.ndarray | None:
        """Fills `out` with these bands, and returns where they are valid."""
        if self._orientation == 1:
            return self._read_stored(numbers, window, out)
        stored = as_stored_view(out, self._orientation)
        corner = stored_corner(window, self.grid.height, self.grid.width, self._orientation)
        pixels = np.empty(stored.shape, out.dtype)
        found = self._read_stored(numbers, Window.sized(*corner, *stored.shape[1:]), pixels)
        stored[...] = pixels
        if found is None:
            return None
        valid = np.empty(window.shape, bool)
        as_stored_view(valid, self._orientation)[...] = found
        return valid

    def _read_stored(
        self, numbers: Sequence[int], window: Window, out: np.ndarray
    ) -> np.ndarray | None:
        shown = list(numbers) if self.palette is None else self._data
        # Asked for together, the bands of a block are decoded once.
        needed = list(dict.fromkeys([*shown, *self._colour_key, *self._alphas]))
        is_one_type = len({self._stored[number].dtype for number in needed}) == 1
        is_direct = self.palette is None and needed == shown and is_one_type
        planes: dict[int, np.ndarray] = {}
        valid = None
        is_whole = self.driver == "PNG" and self._is_small and window == self._whole
        at_once = is_whole and shortcuts.is_whole_png(self.path)
        with (
            gdal_errors(self._action, GDAL_PNG_WHOLE_IMAGE_OPTIM=at_once, **self._options),
            self._handles.borrow(window) as dataset,
        ):
            for dtype, run in itertools.groupby(needed, lambda number: self._stored[number].dtype):
                group = list(run)
                pixels = out if is_direct else np.empty((len(group), *window.shape), dtype)
                if self._jpeg:
                    self._jpeg.read(group, window, pixels)
                else:
                    self._decode(dataset.read, group, window, pixels)
                planes.update(zip(group, pixels, strict=True))
            for number in {self._masks[number] for number in shown if number in self._masks}:
                mask = np.empty((1, *window.shape), np.uint8)
                self._decode(dataset.read_masks, [number], window, mask)
                valid = both(valid, mask[0] != 0)
        for number in self._alphas:
            valid = both(valid, planes[number] != 0)
        for number in self._nodata.keys() & shown:
            valid = both(valid, differs(planes[number], self._nodata[number]))
        if self._colour_key:
            others = (planes[number] != value for number, value in self._colour_key.items())
            valid = both(valid, functools.reduce(np.logical_or, others))
        if self.palette is not None:
            entries = planes[shown[0]]
            valid = both(valid, self.palette[3][entries] != 0)
            planes = {row: self.palette[row][entries] for row in numbers}
        if not is_direct:
            for plane, number in zip(out, numbers, strict=True):
                plane[...] = planes[number]
        return valid

    def _decode(self, read: Any, numbers: list[int], window: Window, out: np.ndarray) -> None:
        if not self._format.resamples:
            read(numbers, out=out, window=window.ranges)
            return
        # GDAL's resampling depends on the request, so the requests are always the same.
        for top in range(window.top // _CELL * _CELL, window.bottom, _CELL):
            for left in range(window.left // _CELL * _CELL, window.right, _CELL):
                cell = Window.sized(top, left, _CELL, _CELL).meet(self._whole)
                if cell and (part := cell.meet(window)):
                    pixels = read(numbers, window=cell.ranges)
                    out[:, *part.within(window)] = pixels[:, *part.within(cell)]

    def close(self) -> None:
        self._handles.close()


def _options_for(path: Path) -> dict[str, object]:
    lenient = {"GDAL_ERROR_ON_LIBJPEG_WARNING": False} if has_only_quirks(path) else {}
    return {**sidecar_options(path), **lenient}


def _is_measured(dataset: Any, number: int) -> bool:
    """GDAL tags any fourth band of bytes as alpha. A true one is mostly clear or fully opaque."""
    if dataset.driver in ("PNG", "WEBP"):  # Their alpha is always meant.
        return False
    side = _ALPHA_PATCH
    tops, lefts = ({max(size - side, 0) * k // 4 for k in range(5)} for size in dataset.shape)
    patches = (Window.sized(top, left, side, side).ranges for top in sorted(tops) for left in lefts)
    values = np.concatenate([dataset.read(number, window=one).ravel() for one in patches])
    counts = np.unique(values[values != 0], return_counts=True)[1]
    return len(counts) > 2 and bool(2 * counts.max() < counts.sum())


def _check_header(path: Path, dataset: Any) -> None:
    if dataset.height * dataset.width > MOST_PIXELS or dataset.count > MOST_BANDS:
        raise FileError(
            f"cannot read {path}: it claims {dataset.width} x {dataset.height} pixels in "
            f"{dataset.count} bands, and the limit is {MOST_PIXELS:,} pixels and {MOST_BANDS} bands"
        )
    if any("complex" in dtype for dtype in dataset.dtypes):
        raise FileError(f"cannot read {path}: its values are complex; take their magnitude first")
