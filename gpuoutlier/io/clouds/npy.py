"""NumPy arrays: a row a point, an image of points, or records with named fields."""

import tokenize
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from .axes import AXES
from .source import Columns, FormatError, Records, free_names, packed

_MOST_COLUMNS = 16  # More, with only a few rows, means that the array is transposed.


class NpyFile(Records):
    def __init__(self, path: Path) -> None:
        try:  # Mapping checks the shape against the file's size, and never unpickles.
            with np.errstate(over="ignore"):
                mapped = np.lib.format.open_memmap(path, mode="r")
        except (ValueError, OverflowError, SyntaxError, tokenize.TokenError) as error:
            raise FormatError(f"it is cut short, or not an array of numbers ({error})") from error
        if mapped.offset + mapped.nbytes < path.stat().st_size:
            raise FormatError(f"it is damaged: more follows its array of shape {mapped.shape}")
        if not mapped.nbytes and max(mapped.shape, default=0) > _MOST_COLUMNS:
            raise FormatError(f"it is damaged: it claims the shape {mapped.shape}, but is empty")
        self.array = array = np.array(mapped)
        self.named = array.dtype.names is not None
        self.shape = array.shape if self.named else array.shape[:-1]
        if self.named:
            super().__init__(array.reshape(-1))
            return
        if array.ndim not in (2, 3) or not array.shape[-1] or array.dtype.kind not in "iuf":
            raise FormatError(
                f"it holds {array.dtype} of shape {array.shape}, not numbers of shape "
                "(points, columns) or (height, width, columns)"
            )
        rows = array.reshape(-1, array.shape[-1])
        if 0 < len(array) <= max(AXES) and rows.shape[1] > _MOST_COLUMNS:
            raise FormatError(f"its shape is {array.shape}; put the coordinates on the last axis")
        fields = [(f"column_{k}", array.dtype) for k in range(1, rows.shape[1] + 1)]
        super().__init__(np.ascontiguousarray(rows).view(fields).reshape(-1))

    def write(self, path: Path, keep: np.ndarray, labels: Columns) -> None:
        shape = self.shape if keep.all() else (np.count_nonzero(keep),)
        if self.named:
            _save(path, packed(self.kept(keep, labels)).reshape(shape))
        elif labels:
            fields = zip(self._field_names(), self.kept(keep, {}).values(), strict=True)
            _save(path, packed({**dict(fields), **labels}).reshape(shape))
        else:
            count = len(self.names)
            _save(path, self.array.reshape(-1, count)[keep].reshape(*shape, count))

    def label_names(self, wanted: Iterable[str]) -> list[str]:
        return free_names(wanted, self.names if self.named else self._field_names())

    def _field_names(self) -> list[str]:
        axes = dict(zip(self.axes, AXES[len(self.axes)], strict=True))
        return [axes.get(index, name) for index, name in enumerate(self.names)]


def export(path: Path, columns: Columns) -> None:
    arrays = {name: c.astype(str) if c.dtype == object else c for name, c in columns.items()}
    plain = tuple(arrays) in AXES.values()
    _save(path, np.column_stack(list(arrays.values())) if plain else packed(arrays))


def _save(path: Path, array: np.ndarray) -> None:
    # Given a name, NumPy may add a suffix. Given a real file, it can overlook a full disk.
    with path.open("wb") as file:
        np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)
