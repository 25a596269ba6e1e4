"""Checks a LAS header against its file, since laspy and lazrs allocate whatever it claims."""

import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

from ..inputs import check_claim
from .source import FormatError, check_nothing_follows, miscounted

MINOR_VERSION_AT = 25
_VLR_HEADER, _EVLR_HEADER = 54, 60
_ONE_STREAM = 1  # the earliest compressor, which has no table of chunks
_LAYERED = 3  # the compressor of LAS 1.4
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # by point format; each extra byte adds one


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _unpack(file: BinaryIO, at: int, layout: str) -> tuple[int, ...]:
    size = struct.calcsize(layout)
    if not 0 <= at <= _size(file) - size:
        raise FormatError("it is cut short or damaged: it refers to data beyond its end")
    file.seek(at)
    return struct.unpack(layout, file.read(size))


def check_layout(file: BinaryIO) -> None:
    """What must hold before laspy reads the header. Leaves the file at its start."""
    if file.read(4) != b"LASF":
        raise FormatError("it is not a LAS or LAZ file")
    (minor,), (start, count) = _unpack(file, MINOR_VERSION_AT, "B"), _unpack(file, 96, "<II")
    if start > _size(file) or count * _VLR_HEADER > start:
        raise FormatError("it is cut short or damaged: its header does not fit in it")
    at, count = _unpack(file, 235, "<QI") if minor >= 4 else (0, 0)
    for _ in range(count):
        at += _EVLR_HEADER + _unpack(file, at + 20, "<Q")[0]
        _unpack(file, at - 1, "B")
    file.seek(0)


def check_point_count(path: Path, file: BinaryIO, header: Any) -> None:
    """Leaves the file at its first point."""
    start, count, size = header.offset_to_point_data, header.point_count, header.point_format.size
    if not header.are_points_compressed:
        after = [header.start_of_waveform_data_packet_record]
        after += [header.start_of_first_evlr] if header.number_of_evlrs else []
        end = min([_size(file), *(at for at in after if at >= start)])
        if (end - start) // size < count:
            raise miscounted(count, (end - start) // size)
        file.seek(start + count * size)
        check_nothing_follows(file.read(end - file.tell()), size, count)
    elif count or start < _size(file):
        _check_chunks(path, file, header)
    file.seek(start)


def _check_chunks(path: Path, file: BinaryIO, header: Any) -> None:
    import lazrs

    start, count = header.offset_to_point_data, header.point_count
    description = header.vlrs.get("LasZipVlr")[0].record_data
    layout, size = lazrs.LazVlr(description), header.point_format.size
    if layout.item_size() != size:
        raise FormatError("it is damaged: it gives two sizes for a point")
    check_claim(path, f"{count:,} records", count * size, _size(file))
    if description[0] == _ONE_STREAM:
        return
    (table,) = _unpack(file, start, "<q")
    if table == -1:  # A writer that cannot seek puts the table's place at the end.
        (table,) = _unpack(file, _size(file) - 8, "<q")
    if _unpack(file, table, "<II")[1] > table - start:
        raise FormatError("its table of compressed chunks is damaged")
    file.seek(start)
    chunks = lazrs.read_chunk_table(file, layout)
    counts = [points for points, _ in chunks]
    if sum(stored for _, stored in chunks) > table:
        raise FormatError("its table of compressed chunks is damaged")
    largest = max(counts, default=0)
    check_claim(path, f"{largest:,} records in a chunk", largest * size, _size(file))
    most = sum(counts)
    least = most if layout.uses_variable_size_chunks() else sum(counts[:-1])
    if description[0] == _LAYERED:
        least = most = _layered_count(file, header, [stored for _, stored in chunks])
    if least == most != count:
        raise miscounted(count, most)
    if not least <= count <= most:
        raise FormatError(
            f"it is damaged: it announces {count:,} records, but its compressed chunks hold "
            f"from {least:,} to {most:,}"
        )


def _layered_count(file: BinaryIO, header: Any, sizes: list[int]) -> int:
    """After its first point, each chunk gives its count and the size of each layer."""
    layout, at, total = header.point_format, header.offset_to_point_data + 8, 0
    fields = 1 + _LAYERS[layout.id] + layout.num_extra_bytes
    for size in sizes:
        if size > layout.size:  # A writer may close with an empty chunk.
            count, *layers = _unpack(file, at + layout.size, f"<{fields}I")
            if sum(layers) > size:
                raise FormatError("it is damaged: a compressed chunk claims more than it holds")
            total += count
        at += size
    return total
