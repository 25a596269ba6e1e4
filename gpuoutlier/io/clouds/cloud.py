"""A cloud from a file of any format."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...errors import FileError, GpuOutlierError, InputError
from ...options import spelled
from ..inputs import require_file
from ..outputs import staged
from ..tables.column_roles import is_distinct, is_whole, numbers_rows
from .axes import AXES, given_column, given_columns, leading_columns, named_columns, normal_columns
from .conversion import convert
from .formats import check_cloud_output, format_of, is_own_format
from .las import LasFile
from .source import Columns, FormatError, Source

_LABEL_TYPES = (np.uint8, np.int32, np.float32)
_LABEL_NAME = re.compile(r"[A-Za-z]\w{0,27}", re.ASCII)  # LAS allows 32 bytes, with any number


@dataclass(frozen=True, eq=False)
class Cloud:
    """`points`, `normals` and `scores` have a row for each record of the file, in its order."""

    path: Path
    points: np.ndarray
    normals: np.ndarray | None
    scores: np.ndarray | None
    columns: tuple[str, ...]  # the file's names for the coordinates
    _source: Source = field(repr=False)

    @property
    def unit(self) -> str | None:
        """Of lengths, if the file says."""
        length = self._source.units.length if isinstance(self._source, LasFile) else None
        return length.name if length else None

    @property
    def notes(self) -> list[str]:
        return self._source.units.notes() if isinstance(self._source, LasFile) else []

    def write(
        self,
        path: str | Path,
        *,
        keep: np.ndarray | None = None,
        labels: Mapping[str, np.ndarray] | None = None,
        overwrite: bool = False,
    ) -> dict[str, str]:
        """Write the kept records with each label as an attribute; returns the name each got."""
        path, rows = Path(path), len(self.points)
        check_cloud_output(self.path, path, labelled=bool(labels), matches=self.points.shape[1] > 3)
        keep = np.ones(rows, bool) if keep is None else _per_row("keep", keep, rows, [np.bool_])
        added = {name: _label(name, values, rows)[keep] for name, values in (labels or {}).items()}
        with staged([path], inputs=[self.path], overwrite=overwrite) as drafts:
            return self.write_kept(drafts[path], keep, added)

    def write_kept(self, path: Path, keep: np.ndarray, labels: Columns) -> dict[str, str]:
        """To a draft, with the labels of the kept records."""
        with explained_writing(path):
            if is_own_format(self.path, path):
                names = self._source.label_names(labels)
                self._source.write(path, keep, dict(zip(names, labels.values(), strict=True)))
            else:
                names = convert(self._source, path, keep, labels)
        return dict(zip(labels, names, strict=True))


def read_cloud(
    path: str | Path,
    *,
    width: int | Sequence[int] = (2, 3),
    columns: Sequence[str] | None = None,
    decimal: str | None = None,
    scores: str | None = None,
) -> Cloud:
    """Read points of `width` 2 or 3, or matches of `width` 4 or 6; of two, the wider if it can.

    A `width` of 5 is a point in space and its pixel.
    `columns` are the coordinates' names, or positions from 1. `decimal` is the decimal mark of
    text that could be read with either. `scores` names one more column to read.
    """
    path = Path(path)
    widths = list(width) if isinstance(width, Sequence) else [width]
    if not widths or any(each not in AXES for each in widths):
        raise InputError(f"width must be from 2 to 6, not {width!r}")
    return cloud_of(path, open_source(path, widths, decimal), widths, columns, scores)


def open_source(path: Path, widths: list[int], decimal: str | None) -> Source:
    require_file(path)
    kind = format_of(path)
    with explained_reading(path):
        if min(widths) > 3 and not kind.holds_matches:
            raise InputError("it holds points; matches come from text or .npy files")
        return kind.read(path, decimal) if kind.is_text else kind.read(path)


def cloud_of(
    path: Path, source: Source, widths: list[int], columns: Sequence[str] | None, scores: str | None
) -> Cloud:
    with explained_reading(path):
        return _cloud(path, source, widths, columns, scores)


@contextlib.contextmanager
def explained_writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (FormatError, OSError) as error:
        raise FileError(f"cannot write {path.name}: {_cause(error)}") from error


@contextlib.contextmanager
def explained_reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot use {path}: {error}") from error
    except GpuOutlierError:
        raise
    except (FormatError, OSError) as error:
        raise FileError(f"cannot read {path}: {_cause(error)}") from error


def _cloud(
    path: Path, source: Source, widths: list[int], columns: Sequence[str] | None, scores: str | None
) -> Cloud:
    names = source.names
    ranked = [] if scores is None else [given_column(names, scores)]
    others = [index for index in range(len(names)) if index not in ranked]
    if columns:
        indices = given_columns(names, columns, widths)
    elif source.named:
        indices = named_columns(names, widths)
    else:
        indices = [others[k] for k in leading_columns(len(others), widths)]
    if set(ranked) & set(indices):
        raise InputError(f"{spelled('scores')} gives {scores!r}, which is a coordinate")
    source.axes, count = indices, len(indices)
    values = source.coordinates(indices + (normal_columns(names) if count <= 3 else []) + ranked)
    row_scores = values.pop() if ranked else None
    if not columns and not source.named and len(others) > count and _names_rows(values[:count]):
        raise InputError(
            "its first column has no name, and seems to number the rows; choose "
            f"{' '.join(AXES[count])} with {spelled('columns', ...)}"
        )
    points, chosen = _stacked(values[:count]), tuple(names[index] for index in indices)
    if not columns and len(points) > 1 and np.isnan(points[0]).any():
        empty = np.isnan(points).all(axis=0)
        if empty.any() and not empty.all():
            raise InputError(f"its column {chosen[empty.argmax()]!r} is empty")
    normals = _stacked(values[count:]) if values[count:] else None
    return Cloud(path, points, normals, row_scores, chosen, source)


def _names_rows(columns: list[np.ndarray]) -> bool:
    """Whether the first counts the rows, or is alone in holding whole numbers that never repeat."""
    first, *rest = (column[np.isfinite(column)] for column in columns)
    return numbers_rows(first) or (
        len(first) > 2 and is_whole(first) and is_distinct(first) and not any(map(is_whole, rest))
    )


def _stacked(columns: list[np.ndarray]) -> np.ndarray:
    if any(column.ndim != 1 or column.dtype.kind not in "iuf" for column in columns):
        raise InputError("a coordinate must be one real number in each record")
    single = all(column.dtype.kind == "f" and column.itemsize == 4 for column in columns)
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN would warn.
        return np.stack(columns, axis=1, dtype=np.float32 if single else np.float64)


def _label(name: str, values: np.ndarray, rows: int) -> np.ndarray:
    if not _LABEL_NAME.fullmatch(name):
        raise InputError(f"a label's name must be up to 28 letters, digits and _, not {name!r}")
    values = np.asarray(values)
    values = values.astype(np.uint8) if values.dtype == bool else values
    return _per_row(f"label {name!r}", values, rows, _LABEL_TYPES)


def _per_row(what: str, values: np.ndarray, rows: int, types: Sequence[type]) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != (rows,) or values.dtype not in types:
        allowed = " or ".join(np.dtype(each).name for each in types)
        raise InputError(
            f"{what} must be {allowed} of shape ({rows},), not {values.dtype} of {values.shape}"
        )
    return values


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
