"""Takes the caller's arrays without copying them, and hands results back in the same kind."""

import functools
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from .device import Array, to_host
from .gpu import open_gpu
from .language import Fixed, Pointer

_DLPACK_CUDA = (2, 13)  # device memory and managed memory
_LONGEST_VECTOR_STEP = 16
_READY = frozenset(map(np.dtype, "?bBhHiIqQfd"))  # the types that kernels read as they are


def adopt(value: Any, name: str) -> Array:
    """See a NumPy, CuPy or DLPack array, or nested lists, as a NumPy or CuPy array of numbers."""
    if type(value) is np.ndarray and value.dtype in _READY and value.flags.c_contiguous:
        return value
    try:
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
            array = np.asarray(value)
        else:
            value = value.detach() if hasattr(value, "detach") else value
            index = gpu_index(value)
            xp = np if index is None else open_gpu(index).xp
            array = value if isinstance(value, xp.ndarray) else xp.from_dlpack(value)
    except (ValueError, TypeError, BufferError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from error
    dtype = array.dtype
    if dtype.kind not in "biuf":
        got = f"{dtype} values" if array.ndim else type(value).__name__
        raise InputError(f"{name} must be an array of real numbers or Booleans, not {got}")
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return array.astype(np.float32 if dtype.itemsize < 4 else np.float64)
    if not dtype.isnative or any(stride % dtype.itemsize for stride in array.strides):
        return array.astype(dtype.newbyteorder("="), order="C")
    return array


def adopt_missing(value: Any, name: str) -> Array:
    """`adopt`, with NaN where a masked array is masked."""
    array = adopt(value, name)
    return np.where(value.mask, np.nan, array) if is_masked(value) else array


def is_masked(value: Any) -> bool:
    """`np.ma.is_masked`, without importing `np.ma` for a plain array, which is slow."""
    return type(value) is not np.ndarray and np.ma.is_masked(value)


def gpu_index(value: Any) -> int | None:
    """The GPU on which an array lies, if any."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return None
    place, index = value.__dlpack_device__()
    return index if place in _DLPACK_CUDA else None


@dataclass(frozen=True)
class Origin:
    """The library and the device that an input came from."""

    library: str
    gpu: int | None

    @classmethod
    def of(cls, value: Any) -> "Origin":
        if isinstance(value, np.ndarray):
            return _NUMPY
        names = [base.__module__.partition(".")[0] for base in type(value).__mro__]
        foreign = [name for name in names if hasattr(sys.modules.get(name), "from_dlpack")]
        known = foreign and hasattr(value, "__dlpack__")
        return cls(foreign[0] if known else "numpy", gpu_index(value))

    @classmethod
    def among(cls, *values: Any) -> "Origin":
        """That of the first value which is not NumPy's, if there is one."""
        for value in values:
            if (origin := cls.of(value)).library != "numpy":
                return origin
        return cls.of(values[0])

    def restore(self, array: Array) -> Any:
        if self is _NUMPY:
            return to_host(array)
        if self.gpu is None:
            return self._exported(to_host(array))
        gpu = open_gpu(self.gpu)
        with gpu.active():
            return self._exported(gpu.put(array))

    def _exported(self, array: Array) -> Any:
        if self.library in ("numpy", "cupy"):
            return array
        return sys.modules[self.library].from_dlpack(array)


_NUMPY = Origin("numpy", None)


class Strided(NamedTuple):
    """An array of shape (items, rows, columns, bands) as a kernel sees it, in any layout."""

    first: Pointer
    item_step: int
    row_step: int
    column_step: int
    band_step: int
    bands: Fixed
    missable: Fixed  # the bands that can hold NaN: all or none
    item_bytes: Fixed

    @classmethod
    def of(cls, array: Array) -> "Strided":
        """An axis of length one is broadcast."""
        return cls(array[0, 0, 0, :1], *_layout(array.shape, array.strides, array.dtype))


@functools.lru_cache(maxsize=64)
def _layout(shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype) -> tuple[Any, ...]:
    item, row, column, band = (
        stride // dtype.itemsize if length > 1 else 0
        for stride, length in zip(strides, shape, strict=True)
    )
    if 0 < column <= _LONGEST_VECTOR_STEP:
        column = Fixed(column)
    missable = Fixed(shape[3] if dtype.kind == "f" else 0)
    return item, row, column, band, Fixed(shape[3]), missable, Fixed(dtype.itemsize)
