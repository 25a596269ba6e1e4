"""LAS and LAZ files, through laspy."""

import contextlib
import copy
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ...errors import FileError
from .las_checks import MINOR_VERSION_AT, check_layout, check_point_count
from .source import Columns, FormatError, Source, free_names

_CLASS = "classification"
_STEP = 1 << 20  # points read at once, so that memory follows the data and not the header


class LasFile(Source):
    def __init__(self, path: Path) -> None:
        import laspy

        with path.open("rb") as file, _explained("it is cut short or damaged"):
            check_layout(file)
            with laspy.open(file, closefd=False) as reader:
                self.header = reader.header
                check_point_count(path, file, self.header)
                parts = [part.array for part in reader.chunk_iterator(_STEP)]
            layout = self.header.point_format
            records = np.concatenate([np.empty(0, layout.dtype()), *parts])
        self.points = laspy.ScaleAwarePointRecord(
            records, layout, self.header.scales, self.header.offsets
        )
        # In lower case, laspy gives the coordinates scaled and offset.
        self.names = ["x", "y", "z", *list(layout.dimension_names)[3:]]

    def numbers(self, indices: Sequence[int]) -> list[np.ndarray]:
        return [np.asarray(self.points[self.names[index]]) for index in indices]

    def classes(self) -> np.ndarray:
        return np.asarray(self.points[_CLASS])

    def label_names(self, wanted: Iterable[str]) -> list[str]:
        import laspy

        aliases = laspy.point.dims.OLD_LASPY_NAMES
        taken = {*self.names, *self.points.array.dtype.names, *aliases}
        return free_names(wanted, taken - {_CLASS})

    def write(self, path: Path, keep: np.ndarray, labels: Columns) -> None:
        import laspy

        header = copy.deepcopy(self.header)
        if header.start_of_waveform_data_packet_record and header.point_format.has_waveform_packet:
            raise FormatError("the waveforms stored in the input would be lost")
        for records in (header.vlrs, header.evlrs or []):
            # The index of a cloud-optimised file describes the old file's chunks.
            records[:] = [record for record in records if record.user_id != "copc"]
        header.start_of_first_evlr = header.number_of_evlrs = 0
        if oldest := header.minor_version == 0:  # laspy writes only 1.1, whose layout is the same.
            header.version = laspy.header.Version(1, 1)
        if _CLASS in labels:
            _check_classes(labels[_CLASS], header.point_format.dimension_by_name(_CLASS).max)
        with _explained("laspy refuses it"):
            if added := [name for name in labels if name != _CLASS]:
                header.add_extra_dims([laspy.ExtraBytesParams(n, labels[n].dtype) for n in added])
            kept = self.points.array[keep]
            points = laspy.ScaleAwarePointRecord.zeros(len(kept), header=header)
            for name in kept.dtype.names:
                points.array[name] = kept[name]
            for name, values in labels.items():
                points[name] = values.astype(np.uint8) if name == _CLASS else values
            compress = path.suffix.lower() == ".laz"
            with (
                path.open("wb") as file,
                laspy.LasWriter(file, header, compress, encoding_errors="ignore") as writer,
            ):
                writer.write_points(points)
                if header.evlrs:
                    writer.write_evlrs(header.evlrs)
        if oldest:
            with path.open("r+b") as written:
                written.seek(MINOR_VERSION_AT)
                written.write(b"\0")


def _check_classes(classes: np.ndarray, largest: float) -> None:
    if (wrong := classes[~np.isin(classes, np.arange(largest + 1))]).size:
        raise FormatError(f"its classes are whole numbers from 0 to {largest}, not {wrong[0]}")


@contextlib.contextmanager
def _explained(problem: str) -> Iterator[None]:
    """On bad data laspy raises errors of many kinds, and a panic in lazrs is no Exception."""
    try:
        yield
    except (FormatError, FileError, OSError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise FormatError(f"{problem} ({type(error).__name__}: {error})") from error
