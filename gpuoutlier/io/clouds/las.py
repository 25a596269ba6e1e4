"""LAS and LAZ files, through laspy. A large one is read anew, in parts, each time it is needed."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import FileError
from .las_checks import MINOR_VERSION_AT, check_layout, check_point_count
from .las_units import Units, units_of
from .source import Columns, FormatError, Source, free_names

CLASS = "classification"
UNCLASSIFIED, GROUND, NOISE = 1, 2, 7
_HIGH_NOISE = 18
_STEP = 1 << 20  # points read at once, so that memory follows the data and not the header
_MOST_KEPT = 1 << 27  # bytes of records
_EXTRA_BYTES = "ExtraBytesVlr"

# From some rows and their classes, to which of them to keep and the labels of those.
type Marking = Callable[[slice, np.ndarray | None], tuple[np.ndarray, Columns]]


class LasFile(Source):
    def __init__(self, path: Path) -> None:
        self.path, self._kept = path, list[Any]()
        with self._reader() as reader:
            self.header = reader.header
            self.layout = _described_layout(self.header)
        # In lower case, laspy gives the coordinates scaled and offset.
        self.names = ["x", "y", "z", *list(self.layout.dimension_names)[3:]]

    @contextlib.contextmanager
    def _reader(self) -> Iterator[Any]:
        import laspy

        with self.path.open("rb") as file, _explained("it is cut short or damaged"):
            check_layout(file)
            with laspy.open(file, closefd=False) as reader:
                check_point_count(self.path, file, reader.header)
                yield reader

    @functools.cached_property
    def units(self) -> Units:
        return units_of(self.header)

    def parts(self) -> Iterator[Any]:
        """At least one."""
        header = self.header
        if not self._kept and header.point_count * self.layout.size <= _MOST_KEPT:
            self._kept = list(self._read()) or [self._records(np.empty(0, self.layout.dtype()))]
        return iter(self._kept) if self._kept else self._read()

    def _read(self) -> Iterator[Any]:
        with self._reader() as reader:
            for part in reader.chunk_iterator(_STEP):
                yield self._records(part.array.view(self.layout.dtype()))

    def _records(self, array: np.ndarray) -> Any:
        import laspy

        return laspy.ScaleAwarePointRecord(
            array, self.layout, self.header.scales, self.header.offsets
        )

    def numbers(self, indices: Sequence[int]) -> list[np.ndarray]:
        return _joined([np.array(part[self.names[k]]) for k in indices] for part in self.parts())

    def coordinates(self, indices: Sequence[int]) -> list[np.ndarray]:
        return _joined(self.lengths(part, indices, self.units) for part in self.parts())

    def lengths(self, part: Any, indices: Sequence[int], units: Units) -> list[np.ndarray]:
        """x, y and z in one unit, and NaN for points that are withheld or classed as noise."""
        axes, classes = (
            units.lengths(*(np.asarray(part[axis]) for axis in "xyz")),
            np.asarray(part[CLASS]),
        )
        is_out = np.asarray(part["withheld"], bool) | (classes == NOISE) | (classes == _HIGH_NOISE)
        for axis in axes:
            axis[is_out] = np.nan
        return [axes[k] if k < len(axes) else np.array(part[self.names[k]]) for k in indices]

    def label_names(self, wanted: Iterable[str]) -> list[str]:
        import laspy

        aliases = laspy.point.dims.OLD_LASPY_NAMES
        taken = {*self.names, *self.layout.dtype().names, *aliases}
        return free_names(wanted, taken - {CLASS})

    def write(self, path: Path, keep: np.ndarray, labels: Columns) -> None:
        starts = np.append(0, keep.cumsum())

        def marking(rows: slice, _: np.ndarray | None) -> tuple[np.ndarray, Columns]:
            own = slice(starts[rows.start], starts[rows.stop])
            return keep[rows], {name: values[own] for name, values in labels.items()}

        self.write_parts(path, marking)

    def write_parts(self, path: Path, marking: Marking) -> dict[str, str]:
        """Returns the name that each label got."""
        import laspy

        labels = marking(slice(0, 0), np.empty(0, np.uint8))[1]
        names, start = dict(zip(labels, self.label_names(labels), strict=True)), 0
        with _explained("laspy refuses it"):
            header = self._header_with({names[k]: v.dtype for k, v in labels.items() if k != CLASS})
        compress = path.suffix.lower() == ".laz"
        with (
            path.open("wb") as file,
            _explained("laspy refuses it"),
            laspy.LasWriter(file, header, compress, encoding_errors="ignore") as writer,
        ):
            for part in self.parts():
                keep, labels = marking(slice(start, start + len(part)), np.asarray(part[CLASS]))
                start += len(part)
                writer.write_points(_labelled(part.array, keep, labels, names, header))
            if header.evlrs:
                writer.write_evlrs(header.evlrs)
        if self.header.minor_version == 0:
            with path.open("r+b") as written:
                written.seek(MINOR_VERSION_AT)
                written.write(b"\0")
        return names

    def _header_with(self, added: dict[str, np.dtype]) -> Any:
        import laspy

        header = copy.deepcopy(self.header)
        if header.start_of_waveform_data_packet_record and header.point_format.has_waveform_packet:
            raise FormatError("the waveforms stored in the input would be lost")
        for records in (header.vlrs, header.evlrs or []):
            # The index of a cloud-optimised file describes the old file's chunks.
            records[:] = [record for record in records if record.user_id != "copc"]
        header.start_of_first_evlr = header.number_of_evlrs = 0
        if header.minor_version == 0:  # laspy writes only 1.1, whose layout is the same.
            header.version = laspy.header.Version(1, 1)
        old = [bytes(one) for one in _descriptions(self.header)]
        header.point_format = copy.deepcopy(self.layout)
        header.add_extra_dims([laspy.ExtraBytesParams(*pair) for pair in added.items()])
        # laspy describes the attributes anew, with less. Plain bytes are written as they are.
        for record in header.vlrs.extract(_EXTRA_BYTES):
            for one in (new := record.extra_bytes_structs[len(old) :]):
                one.options &= ~(one.MIN_BIT_MASK | one.MAX_BIT_MASK) if one.data_type else 0xFF
            data = b"".join([*old, *map(bytes, new)])
            header.vlrs.append(
                laspy.VLR(record.user_id, record.record_id, record.description, data)
            )
        if header.evlrs:
            header.evlrs.extract(_EXTRA_BYTES)
        return header


def _descriptions(header: Any) -> list[Any]:
    """Of the extra bytes. Programs that each add an attribute may each add a record."""
    import laspy

    room = header.point_format.size - laspy.PointFormat(header.point_format.id).size
    records = [
        one for one in (*header.vlrs, *(header.evlrs or [])) if hasattr(one, "extra_bytes_structs")
    ]
    found: dict[bytes, Any] = {}
    for one in (one for record in records for one in record.extra_bytes_structs):
        if one.name not in found and (room := room - one.dtype().itemsize) >= 0:
            found[one.name] = one
    return list(found.values())


def _described_layout(header: Any) -> Any:
    import laspy

    layout, record = laspy.PointFormat(header.point_format.id), laspy.vlrs.known.ExtraBytesVlr()
    record.extra_bytes_structs = _descriptions(header)
    for attribute in record.type_of_extra_dims():
        layout.add_extra_dimension(attribute)
    if rest := header.point_format.size - layout.size:
        layout.add_extra_dimension(
            laspy.ExtraBytesParams("ExtraBytes", f"{rest}u1".removeprefix("1" * (rest == 1)))
        )
    return layout


def _joined(parts: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _labelled(
    records: np.ndarray, keep: np.ndarray, labels: Columns, names: dict[str, str], header: Any
) -> Any:
    import laspy

    points = laspy.ScaleAwarePointRecord.zeros(int(np.count_nonzero(keep)), header=header)
    # As plain bytes, since NumPy copies a structured array field by field.
    old, size = np.dtype((np.void, records.itemsize)), points.array.itemsize
    whole = points.array.view({"names": ["old"], "formats": [old], "itemsize": size})
    whole["old"] = records.view(old).compress(keep)
    for name, values in labels.items():
        if name == CLASS:
            _check_classes(values, header.point_format.dimension_by_name(CLASS).max)
        points[names[name]] = values.astype(np.uint8) if name == CLASS else values
    return points


def _check_classes(classes: np.ndarray, largest: float) -> None:
    if (wrong := classes[~np.isin(classes, np.arange(largest + 1))]).size:
        raise FormatError(f"its classes are whole numbers from 0 to {largest}, not {wrong[0]}")


@contextlib.contextmanager
def _explained(problem: str) -> Iterator[None]:
    """On bad data laspy raises errors of many kinds, and a panic in lazrs is no Exception."""
    try:
        yield
    except (
        FormatError,
        FileError,
        OSError,
        MemoryError,
        KeyboardInterrupt,
        SystemExit,
        GeneratorExit,
    ):
        raise
    except BaseException as error:
        raise FormatError(f"{problem} ({type(error).__name__}: {error})") from error
