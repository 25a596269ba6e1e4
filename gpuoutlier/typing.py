"""The types that the signatures use, for annotating your own code.

Results are annotated as NumPy arrays. For other input they are arrays of that library on the same
device, so give a type checker a `typing.cast` there.
"""

import os
from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np


class _HasArray(Protocol):
    def __array__(self) -> object: ...


class _HasArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> object: ...


class _HasDLPack(Protocol):
    def __dlpack_device__(self) -> object: ...


class _Distribution(Protocol):
    @property
    def pdf(self) -> object: ...
    def __hash__(self) -> int: ...


class _HasWkt(Protocol):
    def to_wkt(self) -> str: ...


type ArrayLike = _HasArray | _HasArrayInterface | _HasDLPack | Sequence[ArrayLike | float]
"""An array of NumPy, CuPy, PyTorch, xarray or Dask, a DataFrame, a Pillow image or nested lists."""

type ArrayPerItem = ArrayLike | Sequence[ArrayLike | None]
"""A stack of arrays, or a list with an array or None for each item."""

type FootprintLike = int | tuple[int, int] | ArrayLike
"""A size, a (rows, columns) shape or a 2-D array, of up to 16,384 a side."""

type Seed = (
    int | np.integer | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator
    | np.random.Generator | np.random.RandomState | None
)  # fmt: skip
"""What `numpy.random.default_rng` takes. With None, each call draws differently."""

type DeviceName = Literal["auto", "cpu", "gpu"] | str
"""Also `"gpu:N"`, so the text is checked only at run time. `"auto"` takes the quicker device."""

type FilePath = str | os.PathLike[str]
"""A local file."""

type FilePaths = FilePath | Sequence[FilePath]
"""A file, a pattern such as `"may/B0*.jp2"`, or a list of those."""

type CrsLike = str | int | dict[str, object] | _HasWkt
"""A coordinate reference system as rasterio takes it, such as `"EPSG:4326"`."""

type ModelName = Literal[
    "line", "circle", "plane", "sphere", "cylinder",
    "rigid", "similarity", "affine", "homography", "fundamental",
]  # fmt: skip
"""A built-in `model` of [`ransac`][gpuoutlier.ransac]."""

type Sampler = Literal["auto", "uniform", "napsac", "inapsac"]
"""The `sampler` of [`ransac`][gpuoutlier.ransac]."""

type RansacCutoff = Literal["mixture", "hardin-rocke"]
"""The `cutoff` of [`ransac`][gpuoutlier.ransac]."""

type McdCutoff = Literal["fsrmcd", "irmcd", "hardin-rocke", "chi2"]
"""The `cutoff` of [`mcd`][gpuoutlier.mcd]."""

type Cleanup = Literal["majority", "open-close", "none"]
"""The `cleanup` of [`Adaptive`][gpuoutlier.Adaptive]."""

type Compensation = Literal["normal", "empirical", "none"] | _Distribution
"""The `compensation` of [`Rerun`][gpuoutlier.Rerun]."""
