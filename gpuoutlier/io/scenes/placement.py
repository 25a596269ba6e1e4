"""How a file's grid lies on the one that is compared."""

from typing import NamedTuple

from ...errors import InputError
from ..grid import Grid
from .environment import gdal_errors
from .file import RasterFile
from .overlap import overlap
from .warp import Warp
from .windows import Window


class Base(NamedTuple):
    """The grid that everything is brought to, before it is cropped."""

    grid: Grid
    label: str

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.grid.height, self.grid.width)


class Placement(NamedTuple):
    covered: Window | None  # of the base
    offset: tuple[int, int] | None  # of the file's corner, if it is on the base's lattice


def place(file: RasterFile, base: Base, within: Window) -> Placement:
    grid = file.grid
    offset = (0, 0) if grid.matches(base.grid) else grid.offset_on(base.grid)
    if offset is not None:
        return Placement(Window(*offset, grid.height, grid.width).meet(within), offset)
    if not (grid.is_located and base.grid.is_located):
        reason = "Without georeferencing, they must be of one size"
    elif grid.transform is None or base.grid.transform is None:
        reason = "Control points and RPCs are too rough to resample by; orthorectify them first"
    elif grid.transform.is_degenerate or base.grid.transform.is_degenerate:
        reason = "A pixel of one has no area"
    else:
        with gdal_errors(f"bring {file.path} onto the grid of {base.label}"):
            return Placement(overlap(grid, base.grid, within), None)
    raise InputError(f"the images are on different grids. {both_grids(file, base)}. {reason}")


def warp_of(file: RasterFile, base: Base, covered: Window, *, smooth: bool) -> Warp:
    with gdal_errors(f"bring {file.path} onto the grid of {base.label}"):
        return Warp(file.grid, base.grid, covered, smooth=smooth)


def both_grids(file: RasterFile, base: Base) -> str:
    return f"{base.label}: {base.grid}. {file.path}: {file.grid}"
