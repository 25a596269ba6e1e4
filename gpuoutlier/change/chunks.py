"""A pair of Dask arrays as a scene: one task fits it, and then each chunk is scanned on its own."""

import functools
import itertools
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap

from ..backend import Array, Device, Origin, adopt, choose
from ..windows import Window
from .detection import Detector, Method, halo
from .scene import Piece, Scene

_BYTES_AT_ONCE = 128 << 20


class Chunks(Scene):
    """Arrays of shape (height, width, bands). `valid` has one band, or is None."""

    def __init__(
        self, reference: Any, image: Any, valid: Any, chunks: Any, method: Method, request: str
    ) -> None:
        self.method, self.request, (self.height, self.width) = method, request, image.shape[:2]
        self.bands = reference.shape[2] + image.shape[2]
        self.depths = [min(halo(method), size) for size in image.shape[:2]]
        self.sizes = tuple(map(ensure_minimum_chunksize, self.depths, chunks))
        given = [reference, image] if valid is None else [reference, image, valid]
        self.arrays = [array.rechunk((*self.sizes, -1)) for array in given]
        self.edges = [[0, *itertools.accumulate(sizes)] for sizes in self.sizes]

    def fit_task(self) -> Any:
        """A task that reads only what the fit needs. Dask does not look inside its argument."""
        token = dask.base.tokenize([array.name for array in self.arrays], self.method, self.request)
        return dask.delayed(self.fit, name=f"fit-{token}", traverse=False)(
            dask_key_name=f"fitted-{token}"
        )

    def fit(self) -> Detector:
        with self.device().active():
            return Detector.fit(self.device(), self, self.method)

    def device(self) -> Device:
        return choose(self.request, [array._meta for array in self.arrays]).device

    def cover(self, halo: int, windows: Sequence[Window] | None = None) -> Generator[Piece]:
        if windows is None:
            rows, columns = (list(itertools.pairwise(edges)) for edges in self.edges)
            windows = [
                Window(top, left, bottom, right) for top, bottom in rows for left, right in columns
            ]
        pixel = sum(array.itemsize * array.shape[2] for array in self.arrays)
        ends = itertools.accumulate(pixel * window.shape[0] * window.shape[1] for window in windows)
        for _, batch in itertools.groupby(
            zip(windows, ends, strict=True), lambda one: one[1] // _BYTES_AT_ONCE
        ):
            cores = [core for core, _ in batch]
            held = [core.grown(halo).clipped(self.height, self.width) for core in cores]
            parts = dask.compute(*([array[one.slices] for array in self.arrays] for one in held))
            for core, around, blocks in zip(cores, held, parts, strict=True):
                yield _piece(self.device(), blocks, core, around)


class ChunkedDetection:
    """Makes the fields of pixels as Dask arrays. Only `detector` runs the fit at once."""

    def __init__(self, chunks: Chunks) -> None:
        self.chunks, self._fit = chunks, chunks.fit_task()

    @functools.cached_property
    def detector(self) -> Detector:
        return self._fit.compute()

    def scanned(self, field: str, dtype: Any, bands: int | None = None) -> Any:
        """A field of `Scan`, with any bands last."""
        scene = self.chunks
        depths = dict(enumerate([*scene.depths, 0]))
        padded = [overlap(array, depths, "none", allow_rechunk=False) for array in scene.arrays]
        chunks = scene.sizes if bands is None else (*scene.sizes, (bands,))
        scan = _ScanTask(field, scene.edges, scene.depths)
        meta = da.utils.meta_from_array(scene.arrays[1], len(chunks), dtype)
        return da.map_blocks(
            scan, self._fit, *padded, chunks=chunks, drop_axis=[2] if bands is None else [],
            meta=np.ma.getdata(meta) if np.ma.isMaskedArray(meta) else meta,
            name=f"{field}-{dask.base.tokenize(self._fit.key, field)}",
        )  # fmt: skip


def _piece(device: Device, blocks: Sequence[Any], core: Window, held: Window) -> Piece:
    valid = blocks[2] if len(blocks) > 2 else None
    for block in filter(np.ma.is_masked, blocks[:2]):
        present = ~block.mask.any(axis=2, keepdims=True)
        valid = present if valid is None else valid & present
    references, images, valid = (
        None if block is None else device.put(adopt(block, "a chunk"))[None]
        for block in (*blocks[:2], valid)
    )
    return Piece(references, images, valid, core, held.top, held.left)


@dataclass(frozen=True)
class _ScanTask:
    field: str
    edges: list[list[int]]
    depths: list[int]

    def __call__(self, detector: Detector, *blocks: Any, block_id: Any = None) -> Array:
        device, (rows, columns) = detector.device, self.edges
        row, column = block_id[:2]
        core = Window(rows[row], columns[column], rows[row + 1], columns[column + 1])
        held = core._replace(
            top=max(core.top - self.depths[0], 0), left=max(core.left - self.depths[1], 0)
        )
        with device.active():
            values = getattr(detector.scan(_piece(device, blocks, core, held)), self.field)[0]
            values = values.transpose(1, 2, 0) if values.ndim == 3 else values
            return Origin.of(blocks[1]).restore(values.copy())
