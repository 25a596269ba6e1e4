"""Takes the caller's tables."""

from typing import Any

import numpy as np

from ..backend import Array, choose
from ..errors import InputError
from .foreign import numbers_of
from .masks import row_mask

MOST_COLUMNS = 512


def as_table(value: Any, name: str, valid: Any = None, *, batch: bool = False) -> Array:
    """Of shape (rows, columns), after a first axis for a batch, with NaN where left out."""
    array = numbers_of(value, name)
    table = array[..., None] if array.ndim == 1 + batch else array
    if table.ndim != 2 + batch or 0 in table.shape[batch:]:
        wanted = "(tables, rows, columns), or a list" if batch else "(rows, columns)"
        raise InputError(f"{name} must be {wanted}, but its shape is {array.shape}")
    if table.shape[-1] > MOST_COLUMNS:
        raise InputError(f"{name} has {table.shape[-1]} columns, and the limit is {MOST_COLUMNS}")
    if valid is None:
        return table
    mask, home = row_mask(valid, table.shape[:-1]), choose("auto", [table]).device
    with home.active():
        return home.xp.where(home.put(mask)[..., None], home.put(table), np.nan)
