"""Recognises the objects of Dask, xarray, pandas and Pillow without importing those libraries."""

import math
import sys
from typing import Any, TypeGuard

import numpy as np

from ..backend import Array, adopt_missing
from ..errors import InputError


def is_lazy(*values: Any) -> bool:
    return _any_of("dask.array", "Array", values)


def is_labelled(*values: Any) -> bool:
    return _any_of("xarray", "DataArray", values)


def is_data_frame(value: Any) -> TypeGuard[Any]:
    return _any_of("pandas", "DataFrame", (value,))


def _any_of(module: str, name: str, values: tuple[Any, ...]) -> bool:
    kind = getattr(sys.modules.get(module), name, ())
    return any(isinstance(value, kind) for value in values)


def numbers_of(value: Any, name: str) -> Array:
    """With NaN for a missing value. NumPy alone sees mixed or nullable columns as objects."""
    if not isinstance(value, np.ndarray) and is_data_frame(value):
        if other := [label for label, dtype in value.dtypes.items() if dtype.kind not in "biuf"]:
            raise InputError(f"the columns {other} of {name} do not hold real numbers; drop them")
        single = all(dtype == np.float32 for dtype in value.dtypes)
        value = value.to_numpy(np.float32 if single else np.float64, na_value=np.nan)
    return adopt_missing(value, name)


def pixels_of(value: Any) -> Any:
    """A Pillow image's colours, not its palette's indices, masked where it is transparent."""
    if isinstance(value, np.ndarray) or not _any_of("PIL.Image", "Image", (value,)):
        return value
    if value.mode in ("P", "PA"):
        clear = value.mode == "PA" or "transparency" in value.info or value.palette.mode == "RGBA"
        value = value.convert("RGBA" if clear else "RGB")
    pixels = np.asarray(value)
    if value.mode not in ("LA", "RGBA"):
        return pixels
    return np.ma.MaskedArray(pixels, np.broadcast_to(pixels[..., -1:] == 0, pixels.shape))


def stand_in(array: Any) -> np.ndarray:
    """An array of the same shape and type that takes no memory, for the usual checks."""
    if any(map(math.isnan, array.shape)):
        raise InputError("a Dask array's size is unknown; call its compute_chunk_sizes() first")
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)
