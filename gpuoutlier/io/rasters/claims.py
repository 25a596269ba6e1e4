"""Checks a raster's header against its files, since GDAL allocates and fills whatever it claims."""

from pathlib import Path
from typing import Any

import numpy as np

from ...errors import FileError
from ..inputs import ALWAYS_ALLOWED, check_claim

_VRT_SHRINK = 64  # A VRT may then leave gaps or enlarge to 4096 times the bytes of its sources.
_PNG_BEST_RATIO = 8 * 1032  # Deflate's, on one bit a pixel


def pixel_bytes(dataset: Any, shape: tuple[int, int]) -> int:
    sizes = (4 if name == "complex_int16" else np.dtype(name).itemsize for name in dataset.dtypes)
    return shape[0] * shape[1] * sum(sizes)


def check_size(path: Path, dataset: Any, sources: tuple[Path, ...], source_bytes: int) -> None:
    """`source_bytes` are those of the pixels in a VRT's `sources`."""
    # GDAL's quick way through a PNG would fill the missing rows with blanks.
    if dataset.driver == "PNG" and (
        pixel_bytes(dataset, dataset.shape) > _PNG_BEST_RATIO * path.stat().st_size
    ):
        raise FileError(
            f"cannot read {path}: it is damaged or cut short: it is too small for the "
            f"{dataset.width} x {dataset.height} pixels that it claims"
        )
    shapes = {"pixels": dataset.shape}
    if dataset.count:
        shapes["pixels in a block"] = max(dataset.block_shapes, key=lambda s: s[0] * s[1])
    for what, shape in shapes.items():
        if (claimed := pixel_bytes(dataset, shape)) > ALWAYS_ALLOWED:
            files = {path.absolute(), *sources, *map(Path, dataset.files)}
            stored = sum(file.stat().st_size for file in files if file.is_file())
            if dataset.driver == "VRT":
                stored = min(stored, source_bytes // _VRT_SHRINK)
            check_claim(path, f"{shape[1]} x {shape[0]} {what}", claimed, stored)
