"""Two dates on one grid."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...errors import InputError
from ...windows import Window
from .bands import ChosenBand, shown_bands
from .dates import Date, Layer, finest, open_bands
from .file import RasterFile
from .ignore import Ignored, check_buffer
from .nodata import both
from .notes import notes_on
from .placement import Base, both_grids
from .sources import Source

_WIDEST_BLOCK = 4096  # Sizes with no common multiple below it are not worth aligning.


class Pair:
    """What `open_pair` gives.

    Attributes:
        grid: The reference's, cropped to the overlap.
        notes: For the summary.
        files: All that are read, sidecars included.
        bands, dtypes: Of the reference and of the image.
        band_names: Of the reference.
        shown_bands: The red, green and blue, or the one grey, of the reference and of the image.
        sequential: Whether a file decodes only from its top, so that a second reader is no help.
        block, block_origin: Windows are cheapest if their corners, plus the origin, are
            multiples of the block. Both are (rows, columns).
        in_step: Whether such windows cut no block of any file.
    """

    def __init__(
        self, reference: list[ChosenBand], image: list[ChosenBand], opened: list[RasterFile],
        ignore: Source, buffer: float, stack: contextlib.ExitStack,
    ) -> None:  # fmt: skip
        first, second = finest(reference), finest(image)
        leader = second if second.grid.is_located and not first.grid.is_located else first
        crs = leader.grid.crs or second.grid.crs or first.grid.crs
        base = Base(dataclasses.replace(leader.grid, crs=crs), str(leader.path))
        self._dates = Date(reference, base), Date(image, base)
        layers = self._dates[0].layers + self._dates[1].layers
        self._crop = _common_window(layers, base)
        self._ignored = Ignored(ignore, buffer, base, self._crop, stack)

        self.grid = leader.grid.cropped(self._crop)
        self.notes = notes_on(layers, base, self._crop) + self._ignored.notes
        read = [path for file in opened for path in file.files]
        self.files = list(dict.fromkeys(read + self._ignored.files))
        self.bands = len(reference), len(image)
        self.dtypes = self._dates[0].dtype, self._dates[1].dtype
        self.band_names = [choice.name for choice in reference]
        self.shown_bands = shown_bands(reference), shown_bands(image)
        self.sequential = any(file.is_sequential for file in opened)
        self.block, self.block_origin = _blocks(layers, self._crop)
        self.in_step = not self._ignored.files and all(
            layer.offset == (0, 0) and layer.file.block == self.block and layer.file.driver != "VRT"
            for layer in layers
        )

    def read(
        self, top: int, left: int, reference_out: np.ndarray, image_out: np.ndarray
    ) -> np.ndarray | None:
        """Fills two arrays of (bands, rows, columns) with the window of `grid` at this corner.

        Returns where both dates are valid and not ignored, or None for everywhere. Several
        threads may call it at once.
        """
        outs, size = (reference_out, image_out), reference_out.shape[-2:]
        for out, bands, dtype in zip(outs, self.bands, self.dtypes, strict=True):
            if (out.shape, out.dtype) != ((bands, *size), dtype):
                raise InputError(
                    f"the array to fill must be {dtype} of shape {(bands, *size)}, "
                    f"not {out.dtype} of shape {out.shape}"
                )
        window = Window.sized(int(top) + self._crop.top, int(left) + self._crop.left, *size)
        if window.meet(self._crop) != window:
            raise InputError(
                f"{size[1]} x {size[0]} pixels at column {left}, row {top} are not within "
                f"{self.grid.width} x {self.grid.height}"
            )
        valid = self._ignored.spared(window)
        for date, out in zip(self._dates, outs, strict=True):
            valid = both(valid, date.read(window, out))
        return None if valid is None or valid.all() else valid


@contextlib.contextmanager
def open_pair(
    reference: Source, image: Source, *, bands: Sequence[int | str] | None = None,
    nodata: float | None = None, ignore: Source = (), buffer: float = 0.0,
) -> Iterator[Pair]:  # fmt: skip
    """Each date is a path, a pattern or a sequence of them; see docs/reference/rasters.md."""
    check_buffer(buffer)
    with contextlib.ExitStack() as stack:
        before, opened = open_bands(reference, "the reference", bands, nodata, stack)
        after, more = open_bands(image, "the image", bands, nodata, stack)
        opened += more
        # Two JPEG decoders differ by a few levels, which would pass for change.
        if all(file.has_shortcut for file in opened if file.driver == "JPEG"):
            for file in opened:
                file.take_shortcut()
        yield Pair(before, after, opened, ignore, buffer, stack)


def _common_window(layers: list[Layer], base: Base) -> Window:
    crop = base.whole
    for layer in layers:
        if not (narrower := crop.meet(layer.covered)):
            raise InputError(
                f"no pixel lies in all the files, which overlap only in part. "
                f"{both_grids(layer.file, base)}"
            )
        crop = narrower
    return crop


def _blocks(layers: list[Layer], crop: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    """Where the files' blocks do not line up, the reference's count."""
    shifted = [(layer.file.block, layer.offset) for layer in layers if layer.offset]
    block, origin = [], []
    for axis, corner in enumerate((crop.top, crop.left)):
        size, start = shifted[0][0][axis], shifted[0][1][axis]
        for sizes, offset in shifted[1:]:
            other = sizes[axis]
            if (offset[axis] - start) % other == 0:
                common = math.lcm(size, other)
                size = common if common <= _WIDEST_BLOCK else max(size, other)
        block.append(size)
        origin.append((corner - start) % size)
    if any(layer.file.block[1] == layer.file.grid.width for layer in layers):
        block[1], origin[1] = crop.width, 0
    return (block[0], block[1]), (origin[0], origin[1])
