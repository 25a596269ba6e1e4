"""Any number of dates on the grid of the first. Only one is open at a time."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...windows import Window
from .dates import Date, finest, open_bands
from .ignore import Ignored, check_buffer
from .nodata import both
from .notes import notes_on
from .placement import Base
from .sources import Source, names_of


class DateFiles:
    """Each date is a path, a pattern or a sequence of them, and may have its own `clouds`.

    It opens them all at once, one after another, so that a bad name stops no job half way.
    """

    def __init__(
        self, dates: Sequence[Source], clouds: Sequence[Source], *,
        bands: Sequence[int | str] | None, nodata: float | None, ignore: Source, buffer: float,
    ) -> None:  # fmt: skip
        check_buffer(buffer)
        self._dates, self._bands, self._nodata, self._buffer = dates, bands, nodata, buffer
        self._hidden = [[*names_of(ignore), *names_of(own)] for own in clouds]
        with contextlib.ExitStack() as stack:
            leader = finest(open_bands(dates[0], "date 0", bands, nodata, stack)[0])
        self.grid, self._base = leader.grid, Base(leader.grid, str(leader.path))
        self.block_rows = leader.block[0]
        self.files: list[Path] = []
        self.notes: list[str] = []
        self.bands = self.pixel_bytes = 0  # the most of any date
        for number in range(len(dates)):
            with self._opened(number) as (date, ignored, read):
                self.files += read + ignored.files
                self.notes += notes_on(date.layers, self._base, None) + ignored.notes
                self.bands = max(self.bands, date.bands)
                self.pixel_bytes = max(self.pixel_bytes, date.bands * date.dtype.itemsize)
        self.notes = list(dict.fromkeys(self.notes))

    @contextlib.contextmanager
    def _opened(self, number: int) -> Iterator[tuple[Date, Ignored, list[Path]]]:
        with contextlib.ExitStack() as stack:
            source, base = self._dates[number], self._base
            chosen, files = open_bands(source, f"date {number}", self._bands, self._nodata, stack)
            ignored = Ignored(self._hidden[number], self._buffer, base, base.whole, stack)
            yield Date(chosen, base), ignored, [path for file in files for path in file.files]

    def strips(
        self, number: int, spans: Sequence[slice]
    ) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Of shape (bands, rows, columns), and where they are valid; None for everywhere."""
        with self._opened(number) as (date, ignored, _):
            for rows in spans:
                window = Window(rows.start, 0, rows.stop, self.grid.width)
                pixels, part = (
                    np.zeros((date.bands, *window.shape), date.dtype),
                    date.within(window),
                )
                valid = (
                    date.read(window, pixels) if part == window else np.zeros(window.shape, bool)
                )
                if part and part != window and valid is not None:
                    found = date.read(part, pixels[:, *part.within(window)])
                    valid[part.within(window)] = True if found is None else found
                yield pixels, both(valid, ignored.spared(window))
