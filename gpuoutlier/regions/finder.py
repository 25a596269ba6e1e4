"""Joins the runs of a scene's tiles into regions, and lets go of each when it is complete."""

from typing import Any

import numpy as np

from ..backend import Array, Device, to_host
from ..errors import InputError
from ..options import non_negative_number
from .backlog import Backlog, Labelled, gathered
from .ground import Georeference
from .joining import group_sums, groups, reading_order, renumbered, touching
from .measuring import measure
from .region import Region
from .runs import find_runs, run_sums


class RegionFinder:
    """Finds the 8-connected regions of a mask that arrives in tiles.

    Args:
        transform: From (column, row) to the map: an `Affine`, or (a, b, c, d, e, f). With None,
            everything is in pixels.
        crs: Of the map. If it is geographic, areas and `min_area` are in square metres.
        min_area: Smaller regions are dropped.
    """

    def __init__(
        self,
        height: int,
        width: int,
        *,
        transform: Any = None,
        crs: Any = None,
        min_area: float = 0.0,
    ) -> None:
        self._height, self._width = height, width
        self._ground = Georeference.of(transform, crs)
        self._min_area = non_negative_number(min_area, "min_area")
        self._top = 0  # of this row of tiles
        self._bottom = 0
        self._left = 0  # of the next tile
        # A piece is an open region from the rows above, or a part of a tile that meets a seam.
        self._count = 0
        self._sums: list[np.ndarray] = []
        self._pieces: list[Labelled] = []  # their runs in this row of tiles
        self._front: Labelled = np.empty((0, 3), np.int32), np.empty(0, np.int32)  # just above it
        self._backlog = Backlog()  # all that they have above it

    def add(
        self,
        device: Device,
        top: int,
        left: int,
        mask: Array,
        score: Array | None,
        reference: Array | None,
        compensated: Array | None,
    ) -> list[Region]:
        """Take the next tile in reading order, and return regions that are now complete.

        `mask` and `score` are (height, width), and the others (bands, height, width); only the
        mask is needed if it is all false. A region that meets a seam comes with the last tile
        of a row.
        """
        self._check_place(top, left, mask.shape)
        self._bottom, right = top + mask.shape[0], left + mask.shape[1]
        done: list[Region] = []
        with device.active():
            runs = find_runs(device, mask)
            if len(runs):
                _check_values(mask, score, reference, compensated)
                sums = run_sums(device, runs, score, reference, compensated)
                runs = to_host(runs) + np.array([top, left, left], np.int32)
                done = self._add_runs(runs, sums, right)
        self._left = right
        if right == self._width:
            done += self._end_row()
            self._top, self._left = self._bottom, 0
        return done

    def _check_place(self, top: int, left: int, shape: tuple[int, ...]) -> None:
        height, width = shape
        fits = 0 < height <= self._height - top and 0 < width <= self._width - left
        level = left == 0 or top + height == self._bottom
        if not (fits and level and (top, left) == (self._top, self._left)):
            raise InputError(
                f"a tile of {height} x {width} cannot come at ({top}, {left}): the next is due at "
                f"({self._top}, {self._left}), as high as the rest of its row and within "
                f"{self._height} x {self._width}"
            )

    def _add_runs(self, runs: np.ndarray, sums: np.ndarray, right: int) -> list[Region]:
        count, labels = groups(len(runs), *touching(runs, corners=True))
        sums = group_sums(sums, labels, count)
        rows, starts, stops = runs.T
        is_open = np.zeros(count, bool)
        for is_seam, meets in (
            (self._top > 0, rows == self._top),
            (self._left > 0, starts == self._left),
            (self._bottom < self._height, rows == self._bottom - 1),
            (right < self._width, stops == right),
        ):
            is_open[labels[meets]] |= is_seam
        held = is_open[labels]
        if held.any():
            self._pieces.append((runs[held], self._count + renumbered(is_open)[labels[held]]))
            self._sums.append(sums[is_open])
            self._count += len(self._sums[-1])
        return measure(self._ground, self._min_area, runs[~held], labels[~held], sums)

    def _end_row(self) -> list[Region]:
        if not self._count:
            return []
        runs, pieces = gathered([self._front, *self._pieces])
        self._pieces, order = [], reading_order(runs)
        runs, pieces = runs[order], pieces[order]
        count, joined = groups(self._count, *(pieces[k] for k in touching(runs, corners=True)))
        sums = group_sums(np.concatenate(self._sums), joined, count)

        above = len(self._front[0])  # These are in the backlog already.
        runs, labels = runs[above:], joined[pieces[above:]]
        in_front = (runs[:, 0] == self._bottom - 1) & (self._bottom < self._height)
        is_open = np.zeros(count, bool)
        is_open[labels[in_front]] = True
        held, new_labels = is_open[labels], renumbered(is_open)[labels]
        closed = gathered([*self._backlog.take(joined, is_open), (runs[~held], labels[~held])])
        self._backlog.put(runs[held], new_labels[held])
        self._front = runs[in_front], new_labels[in_front]
        self._sums, self._count = [sums[is_open]], int(is_open.sum())
        return measure(self._ground, self._min_area, *closed, sums)


def _check_values(mask: Array, *values: Array | None) -> None:
    """The kernel checks no bounds."""
    shapes: list[tuple[int, ...]] = [getattr(array, "shape", ()) for array in values]
    score, reference, compensated = shapes
    if not (score == reference[1:] == mask.shape and reference == compensated and reference[0]):
        raise InputError(
            f"a mask of shape {mask.shape} needs a score of that shape, and a reference and a "
            f"compensated image with bands before it, not {', '.join(map(str, shapes))}"
        )
