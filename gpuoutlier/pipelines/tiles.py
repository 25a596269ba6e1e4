"""A pair of files as a scene, read in tiles by other threads while this one computes.

Tiles follow the files' blocks. A halo is kept from the tiles above and to the left, not read
again, so each core lags its tile by one halo and no block is decoded twice.
"""

import collections
import contextlib
import itertools
import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend import Array, Device
from ..backend.cpu.threads import thread_count
from ..change.scene import Piece, Scene, Whole
from ..errors import InputError
from ..options import spelled
from ..windows import Window

if TYPE_CHECKING:
    from ..io.rasters import Pair

_MOST_READERS = 8
_LEAST_SHARED = 1 << 21  # pixels that are worth more than one reader
_ROWS = 1024  # of a tile, at least, if the files allow; its halo is then a small part of it

Planes = list[Array]  # the reference's bands, the image's, and one of validity or None


def camera_bytes(pair: "Pair", frames: int) -> int:
    """For each pixel: the frames twice over, the moved image, and what is learnt of the noise."""
    return 2 * (frames + 1) * (pair.bands[0] * np.dtype(pair.dtypes[0]).itemsize + 1) + 32


def read_frame(
    device: Device, pair: "Pair", reference: Any, path: Path, options: dict[str, Any]
) -> tuple[Array, Array | None]:
    """A further frame of the empty scene, on the pair's grid, and where it is valid."""
    from ..io.rasters import open_pair

    with open_pair(reference, path, **options) as other:
        if not other.grid.matches(pair.grid):
            raise InputError(f"{path} covers {other.grid}, but the pair covers {pair.grid}")
        return Tiles(device, other, 1 << 60, None, 0).whole().piece[1:3]


