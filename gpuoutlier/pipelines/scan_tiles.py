"""Scans that exceed the memory budget, by tiles with a halo.

The points go to scratch files in parts, and each part is sorted by the cells of a k-d tree over x
and y. A tile is some neighbouring cells. Tiles and halos are set by counts of a sample, not by
lengths, so that they fit in memory however the density varies.
"""

import bisect
import contextlib
import itertools
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from ..io.clouds.survey import Survey
from ..regression.observations import LARGEST

MARK = np.dtype([("value", np.float32), ("flag", bool), ("present", bool)])
_SAMPLE = 1 << 20  # points
_CELL_LEVELS = 4  # within a tile, so that a halo is not sifted from whole tiles
_LEAST_TILE = 10_000  # points


class Tile(NamedTuple):
    clouds: list[np.ndarray]  # of each scan, in the file's order: float64, finite, with the halo
    sample: np.ndarray  # of the whole first scan
    share: float  # of its points, that are in the sample


class Method(NamedTuple):
    """`solve` gives each cloud's flags and values."""

    solve: Callable[[Tile], Sequence[tuple[np.ndarray, np.ndarray]]]
    point_bytes: int
    reach: int  # of the halo, in point spacings


class Shown(NamedTuple):
    """Counts, and some of the points for a picture."""

    present: int
    flagged: int
    valued: int  # not NaN
    points: np.ndarray
    flags: np.ndarray


class Marked(NamedTuple):
    read: Callable[[slice], np.ndarray]  # a `MARK` for each row
    shown: Shown


