"""A cloud's attributes as flat, named columns, written in another format."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...errors import InputError
from .axes import AXES, named_columns
from .formats import format_of
from .source import Columns, Source, free_names


def convert(source: Source, path: Path, keep: np.ndarray, labels: Columns) -> list[str]:
    """Returns the names under which the labels were written."""
    kind, indices = format_of(path), source.axes
    assert kind.export
    if len(indices) == 2 and source.named:  # A z that was not asked for is still the z.
        with contextlib.suppress(InputError):
            whole = named_columns(source.names, [3])
            indices = whole if whole[:2] == indices else indices

    # Other programs look for the coordinates first, and under their usual names.
    attributes = source.attributes(kind.is_text)
    axes = [(axis, attributes[k][1]) for axis, k in zip(AXES[len(indices)], indices, strict=True)]
    if not kind.is_text:
        axes = [(axis, c if c.dtype.kind == "f" else c.astype(np.float64)) for axis, c in axes]
    rest = [pair for index, pair in enumerate(attributes) if index not in indices]
    flat = [part for name, column in axes + rest for part in _parts(name, column[keep])]
    flat += labels.items()
    names = free_names((name for name, _ in flat), ())
    kind.export(path, {name: column for name, (_, column) in zip(names, flat, strict=True)})
    return names[len(names) - len(labels) :]


def _parts(name: str, column: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if column.dtype.kind == "b":
        column = column.astype(np.uint8)
    if name in ("rgb", "rgba") and column.ndim == 1 and column.dtype.str in ("<f4", "<u4"):
        # PCL packs a colour into four bytes, which as a float are often a NaN.
        blue, green, red, alpha = column.view(np.uint8).reshape(-1, 4).T
        yield from (("red", red), ("green", green), ("blue", blue))
        if name == "rgba" or alpha.any():
            yield "alpha", alpha
    elif column.ndim == 1:
        yield name, column
    else:
        for index in range(column.shape[1]):
            yield from _parts(f"{name}_{index}", column[:, index])
