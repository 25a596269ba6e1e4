"""The dates of lasting changes, from files to files, for scenes of any size."""

import contextlib
import itertools
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..api.change import STREAMING_BYTES, check_method
from ..api.series import require_dates
from ..backend import choose, to_host
from ..change.detection import work_of
from ..change.methods import Adaptive, Rerun
from ..change.series.storage import Storage, strip_rows
from ..change.series.tracking import Tracker
from ..errors import InputError
from ..io.names import date_in
from ..options import byte_count, spelled
from ..typing import (
    DeviceName,
    FilePath,
    FilePaths,
)
from .summaries import SeriesSummary

if TYPE_CHECKING:
    from ..io.rasters.grid import Grid

_DEFAULT = Adaptive()
_NEVER_COMPARED = -2


def detect_series_in_files(
    images: Sequence[FilePaths],
    method: Adaptive | Rerun = _DEFAULT,
    *,
    clouds: Sequence[FilePaths | None] | None = None,
    first: FilePath | None = None,
    dates: FilePath | None = None,
    confirmed: FilePath | None = None,
    bands: Sequence[int | str] | None = None,
    nodata: float | None = None,
    ignore: FilePaths = (),
    buffer: float = 0.0,
    memory: int | str | None = None,
    overwrite: bool = False,
    device: DeviceName = "auto",
) -> SeriesSummary:
    """Run [`detect_series`][gpuoutlier.detect_series] on raster files of any size.

    The outputs lie on the grid of the first date, and appear whole or not at all.

    Args:
        images: In the order of time. Each is a path; or, for one file a band, a pattern or a list.
        method: [`Adaptive`][gpuoutlier.Adaptive] or [`Rerun`][gpuoutlier.Rerun].
        clouds: For each date, None or what to leave out of it, written as for `ignore`.
        first: An int32 TIFF to write: the index of the date of change, -1 for no change, and -2
            where nothing was compared.
        dates: The same with numbers such as 20240331. Every name must then hold a date.
        confirmed: A mask of the confirmed changes, as a PNG or TIFF.
        bands: As for [`detect_changes_in_files`][gpuoutlier.detect_changes_in_files].
        nodata: As for `detect_changes_in_files`.
        ignore: As for `detect_changes_in_files`.
        buffer: As for `detect_changes_in_files`.
        memory: For pixels: 512 MB by default. Larger dates go through scratch files, which lie
            beside the outputs.
        overwrite: Replace existing outputs. An input is never replaced.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A summary, as a dictionary that is ready for JSON.

    Raises:
        FileError: If a file cannot be read or written, or an output exists already.
        InputError: If an option is wrong, or no two dates can be compared.
        DeviceError: If the device cannot be used.

    Examples:
        >>> import pathlib, tempfile
        >>> import numpy as np
        >>> from PIL import Image
        >>> import gpuoutlier as go
        >>> rng = np.random.default_rng(0)
        >>> frames = rng.uniform(50, 200, (100, 100)) + rng.normal(0, 1, (3, 100, 100))
        >>> frames[1:, 20:40, 30:50] += 30
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     files = [pathlib.Path(folder, f"{k}.png") for k in range(len(frames))]
        ...     for file, frame in zip(files, frames):
        ...         Image.fromarray(frame.astype(np.uint8)).save(file)
        ...     summary = go.detect_series_in_files(files, first=f"{folder}/first.tif")
        >>> [date["changed_pixels"] > 0 for date in summary["dates"]]
        [False, True, False]
    """
    # These import rasterio, which is slow.
    from ..io.outputs import staged
    from ..io.rasters import gdal_cache, gdal_options
    from ..io.rasters.series import DateFiles
    from ..io.rasters.sources import names_of
    from .tiles_outputs import checked_paths

    check_method(method)
    if not isinstance(images, list | tuple):
        raise InputError("images must be a list, with an item for each date")
    require_dates(len(images))
    clouds = [None] * len(images) if clouds is None else clouds
    if not isinstance(clouds, list | tuple) or len(clouds) != len(images):
        raise InputError(f"clouds must be a list of a mask or None for each of {len(images)} dates")
    paths = checked_paths(first=first, dates=dates, confirmed=confirmed)
    budget = STREAMING_BYTES if memory is None else byte_count(memory, spelled("memory"))
    choose(device)
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        enter(gdal_options())
        own = [mask or () for mask in clouds]
        files = DateFiles(images, own, bands=bands, nodata=nodata, ignore=ignore, buffer=buffer)
        names = [names_of(image)[0] for image in images]
        days = _days(names, required="dates" in paths)
        drafts = enter(staged([*paths.values()], inputs=files.files, overwrite=overwrite))
        height, width, count = files.grid.height, files.grid.width, len(images)
        job = work_of(method, 2 * count, height * width, (files.bands,) * 2, False)
        chosen = choose(device, [], job, unread=count * height * width * files.pixel_bytes).device
        enter(chosen.active())
        rows = strip_rows(chosen, height, width, files.pixel_bytes, budget)
        if rows < height:
            rows -= rows % files.block_rows if rows > files.block_rows else 0
            enter(gdal_cache(max(budget // 4, 1 << 20)))
        storage = Storage(chosen, height, rows, next((p.parent for p in paths.values()), None))
        every = itertools.chain.from_iterable(files.strips(k, storage.strips) for k in range(count))
        strips, tracker = enter(contextlib.closing(_read_ahead(every))), Tracker(storage, method)
        for number in range(count):
            tracker.add(number, itertools.islice(strips, len(storage.strips)))
        targets = {kind: drafts[path] for kind, path in paths.items()}
        tally, sure = _write(tracker, files.grid, targets, days)
    changed = tally[-_NEVER_COMPARED:].tolist()
    return {
        "width": width,
        "height": height,
        "valid_pixels": int(tally[1:].sum()),
        "changed_pixels": sum(changed),
        "confirmed_pixels": sure,
        "dates": [
            {
                "name": name,
                "date": day or None,
                "changed_pixels": changed[number],
                "skipped": tracker.skipped.get(number),
            }
            for number, (name, day) in enumerate(zip(names, days, strict=True))
        ],
        "device": chosen.name,
        "notes": files.notes,
        "outputs": {kind: str(path) for kind, path in paths.items()},
    }


def _days(names: list[str], required: bool) -> list[int]:
    """As numbers such as 20240331, or 0."""
    days = [int("".join(found.groups())) if (found := date_in(name)) else 0 for name in names]
    if required and 0 in days:
        raise InputError(
            f"{spelled('dates')} needs a date such as 2024-03-31 in every name, and "
            f"{names[days.index(0)]} has none"
        )
    return days


def _read_ahead(strips: Iterator[Any]) -> Generator[tuple[np.ndarray, np.ndarray | None]]:
    """The next is decoded while this one is compared."""
    with ThreadPoolExecutor(1, "gpuoutlier-reader") as pool:
        coming = pool.submit(next, strips, None)
        while strip := coming.result():
            coming, (pixels, valid) = pool.submit(next, strips, None), strip
            yield pixels.transpose(1, 2, 0)[None], None if valid is None else valid[None, ..., None]


def _write(
    tracker: Tracker, grid: "Grid", paths: dict[str, Path], days: list[int]
) -> tuple[np.ndarray, int]:
    """Counts the pixels of each value of the first raster, from the lowest, and the confirmed."""
    from ..io.rasters.band_files import UNKNOWN, band_writer, mask_values

    tally, sure = np.zeros(len(days) - _NEVER_COMPARED, np.int64), 0
    by_index = np.array([*days, _NEVER_COMPARED, -1], np.int32)
    with contextlib.ExitStack() as stack:
        writers = {
            kind: stack.enter_context(
                band_writer(path, grid, np.uint8, UNKNOWN)
                if kind == "confirmed"
                else band_writer(path, grid, np.int32, _NEVER_COMPARED)
            )
            for kind, path in paths.items()
        }
        for rows, fields in zip(tracker.storage.strips, tracker.results(), strict=True):
            first, confirmed, valid = map(to_host, fields)
            first = np.where(valid, first, _NEVER_COMPARED)
            tally += np.bincount(first.ravel() - _NEVER_COMPARED, minlength=len(tally))
            sure += int(np.count_nonzero(confirmed))
            for kind, write in writers.items():
                if kind == "confirmed":
                    write(rows.start, 0, mask_values(confirmed, valid))
                else:
                    write(rows.start, 0, first if kind == "first" else by_index[first])
    return tally, sure