class Tiles(Scene):
    def __init__(
        self, device: Device, pair: "Pair", memory: int, side: int | None, output_bytes: int
    ) -> None:
        """`output_bytes`: what the caller needs for each pixel. `side` fixes the tiles' size."""
        self.device, self.pair, self.bands = device, pair, sum(pair.bands)
        self.height, self.width = pair.grid.height, pair.grid.width
        sizes = zip(pair.bands, pair.dtypes, strict=True)
        pixel = 1 + sum(bands * np.dtype(dtype).itemsize for bands, dtype in sizes)
        self.fits = not side and self.height * self.width * (pixel + output_bytes) <= memory * 0.6
        self.readers = 1 if pair.sequential else min(thread_count(), _MOST_READERS)
        rows, columns = min(pair.block[0], self.height), min(pair.block[1], self.width)
        self.memory, self.block_bytes = memory, rows * columns * pixel
        each = pixel * (self.readers + 3) + output_bytes
        self.origin, self.tile = pair.block_origin, (side, side) if side else (rows, columns)
        if self.fits or not side:
            if not self.fits and rows * columns * each > memory:
                raise InputError(
                    f"the files are stored in blocks of {columns} x {rows} pixels, which need "
                    f"{rows * columns * each / 1e6:.0f} MB; raise {spelled('memory')}, or tile "
                    "the files"
                )
            pixels = min(memory // 3 // each, device.workspace // pixel)
            across = min(max(pixels // max(rows, _ROWS) // columns, 1) * columns, self.width)
            self.tile = max(pixels // across // rows, 1) * rows, across
        # Tiles read ahead. Spare ones keep the cores busy when a stage stalls.
        self.ahead = self.readers + 3 * (2 * math.prod(self.tile) * each <= memory)

    def block_cache(self, ample: bool) -> contextlib.AbstractContextManager[Any]:
        """GDAL would fill a twentieth of the machine's memory with blocks that are read once.

        If no block is needed twice, a few are quickest, since they stay in the processor's cache.
        """
        from ..io.rasters import gdal_cache

        size = self.memory // (2 if ample else 16)
        if self.pair.in_step and not ample:
            size = min(size, self.readers * self.block_bytes)
        return gdal_cache(max(size, 1 << 20))

    def whole(self) -> Whole:
        """The scene in memory, if it `fits`."""
        everything = Window(0, 0, self.height, self.width)
        buffers = self._buffers(everything)
        if self.readers == 1 or self.height * self.width < _LEAST_SHARED:
            valid = self.pair.read(0, 0, *buffers)
        else:
            valid, windows = None, list(self._grid())
            with ThreadPoolExecutor(self.readers) as pool:
                parts = pool.map(lambda one: self._read(one, everything, buffers), windows)
                for window, part in zip(windows, parts, strict=True):
                    if part is not None:
                        valid = np.ones(everything.shape, bool) if valid is None else valid
                        valid[window.slices] = part
        return Whole(*_as_piece(self._upload(buffers, valid), everything, everything)[:3])

    def cover(self, halo: int, windows: Sequence[Window] | None = None) -> Generator[Piece]:
        if windows is None:
            yield from self._stitched(halo)
            return
        held = [window.grown(halo).clipped(self.height, self.width) for window in windows]
        with contextlib.closing(self._fetched(zip(held, held, strict=True))) as fetched:
            for core, around, planes in zip(windows, held, fetched, strict=True):
                yield _as_piece(planes, core, around)

    def _grid(self) -> Iterator[Window]:
        size_of_scene = self.height, self.width
        down, across = (
            list(itertools.pairwise([0, *range(step - origin % step, size, step), size]))
            if step < size else [(0, size)]
            for step, origin, size in zip(self.tile, self.origin, size_of_scene, strict=True)
        )  # fmt: skip
        return (Window(top, left, bottom, right) for top, bottom in down for left, right in across)

    def _stitched(self, halo: int) -> Iterator[Piece]:
        def held(tile: Window) -> Window:
            return tile._replace(top=max(tile.top - 2 * halo, 0), left=max(tile.left - 2 * halo, 0))

        def lagging(edge: int, size: int) -> int:
            return size if edge == size else max(edge - halo, 0)

        seams = _Seams(self.device, self.width, 2 * halo)
        with contextlib.closing(
            self._fetched((tile, held(tile)) for tile in self._grid())
        ) as fetched:
            for tile, planes in zip(self._grid(), fetched, strict=True):
                core = Window(*map(lagging, tile, (self.height, self.width) * 2))
                planes = seams.join(planes, tile, held(tile)) if halo else planes
                if min(core.shape) > 0:
                    yield _as_piece(planes, core, held(tile))

    def _fetched(self, wanted: Iterable[tuple[Window, Window]]) -> Generator[Planes]:
        """For each pair of windows: room for the second on the device, with the first filled in."""
        pool = ThreadPoolExecutor(self.readers, "gpuoutlier-reader")
        queue: collections.deque[Future[Planes]] = collections.deque()
        try:
            for windows in itertools.chain(wanted, [None] * (self.ahead + 1)):
                if windows is not None:
                    queue.append(pool.submit(self._fetch, *windows))
                if queue and (windows is None or len(queue) > self.ahead):
                    planes = queue.popleft().result()
                    yield planes
                    self.device.wait()
        finally:
            pool.shutdown(cancel_futures=True)

    def _fetch(self, tile: Window, held: Window) -> Planes:
        buffers = self._buffers(held)
        valid = self._read(tile, held, buffers)
        if valid is not None and tile != held:
            valid = np.pad(valid, ((tile.top - held.top, 0), (tile.left - held.left, 0)))
        return self._upload(buffers, valid)

    def _buffers(self, window: Window) -> list[np.ndarray]:
        rows, columns = window.shape
        return [
            self.device.staging(bands * rows * columns, dtype).reshape(bands, rows, columns)
            for bands, dtype in zip(self.pair.bands, self.pair.dtypes, strict=True)
        ]

    def _read(self, tile: Window, held: Window, buffers: list[np.ndarray]) -> np.ndarray | None:
        views = (buffer[:, *tile.within(held)] for buffer in buffers)
        return self.pair.read(tile.top, tile.left, *views)

    def _upload(self, buffers: list[np.ndarray], valid: np.ndarray | None) -> Planes:
        mask = None if valid is None else self.device.upload(np.ascontiguousarray(valid)[None])
        return [*map(self.device.upload, buffers), mask]


class _Seams:
    """The last rows of the tiles above, and the last columns of the tile before."""

    def __init__(self, device: Device, width: int, depth: int) -> None:
        self.xp, self.width, self.depth = device.xp, width, depth
        self.above: Planes = []
        self.below: Planes = []
        self.before: Planes = []

    def join(self, planes: Planes, tile: Window, held: Window) -> Planes:
        """Kernels skip a validity that is None, and so does a seam, until a tile has a gap."""
        xp, all_valid = self.xp, planes[2] is None
        rows, columns = tile.top - held.top, tile.left - held.left
        if tile.left == 0:
            depth, self.above = min(self.depth, held.shape[0]), self.below
            self.below = [xp.empty((len(one), depth, self.width), one.dtype) for one in planes[:2]]
        if all_valid and len(self.above) < 3 and len(self.below) < 3:
            planes = planes[:2]
        else:
            planes = [*planes[:2], xp.ones((1, *held.shape), bool) if all_valid else planes[2]]
            for seam in (self.above, self.below, self.before):
                seam += [xp.ones((1, *seam[0].shape[1:]), bool)] if len(seam) == 2 else []
        for k, plane in enumerate(planes):
            if rows:
                plane[:, :rows] = self.above[k][:, :, held.left : held.right]
            if columns:
                plane[:, :, :columns] = self.before[k]
            self.below[k][:, :, held.left : held.right] = plane[:, -self.depth :]
        self.before = [plane[:, :, -self.depth :].copy() for plane in planes]
        if len(planes) == 2 or (
            all_valid and bool(planes[2][:, :rows].all() & planes[2][:, :, :columns].all())
        ):
            return [*planes[:2], None]
        return planes


def _as_piece(planes: Planes, core: Window, held: Window) -> Piece:
    references, images, valid = (
        None if plane is None else plane.transpose(1, 2, 0)[None] for plane in planes
    )
    return Piece(references, images, valid, core, held.top, held.left)
