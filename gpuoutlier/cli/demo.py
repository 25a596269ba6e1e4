"""`gpuoutlier demo`."""

import itertools
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ..api.change import detect_changes
from ..io.wording import percent
from .shared import DeviceOption, OverwriteOption, file_option


def demo(
    output: Annotated[
        Path | None,
        file_option("The picture. By default, demo.png or the next free name.", "--output", "-o"),
    ] = None,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Detect changes in a synthetic scene, and write a picture of the result."""
    from ..io import outputs
    from ..io.plots import pictures

    if output is None:
        names = (Path(f"demo-{n}.png" if n > 1 else "demo.png") for n in itertools.count(1))
        output = next(name for name in names if overwrite or not name.exists())
    outputs.check_suffix(output, "the picture", pictures.PICTURE_SUFFIXES)
    with outputs.staged([output], overwrite=overwrite) as drafts:
        reference, image, truth = _scene()
        result = detect_changes(reference, image, device=device)
        found = pictures.tinted(image, result.mask)
        panels = {"Reference": reference, "Image, in other light": image, "Changes found": found}
        pictures.write_picture(drafts[output], pictures.side_by_side(panels))
    typer.echo(
        f"Found {percent(result.mask[truth].mean())} of the changed pixels, and flagged "
        f"{percent(result.mask[~truth].mean())} of the others.\nWrote {output}"
    )


def _scene(side: int = 400) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fields from above, then darker and unevenly lit, with a shed, a track and a faint patch."""
    rng = np.random.default_rng(0)
    row, column = np.mgrid[:side, :side]
    centres = rng.uniform(0, side, (2, 45, 1, 1))
    field = np.argmin(abs(row - centres[0]) + abs(column - centres[1]), axis=0)
    colours = rng.uniform((60, 90, 40), (190, 190, 120), (45, 3))
    furrows = 1 + 0.06 * np.sin(0.9 * (row * np.cos(field) + column * np.sin(field)))
    before = colours[field] * furrows[..., None]

    shed = (abs(row - 90) < 22) & (abs(column - 280) < 40)
    track = (abs(row - 250 - 40 * np.sin(column / 60)) < 2.5) & (column < 300)
    patch = np.hypot(row - 330, column - 320) < 20
    after = before.copy()
    after[shed], after[track] = (225, 225, 235), (70, 60, 60)
    after[patch] -= 14
    light = 0.95 - 0.3 * column[..., None] / side
    after = 255 * (after / 255) ** 1.15 * light * (1, 0.94, 0.9)

    def photograph(scene: np.ndarray) -> np.ndarray:
        return np.clip(scene + rng.normal(0, 2, scene.shape), 0, 255).astype(np.uint8)

    return photograph(before), photograph(after), shed | track | patch
