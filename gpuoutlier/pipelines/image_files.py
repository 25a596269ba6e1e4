"""Change detection from files to files, for scenes of any size."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..api.change import STREAMING_BYTES, check_method
from ..api.change_results import NO_VALID_PIXEL
from ..backend import choose, to_host
from ..backend.cpu.threads import at_most, thread_count
from ..change.camera.background import MOST_FRAMES, prepare_scene
from ..change.camera.transforms import shifts_of
from ..change.comparability import verdict_of
from ..change.detection import Detector, work_of
from ..change.methods import Adaptive, Rerun
from ..change.scene import Scene, Whole
from ..errors import InputError
from ..options import byte_count, non_negative_number, spelled, whole_number
from ..typing import (
    DeviceName,
    FilePath,
    FilePaths,
)
from .summaries import ChangesSummary

_DEFAULT = Adaptive()


def detect_changes_in_files(
    reference: FilePaths,
    image: FilePaths,
    method: Adaptive | Rerun = _DEFAULT,
    *,
    mask: FilePath | None = None,
    overlay: FilePath | None = None,
    score: FilePath | None = None,
    difference: FilePath | None = None,
    thumbnail: FilePath | None = None,
    flip: FilePath | None = None,
    regions: FilePath | None = None,
    min_area: float = 0.0,
    bands: Sequence[int | str] | None = None,
    nodata: float | None = None,
    ignore: FilePaths = (),
    buffer: float = 0.0,
    align: bool = False,
    background: FilePaths = (),
    memory: int | str | None = None,
    tile: int | None = None,
    overwrite: bool = False,
    device: DeviceName = "auto",
) -> ChangesSummary:
    """Run [`detect_changes`][gpuoutlier.detect_changes] on raster files of any size.

    Large scenes are streamed, and the mask is that of the same pixels in memory, bit for bit. The
    outputs lie on the reference's grid, and appear whole or not at all.

    Args:
        reference: A local raster that GDAL reads; or, for one file a band, a pattern or a list.
        image: Likewise. It is resampled if it lies on another grid.
        method: [`Adaptive`][gpuoutlier.Adaptive] or [`Rerun`][gpuoutlier.Rerun].
        mask: A PNG or TIFF to write: 255 for changed, 0 for unchanged and 128 for no data.
        overlay: A PNG, JPEG or TIFF of the image with its changes tinted, up to 4,096 a side.
        score: A float32 TIFF of the score, with NaN for no data.
        difference: A float32 TIFF of the signed difference, with the reference's bands.
        thumbnail: An overlay of up to 320 pixels a side.
        flip: A picture of the reference above the image, each at a thumbnail's size.
        regions: A GeoJSON or CSV file of the [regions][gpuoutlier.Region].
        min_area: The smallest region to write, in the summary's `area_unit`.
        bands: Which to compare: positions from 1, descriptions, or words of the files' names.
        nodata: The value that means no data, in bands that declare none.
        ignore: Areas to leave out: a GeoJSON file, a raster that is not zero there,
            `"SCL.jp2:classes=3,8,9"` or `"QA.tif:bits=1,3"`.
        buffer: Widen the ignored areas by this many pixels, at most 1,000.
        align: As for `detect_changes`.
        background: Further frames of the empty scene, as for a [`Reference`][gpuoutlier.Reference].
        memory: For pixels, in bytes or as text such as `"2GB"`. The default is 512 MB. `align` and
            `background` hold whole frames, and default to half of the machine's or container's.
        tile: Stream in squares of this side, whatever the files' blocks and the memory.
        overwrite: Replace existing outputs. An input is never replaced.
        device: `"auto"`, `"cpu"`, `"gpu"` or `"gpu:N"`.

    Returns:
        A summary, as a dictionary that is ready for JSON.

    Raises:
        FileError: If a file cannot be read or written, or an output exists already.
        InputError: If an option is wrong, the grids do not overlap, or no pixel is valid in both.
        DeviceError: If the device cannot be used.

    Examples:
        >>> import pathlib, tempfile
        >>> import numpy as np
        >>> from PIL import Image
        >>> import gpuoutlier as go
        >>> rng = np.random.default_rng(0)
        >>> frames = rng.uniform(50, 200, (100, 100)) + rng.normal(0, 1, (2, 100, 100))
        >>> frames[1:, 20:40, 30:50] += 30
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     files = [pathlib.Path(folder, f"{k}.png") for k in range(len(frames))]
        ...     for file, frame in zip(files, frames):
        ...         Image.fromarray(frame.astype(np.uint8)).save(file)
        ...     summary = go.detect_changes_in_files(*files, mask=f"{folder}/mask.png")
        >>> summary["verdict"], round(summary["changed_share"], 2)
        ('changed', 0.04)
    """
    # These import rasterio, which is slow.
    from ..io.outputs import staged
    from ..io.rasters import gdal_options, open_pair
    from .tiles import Tiles, camera_bytes, read_frame
    from .tiles_outputs import Outputs, checked_paths

    check_method(method)
    paths = checked_paths(
        mask=mask, overlay=overlay, score=score, difference=difference, thumbnail=thumbnail,
        flip=flip, regions=regions,
    )  # fmt: skip
    min_area = non_negative_number(min_area, spelled("min_area"))
    frames = _frames(background, reference)
    side = None if tile is None else whole_number(tile, spelled("tile"), 1, 1 << 20)
    in_memory = align or bool(frames)
    usual = usable_memory() // 2 if in_memory else STREAMING_BYTES
    budget = usual if memory is None else byte_count(memory, spelled("memory"))
    choose(device)
    reading: dict[str, Any] = {"bands": bands, "nodata": nodata}
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        enter(gdal_options())
        pair = enter(open_pair(reference, image, ignore=ignore, buffer=buffer, **reading))
        drafts = enter(staged([*paths.values()], inputs=pair.files + frames, overwrite=overwrite))
        pixels, transforms, notes = pair.grid.height * pair.grid.width, None, list[str]()
        each = sum(
            bands * np.dtype(dtype).itemsize
            for bands, dtype in zip(pair.bands, pair.dtypes, strict=True)
        )
        job = work_of(method, 1, pixels, pair.bands, align)
        chosen = choose(device, [], job, unread=pixels * each).device
        enter(chosen.active())
        outputs = Outputs(chosen, pair, {k: drafts[path] for k, path in paths.items()}, min_area)
        extra = outputs.pixel_bytes + in_memory * camera_bytes(pair, len(frames))
        tiles = Tiles(chosen, pair, budget, None if in_memory else side, extra)
        if in_memory and not tiles.fits:
            raise InputError(
                f"{spelled('align')} and {spelled('background')} hold whole frames, and "
                f"{pair.grid.width} x {pair.grid.height} pixels need more than "
                f"{budget / 1e6:.0f} MB; raise {spelled('memory')}"
            )
        if not tiles.fits:
            enter(tiles.block_cache(ample=isinstance(method, Rerun) or bool(side)))
            enter(at_most(max(thread_count() // 2, 1)))  # Polling helpers would starve the readers.
        scene: Scene = tiles.whole() if tiles.fits else tiles
        if in_memory and isinstance(scene, Whole):
            more = [read_frame(chosen, pair, reference, path, reading) for path in frames]
            prepared = prepare_scene(chosen, scene, more, align, isinstance(method, Adaptive))
            scene, transforms = prepared[:2]
            notes = prepared.warnings + prepared.fill_notes
        detector = Detector.fit(chosen, scene, method)
        if not detector.usable[0]:
            raise InputError(NO_VALID_PIXEL)
        with outputs.opened(streamed=not tiles.fits):
            detector.scan_all(scene, outputs.add)
        reason = detector.reasons.get(0)
        summary = {
            "verdict": verdict_of(reason, outputs.changed > 0),
            "reason": reason,
            "width": pair.grid.width,
            "height": pair.grid.height,
            **outputs.counts(),
            **_describe(detector),
            **_describe_alignment(transforms, pair.grid.height, pair.grid.width),
            "notes": pair.notes + notes + detector.fitted.notes(),
            "outputs": {kind: str(path) for kind, path in paths.items()},
        }
        return cast(ChangesSummary, summary)


def usable_memory() -> int:
    """The machine's, or the container's share of it."""
    known = hasattr(os, "sysconf")
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if known else 8 << 30
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            total = min(total, int(Path("/sys/fs/cgroup", name).read_text()))
    return total


def _frames(background: Any, reference: Any) -> list[Path]:
    """A pattern may take in the reference too, which must not count twice."""
    from ..io.rasters import files_of

    if not background:
        return []
    first = {path.resolve() for path in files_of(reference)}
    frames = [path for path in dict.fromkeys(files_of(background)) if path.resolve() not in first]
    return frames[:: len(frames) // MOST_FRAMES + 1]


def _describe_alignment(transforms: np.ndarray | None, height: int, width: int) -> dict[str, Any]:
    if transforms is None:
        return {"shift": None, "transform": None}
    shifts = shifts_of(transforms, height, width)
    return {"shift": shifts[0].tolist(), "transform": transforms[0].tolist()}


def _describe(detector: Detector) -> dict[str, Any]:
    report = detector.report
    return {
        "method": type(detector.method).__name__.lower(),
        "threshold": float(to_host(report.threshold)[0]),
        "sigma": to_host(report.sigma)[0].tolist(),
        "converged": bool(to_host(report.converged)[0]),
        "device": detector.device.name,
    }
