"""Layouts of records: NumPy's structured dtypes, laid over arrays of plain numbers."""

from typing import Any

import numpy as np


def layout(**fields: Any) -> np.dtype:
    """Each field is a type of number, another layout, or `(type, count)` for a `Pointer`."""
    return np.dtype(list(fields.items()), align=True)


def field_of(rows: Any, layout: np.dtype, name: str) -> Any:
    """A view of one field, from rows that each hold a record. CuPy has no structured arrays."""
    kind, offset = layout[name], layout.fields[name][1]  # type: ignore[index]
    first = offset // kind.base.itemsize
    place = slice(first, first + kind.shape[0]) if kind.shape else first
    return rows.view(kind.base)[..., place]
