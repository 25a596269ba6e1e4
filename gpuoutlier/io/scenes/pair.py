"""Two dates on one grid."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from ...errors import InputError
from .bands import choose, shown_bands
from .file import RasterFile
from .sources import Name, Source, files_of
from .windows import Window, both


class Pair:
    def __init__(self, files: list[RasterFile], bands: Sequence[int | str] | None) -> None:
        self._dates = [choose([file], bands, str(file.path)) for file in files]
        first, second = (file.grid for file in files)
        if not first.matches(second):
            raise InputError(f"the images are on different grids: {first}; {second}")
        self.grid = first if first.is_located else second
        self.notes: list[str] = []
        self.files = [path for file in files for path in file.files]
        self.bands = tuple(len(date) for date in self._dates)
        self.dtypes = tuple(date[0].band.dtype for date in self._dates)
        self.band_names = [choice.name for choice in self._dates[0]]
        self.shown_bands = shown_bands(self._dates[1])
        self.block, self.block_origin = files[0].block, (0, 0)

    def read(
        self, top: int, left: int, reference_out: np.ndarray, image_out: np.ndarray
    ) -> np.ndarray | None:
        window, valid = Window(top, left, *reference_out.shape[1:]), None
        for date, out in zip(self._dates, (reference_out, image_out), strict=True):
            valid = both(valid, date[0].file.read([c.band.number for c in date], window, out))
        return valid


@contextlib.contextmanager
def open_pair(
    reference: Source, image: Source, *, bands: Sequence[int | str] | None = None,
    nodata: float | None = None, ignore: Sequence[Name] = (), buffer: float = 0.0,
) -> Iterator[Pair]:  # fmt: skip
    with contextlib.ExitStack() as stack:
        files = [
            stack.enter_context(contextlib.closing(RasterFile(files_of(source)[0], nodata)))
            for source in (reference, image)
        ]
        yield Pair(files, bands)
