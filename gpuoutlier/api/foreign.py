"""Recognises Dask and xarray arrays without importing either library."""

import math
import sys
from typing import Any

import numpy as np

from ..errors import InputError


def is_lazy(*values: Any) -> bool:
    return _any_of("dask.array", "Array", values)


def is_labelled(*values: Any) -> bool:
    return _any_of("xarray", "DataArray", values)


def _any_of(module: str, name: str, values: tuple[Any, ...]) -> bool:
    kind = getattr(sys.modules.get(module), name, ())
    return any(isinstance(value, kind) for value in values)


def stand_in(array: Any) -> np.ndarray:
    """An array of the same shape and type that takes no memory, for the usual checks."""
    if any(map(math.isnan, array.shape)):
        raise InputError("a Dask array's size is unknown; call its compute_chunk_sizes() first")
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)
