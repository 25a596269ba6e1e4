"""What the summary says about how the files were read."""

from ...windows import Window
from .dates import Layer
from .placement import Base


def notes_on(layers: list[Layer], base: Base, crop: Window | None) -> list[str]:
    notes = []
    for file in dict.fromkeys(layer.file for layer in layers):
        notes += file.notes
        if not file.grid.is_located and base.grid.is_located:
            notes.append(
                f"{file.path} is not georeferenced; it was taken to lie on the other's grid"
            )
        elif not file.grid.crs and base.grid.crs:
            notes.append(f"{file.path} has no CRS; it was taken to have the other's")

    resampled: dict[tuple[str, str], dict[str, None]] = {}
    for layer in layers:
        if layer.warp:
            key = str(layer.file.grid), layer.warp.method
            resampled.setdefault(key, {})[str(layer.file.path)] = None
    for (grid, method), names in resampled.items():
        notes.append(
            f"{', '.join(names)} {'was' if len(names) == 1 else 'were'} resampled ({method}) "
            f"from {grid} onto the grid of {base.label}"
        )

    shifted = (layer.file.grid for layer in layers if not layer.warp)
    if crop and (
        crop != base.whole or any((one.height, one.width) != crop.shape for one in shifted)
    ):
        notes.append(
            f"the scenes were compared on their overlap: {crop.width} x {crop.height} pixels "
            f"from column {crop.left}, row {crop.top} of {base.label}"
        )
    return list(dict.fromkeys(notes))
