"""What a format supplies, and the parts that formats of fixed records share."""

import abc
import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from ..tables.numerals import not_finite
from .axes import AXES

Columns = Mapping[str, np.ndarray]
ByteOrder = Literal["<", ">"]
_FAR = 16  # extents from the origin, within which float32 keeps a millionth of the extent


class FormatError(ValueError):
    """A cause, to which the caller adds the file's name."""


class Source(abc.ABC):
    """The contents of a file, in the form that its format needs to write them again."""

    names: list[str]
    named = True  # or else the names are made up from the positions
    axes: list[int]  # the columns chosen as coordinates

    @abc.abstractmethod
    def numbers(self, indices: Sequence[int]) -> list[np.ndarray]:
        """These columns, each with a value for every record."""

    @abc.abstractmethod
    def write(self, path: Path, keep: np.ndarray, labels: Columns) -> None:
        """The kept records in their own format. The labels are those of the kept records."""

    def coordinates(self, indices: Sequence[int]) -> list[np.ndarray]:
        """`numbers`, as a fit should see them."""
        return self.numbers(indices)

    def attributes(self, as_text: bool) -> list[tuple[str, np.ndarray]]:
        """Every column, for another format; `as_text` if that is one of text."""
        return list(zip(self.names, self.numbers(range(len(self.names))), strict=True))

    def label_names(self, wanted: Iterable[str]) -> list[str]:
        return free_names(wanted, self.names)


class Records(Source):
    """A source that is one structured array."""

    def __init__(self, records: np.ndarray, lines: Sequence[str] = ()) -> None:
        """`lines` are the text that the records were read from, if any."""
        self.records = records
        self.names = list(records.dtype.names or ())
        self._columns = {name: records[name] for name in self.names}
        if lines:
            self._columns |= _unrounded(records, lines)

    def numbers(self, indices: Sequence[int]) -> list[np.ndarray]:
        return [self._columns[self.names[index]] for index in indices]

    def kept(self, keep: np.ndarray, labels: Columns) -> dict[str, np.ndarray]:
        return {**{name: self.records[name][keep] for name in self.names}, **labels}


def free_names(wanted: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Each name, numbered if it is in use. Case does not count, as many readers ignore it."""
    used, names = {name.lower() for name in taken}, []
    for name in wanted:
        options = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
        names.append(next(option for option in options if option.lower() not in used))
        used.add(names[-1].lower())
    return names


def packed(columns: Columns, order: ByteOrder = "<") -> np.ndarray:
    """Columns as one structured array with no gaps, in the given byte order."""
    fields = [(name, c.dtype.newbyteorder(order), c.shape[1:]) for name, c in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), fields)
    for name, column in columns.items():
        records[name] = column
    return records


def binary_records(data: bytes, start: int, dtype: np.dtype, count: int) -> np.ndarray:
    if (room := max(len(data) - start, 0) // dtype.itemsize) < count:
        raise miscounted(count, room)
    return np.frombuffer(data, dtype, count, start)


def text_records(lines: Sequence[str], dtype: np.dtype) -> np.ndarray:
    plain = (
        " ".join(not_finite(word) or word for word in line.split())
        if "#" in line or "(" in line or "$" in line
        else line
        for line in lines
    )
    try:
        return np.loadtxt(plain, dtype, comments=None, ndmin=1) if lines else np.empty(0, dtype)
    except ValueError as error:
        cause = str(error).partition("; use `usecols`")[0]
        raise FormatError(f"its records do not match its header: {cause}") from error


def _unrounded(records: np.ndarray, lines: Sequence[str]) -> dict[str, np.ndarray]:
    """Writers declare `float` whatever digits follow, which would round a northing to 0.5 m."""
    types = {name: records.dtype[name] for name in records.dtype.names or ()}
    axes = [name for name in types if name.lower() in AXES[3] and types[name].str[1:] == "f4"]
    finite = [kept for name in axes if len(kept := records[name][np.isfinite(records[name])])]
    extent = max((float(column.max()) - float(column.min()) for column in finite), default=0)
    if all(abs(column).max() <= _FAR * extent for column in finite):
        return {}
    wide = text_records(lines, np.dtype([(n, "f8" if n in axes else t) for n, t in types.items()]))
    return {name: wide[name] for name in axes}


def filled_lines(data: bytes) -> list[str]:
    lines = data.rstrip(b"\0").splitlines()
    return [line.decode("latin-1") for line in lines if line and not line.isspace()]


def check_nothing_follows(rest: bytes, record_size: int, count: int) -> None:
    """Writers pad with zeros or a line end, but more is records that the header leaves out."""
    if len(rest) >= record_size and rest.strip(b"\0\r\n "):
        raise miscounted(count, count + len(rest) // record_size)


def miscounted(claimed: int, found: int) -> FormatError:
    state = "cut short or damaged" if found < claimed else "damaged"
    return FormatError(f"it is {state}: it announces {claimed:,} records but holds {found:,}")


def cells_of(column: np.ndarray) -> list[str]:
    """The shortest text that reads back as the same value of the same type."""
    if column.dtype.kind == "f" and column.itemsize < 8:
        return column.astype(str).tolist()
    if column.dtype.kind == "S":
        return [cell.decode("utf-8", "surrogateescape") for cell in column.tolist()]
    return list(map(str, column.tolist()))


def with_cells(lines: Iterable[str], keep: np.ndarray, labels: Columns) -> bytes:
    """The kept lines of a PLY or PCD body, each followed by its labels."""
    kept = map(str.rstrip, itertools.compress(lines, keep.tolist()))
    rows = zip(kept, *map(cells_of, labels.values()), strict=True)
    return "".join(" ".join(row) + "\n" for row in rows).encode("latin-1")


def numeric_fields(columns: Columns, types: Iterable[str]) -> dict[str, np.ndarray]:
    """Columns under names of one word, each in one of the types and with its values intact."""
    allowed, fields = [np.dtype(code) for code in types], {}
    names = free_names(("_".join(name.split()) for name in columns), ())
    for name, column in zip(names, columns.values(), strict=True):
        if column.dtype.kind not in "iuf":
            raise FormatError(f"it cannot hold the text in column {name!r}; write .csv or .npy")
        if column.dtype.newbyteorder("=") not in allowed:
            column = _recast(name, column)
        fields[name] = column
    return fields


def _recast(name: str, column: np.ndarray) -> np.ndarray:
    if column.dtype.kind == "f" and column.itemsize < 4:
        return column.astype(np.float32)
    if column.dtype.kind != "f":
        largest = max(-int(column.min(initial=0)), int(column.max(initial=0)))
        if largest <= 2**53:
            return column.astype(np.int32 if largest < 2**31 else np.float64)
    raise FormatError(f"it has no type that holds {name!r} exactly; write .csv or .npy")
