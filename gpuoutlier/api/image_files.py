"""Change detection from files to files, for scenes of any size."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any

from ..backend import Device, choose, to_host
from ..change import detection
from ..change.detection import Method
from ..change.fitted import Fitted
from ..change.methods import Adaptive, Rerun
from ..errors import InputError
from ..jobs.tiles_results import Result
from ..options import byte_count, non_negative_number, whole_number
from .change import check_method, cost_of
from .change_results import NO_VALID_PIXEL

_DEFAULT = Adaptive()
Name = str | os.PathLike[str]


def detect_changes_in_files(
    reference: Any,
    image: Any,
    method: Method = _DEFAULT,
    *,
    mask: Name | None = None,
    overlay: Name | None = None,
    score: Name | None = None,
    thumbnail: Name | None = None,
    regions: Name | None = None,
    min_area: float = 0.0,
    bands: Sequence[int | str] | None = None,
    nodata: float | None = None,
    ignore: Name | Sequence[Name] = (),
    buffer: float = 0.0,
    align: bool = False,
    background: Name | Sequence[Name] = (),
    memory: int | str = "512MB",
    tile: int | None = None,
    overwrite: bool = False,
    device: str = "auto",
) -> dict[str, Any]:
    """`detect_changes` for rasters in files, which are streamed if they are large.

    The mask is that of the same pixels in memory, bit for bit. The outputs appear whole or not at
    all, on the reference's grid. Returns a summary fit for JSON.

    Args:
        reference, image: A path; or, for one file a band, a pattern or a list.
        method: `Adaptive(...)` or `Rerun(...)`.
        mask, overlay, score, thumbnail, regions: The outputs to write; see docs/cli.md.
        min_area: Of a region, in map units.
        bands, nodata, ignore, buffer: What to read; see docs/products.md.
        align, background: Remove a shift; further frames of the empty scene. See docs/cameras.md.
        memory: For pixels, in bytes or as text such as "2GB".
        tile: Stream in squares of this side, whatever the files' blocks and the memory.
        overwrite: Replace existing outputs. An input is never replaced.
        device: "auto", "cpu", "gpu" or "gpu:N".
    """
    # These import rasterio, which is slow.
    from ..io.outputs import staged
    from ..io.scenes import open_pair
    from ..jobs.tiles import Tiles, block_cache
    from ..jobs.tiles_outputs import Outputs, checked_paths

    check_method(method)
    paths = checked_paths(
        mask=mask, overlay=overlay, score=score, thumbnail=thumbnail, regions=regions
    )
    budget, min_area = byte_count(memory, "memory"), non_negative_number(min_area, "min_area")
    side = None if tile is None else whole_number(tile, "tile", 1, 1 << 20)
    ignore = [ignore] if isinstance(ignore, str | os.PathLike) else ignore
    choose(device, [], 0)
    with contextlib.ExitStack() as stack:
        pair = stack.enter_context(
            open_pair(reference, image, bands=bands, nodata=nodata, ignore=ignore, buffer=buffer)
        )
        grid, notes, shift = pair.grid, list(pair.notes), None
        drafts = stack.enter_context(
            staged(list(paths.values()), inputs=pair.files, overwrite=overwrite)
        )
        # Decoding outweighs a copy to a GPU, which goes on meanwhile.
        chosen = choose(device, [], cost_of(method, grid.height * grid.width, *pair.bands)).device
        stack.enter_context(chosen.active())
        outputs = Outputs(
            chosen, pair, {kind: drafts[path] for kind, path in paths.items()}, min_area
        )
        tiles = Tiles(chosen, pair, budget, side, outputs.pixel_bytes)
        stack.enter_context(
            block_cache(pair, budget, ample=isinstance(method, Rerun) or bool(side))
        )
        scene = tiles.whole() if tiles.fits else tiles
        fitted = detection.fit(chosen, scene, method)
        if not to_host(fitted.usable)[0]:
            raise InputError(NO_VALID_PIXEL)
        with outputs.opened(streamed=not tiles.fits):
            for piece in stack.enter_context(
                contextlib.closing(scene.cover(detection.halo(method)))
            ):
                outputs.add(Result(chosen, fitted, piece, method))
        return {
            "width": grid.width,
            "height": grid.height,
            **outputs.counts(),
            **_describe(chosen, method, fitted),
            "shift": shift,
            "notes": notes,
            "outputs": {kind: str(path) for kind, path in paths.items()},
        }


def _describe(device: Device, method: Method, fitted: Fitted) -> dict[str, Any]:
    report = fitted.report()
    return {
        "method": type(method).__name__.lower(),
        "threshold": float(to_host(report.threshold)[0]),
        "sigma": to_host(report.sigma)[0].tolist(),
        "converged": bool(to_host(report.converged)[0]),
        "device": device.name,
    }