def is_present(points: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        finite = abs(points) < LARGEST
    return finite[:, 0] & finite[:, 1] & finite[:, 2]


@contextlib.contextmanager
def marked(
    surveys: Sequence[Survey], method: Method, memory: int, folder: Path | None
) -> Iterator[tuple[list[Marked], int]]:
    """The marks of each scan, and the number of tiles. Scratch files in `folder` have no names."""
    total, room = sum(one.rows for one in surveys), memory // method.point_bytes
    if total <= max(room, _LEAST_TILE):
        yield _whole(surveys, method), 1
        return
    # A square of n points has a side of root n, and the halo adds to each side.
    side = math.sqrt(room / len(surveys)) - 2 * method.reach
    most = max(len(surveys) * max(side, method.reach) ** 2, _LEAST_TILE)
    levels, share = max(math.ceil(math.log2(total / most)), 1), min(_SAMPLE / total, 1)
    with contextlib.ExitStack() as stack:
        spills = [
            _Spill(one, share, lambda: stack.enter_context(tempfile.TemporaryFile(dir=folder)))
            for one in surveys
        ]
        cells = _Cells(np.concatenate([one.sample for one in spills]), levels + _CELL_LEVELS)
        for spill in spills:
            spill.sort_by(cells)
        for number in range(1 << levels):
            _solve_tile(spills, cells, levels, number, method, share)
        yield [Marked(one.marks, _together(one.shown)) for one in spills], 1 << levels


def _whole(surveys: Sequence[Survey], method: Method) -> list[Marked]:
    clouds = [np.concatenate(list(one.parts())) for one in surveys]
    masks = list(map(is_present, clouds))
    clouds = [own if mask.all() else own[mask] for own, mask in zip(clouds, masks, strict=True)]
    results = []
    for points, mask, found in zip(
        clouds, masks, method.solve(Tile(clouds, clouds[0], 1.0)), strict=True
    ):
        marks = _blank(len(mask))
        marks["flag"][mask], marks["value"][mask], marks["present"] = *found, mask
        results.append(Marked(marks.__getitem__, _shown(points, *found, 1)))
    return results


def _blank(count: int) -> np.ndarray:
    marks = np.zeros(count, MARK)
    marks["value"] = np.nan
    return marks


def _shown(points: np.ndarray, flags: np.ndarray, values: np.ndarray, tiles: int) -> Shown:
    """Flagged points are sampled apart, since they may be few."""
    rng, rows = np.random.default_rng(0), []
    for own, most in (np.flatnonzero(flags), 30_000), (np.flatnonzero(~flags), 70_000):
        rows.append(rng.choice(own, min(len(own), most // tiles + 1), replace=False))
    chosen, valued = np.concatenate(rows), np.count_nonzero(~np.isnan(values))
    return Shown(len(points), int(flags.sum()), int(valued), points[chosen], flags[chosen])


def _together(parts: list[Shown]) -> Shown:
    present, flagged, valued, points, flags = zip(*parts, strict=True)
    return Shown(
        sum(present), sum(flagged), sum(valued), np.concatenate(points), np.concatenate(flags)
    )


class _Cells:
    """Node k has the children 2k and 2k + 1. A box holds its low edges, and not its high ones."""

    def __init__(self, sample: np.ndarray, levels: int) -> None:
        self.levels, self.count = levels, 1 << levels
        self.axes, self.cuts = np.zeros(self.count, np.intp), np.zeros(self.count)
        self.boxes = np.empty((2 * self.count, 2, 2))
        self.boxes[1], held = [[-np.inf] * 2, [np.inf] * 2], {1: sample[:, :2]}
        for node in range(1, self.count):
            points, children = held.pop(node), self.boxes[2 * node : 2 * node + 2]
            axis, cut = 0, self.boxes[node, 0, 0]
            if len(points):
                some = points[:: len(points) // 256 + 1]
                axis = int(np.ptp(np.quantile(some, (0.1, 0.9), axis=0), axis=0).argmax())
                cut = np.median(points[:, axis])
            self.axes[node], self.cuts[node], children[:] = axis, cut, self.boxes[node]
            children[0, 1, axis] = children[1, 0, axis] = cut
            held[2 * node], held[2 * node + 1] = (
                points[side] for side in (points[:, axis] < cut, points[:, axis] >= cut)
            )

    def of(self, points: np.ndarray) -> np.ndarray:
        nodes, starts = np.ones(len(points), np.intp), 3 * np.arange(len(points))
        for _ in range(self.levels):
            nodes += nodes + (points.take(starts + self.axes.take(nodes)) >= self.cuts.take(nodes))
        return (nodes - self.count).astype(np.min_scalar_type(self.count))

    def meeting(self, box: np.ndarray) -> np.ndarray:
        own = self.boxes[self.count :]
        return ((own[:, 0] < box[1]) & (own[:, 1] > box[0])).all(axis=1)


def _inside(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    (west, south), (east, north), x, y = *box, points[:, 0], points[:, 1]
    return (x >= west) & (x < east) & (y >= south) & (y < north)


def _with_halo(box: np.ndarray, sample: np.ndarray, count: int) -> np.ndarray:
    """Each side moves out past `count` points of the sample."""
    box = box.copy()
    for axis in range(2):
        strip = box.copy()
        strip[:, axis] = -np.inf, np.inf
        values = sample[_inside(sample, strip), axis]
        for side, sign in enumerate((-1, 1)):
            beyond = sign * values[sign * values > sign * box[side, axis]]
            box[side, axis] = sign * (
                np.partition(beyond, count)[count] if len(beyond) > count else np.inf
            )
    return box


class _Column:
    """An array in a file. Mapping it would count every page that was read as the process's."""

    def __init__(self, file: IO[bytes], dtype: np.dtype) -> None:
        self.file, self.dtype = file, dtype

    def write(self, start: int, values: np.ndarray) -> None:
        self.file.seek(start * self.dtype.itemsize)
        self.file.write(np.ascontiguousarray(values, self.dtype.base).data)

    def read(self, start: int, stop: int) -> np.ndarray:
        self.file.seek(start * self.dtype.itemsize)
        return np.frombuffer(self.file.read((stop - start) * self.dtype.itemsize), self.dtype)


class _Spill:
    """The present points of a scan. Each has one place in all three files."""

    def __init__(self, survey: Survey, share: float, new_file: Callable[[], IO[bytes]]) -> None:
        self.points, self.rows, self._marks = (
            _Column(new_file(), np.dtype(kind)) for kind in ("3f8", np.int64, MARK)
        )
        self.first_rows, self.starts, self.shown = [0], [0], list[Shown]()
        rng, samples = np.random.default_rng(0), []
        for part in survey.parts():
            rows = np.flatnonzero(is_present(part))
            self.points.write(self.starts[-1], points := part.take(rows, axis=0))
            self.rows.write(self.starts[-1], rows + self.first_rows[-1])
            samples.append(points[rng.random(len(rows)) < share].astype(float))
            self.first_rows.append(self.first_rows[-1] + len(part))
            self.starts.append(self.starts[-1] + len(rows))
        self.sample = np.concatenate(samples)

    def sort_by(self, cells: _Cells) -> None:
        self.edges = np.empty((len(self.starts) - 1, cells.count + 1), np.int64)
        for part, (start, stop) in enumerate(itertools.pairwise(self.starts)):
            points = self.points.read(start, stop)
            order = np.argsort(own := cells.of(points), kind="stable")
            self.points.write(start, points.take(order, axis=0))
            self.rows.write(start, self.rows.read(start, stop)[order])
            self.edges[part] = start + np.searchsorted(own[order], np.arange(cells.count + 1))

    def spans(self, chosen: np.ndarray) -> list[tuple[int, int]]:
        """Where the points of the chosen cells are."""
        runs = self.edges[:, np.flatnonzero(np.diff(chosen, prepend=False, append=False))]
        return [(start, stop) for start, stop in runs.reshape(-1, 2).tolist() if stop > start]

    def gather(
        self, own: np.ndarray, near: np.ndarray, box: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The points in the file's order; and where those of the own cells are among them."""
        points, rows, count = [np.empty((0, 3))], [np.empty(0, np.int64)], 0
        for span in self.spans(own):
            points.append(self.points.read(*span))
            rows.append(self.rows.read(*span))
            count += span[1] - span[0]
        for span in self.spans(near & ~own):
            inside = _inside(some := self.points.read(*span), box)
            points.append(some.compress(inside, axis=0))
            rows.append(self.rows.read(*span)[inside])
        order = np.concatenate(rows).argsort(kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return np.concatenate(points).take(order, axis=0), places[:count]

    def keep(self, own: np.ndarray, flags: np.ndarray, values: np.ndarray) -> None:
        marks, done = np.ones(len(flags), MARK), 0
        marks["flag"], marks["value"] = flags, values
        for start, stop in self.spans(own):
            self._marks.write(start, marks[done : (done := done + stop - start)])

    def marks(self, rows: slice) -> np.ndarray:
        first = bisect.bisect_right(self.first_rows, rows.start) - 1
        last = max(bisect.bisect_left(self.first_rows, rows.stop), first)
        span, offset = (self.starts[first], self.starts[last]), self.first_rows[first]
        marks = _blank(self.first_rows[last] - offset)
        whole = np.dtype((np.void, MARK.itemsize))
        marks.view(whole)[self.rows.read(*span) - offset] = self._marks.read(*span).view(whole)
        return marks[rows.start - offset : rows.stop - offset]


def _solve_tile(
    spills: list[_Spill], cells: _Cells, levels: int, number: int, method: Method, share: float
) -> None:
    own, gathered = np.arange(cells.count) >> _CELL_LEVELS == number, []
    for spill in spills:
        count = share * method.reach * math.sqrt(spill.starts[-1] >> levels)
        box = _with_halo(cells.boxes[(1 << levels) + number], spill.sample, int(count) + 32)
        gathered.append(spill.gather(own, cells.meeting(box), box))
    found = method.solve(Tile([points for points, _ in gathered], spills[0].sample, share))
    for spill, (points, places), (flags, values) in zip(spills, gathered, found, strict=True):
        spill.keep(own, flags[places], values[places])
        spill.shown.append(_shown(points[places], flags[places], values[places], 1 << levels))
