"""Layouts of records: NumPy's structured dtypes, laid over arrays of plain numbers.

CuPy has no structured arrays, so on a device each record is a row of such an array.
"""

from typing import Any

import numpy as np


def layout(**fields: Any) -> np.dtype:
    """Each field is a type of number, another layout, or `(type, count)` for a `Pointer`."""
    return np.dtype(list(fields.items()), align=True)


def field_of(rows: Any, layout: Any, *path: str) -> Any:
    """A view of one field, perhaps within others, of every row."""
    offset = 0
    for name in path:
        layout, offset = layout[name], offset + layout.fields[name][1]
    first = offset // layout.base.itemsize
    place = slice(first, first + layout.shape[0]) if layout.shape else first
    return rows.view(layout.base)[..., place]
