"""Change detection from two files to a mask."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..backend import choose
from ..change.detection import Method
from ..errors import InputError
from ..io import pictures, rasters
from ..io.outputs import check_suffix, staged
from .change import detect_changes


class Outputs(NamedTuple):
    mask: Path | None
    overlay: Path | None
    score: Path | None
    thumbnail: Path | None


_SUFFIXES = {
    "mask": rasters.MASK_DRIVERS,
    "overlay": pictures.PICTURE_SUFFIXES,
    "thumbnail": pictures.PICTURE_SUFFIXES,
    "score": rasters.SCORE_DRIVERS,
}


def detect_changes_in_files(
    reference: Path, image: Path, method: Method, *, mask: Path | None = None,
    overlay: Path | None = None, score: Path | None = None, thumbnail: Path | None = None,
    overwrite: bool = False, device: str = "auto",
) -> dict[str, Any]:  # fmt: skip
    """Write the outputs that have a path, and return a summary fit for JSON."""
    outputs = Outputs(mask, overlay, score, thumbnail)
    wanted = {kind: path for kind, path in outputs._asdict().items() if path is not None}
    for kind, path in wanted.items():
        check_suffix(path, f"the {kind}", _SUFFIXES[kind])
    choose(device, [], 0)  # Refuse a wrong device before reading gigabytes.
    with staged(list(wanted.values()), inputs=[reference, image], overwrite=overwrite) as drafts:
        before, after = rasters.read_raster(reference), rasters.read_raster(image)
        if not before.grid.matches(after.grid):
            raise InputError(
                f"the images are on different grids. {reference}: {before.grid}. {image}: "
                f"{after.grid}. Resample one onto the other's grid first"
            )
        masks = [raster.valid for raster in (before, after) if raster.valid is not None]
        valid = masks[0] & masks[-1] if masks else None
        result = detect_changes(
            before.pixels, after.pixels, method, valid=valid, channel_axis=0, device=device
        )
        grid = before.grid if before.grid.is_located else after.grid
        if outputs.mask:
            rasters.write_mask(drafts[outputs.mask], result.mask, result.valid, grid)
        if outputs.score:
            rasters.write_score(drafts[outputs.score], result.score, grid)
        for path, side in ((overlay, 4096), (thumbnail, 320)):
            if path:
                picture = pictures.overlay(
                    after.pixels, after.shown_bands, result.mask, result.valid, side
                )
                pictures.write_picture(drafts[path], picture)

    changed, compared = (int(np.count_nonzero(mask)) for mask in (result.mask, result.valid))
    return {
        "width": grid.width,
        "height": grid.height,
        "valid_pixels": compared,
        "changed_pixels": changed,
        "changed_share": changed / compared,
        "method": type(method).__name__.lower(),
        "threshold": result.threshold,
        "sigma": np.atleast_1d(result.sigma).tolist(),
        "converged": result.converged,
        "device": result.device,
        "notes": _notes({reference: before, image: after}),
        "outputs": {kind: str(path) for kind, path in wanted.items()},
    }


def _notes(read: dict[Path, rasters.Raster]) -> list[str]:
    notes, grids = [], [raster.grid for raster in read.values()]
    for path, raster in read.items():
        if raster.pages > 1:
            notes.append(f"{path} has {raster.pages} pages; the first was compared")
        if not raster.grid.is_located and any(grid.is_located for grid in grids):
            notes.append(f"{path} is not georeferenced; it was taken to lie on the other's grid")
        elif not raster.grid.crs and any(grid.crs for grid in grids):
            notes.append(f"{path} has no CRS; it was taken to have the other's")
    return notes
