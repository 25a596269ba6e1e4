"""How a file's grid lies on the one that is compared."""

from typing import NamedTuple

from ...errors import InputError
from ...windows import Window
from .environment import gdal_errors
from .file import RasterFile
from .geometry import reprojects, turns
from .grid import Grid
from .overlap import overlap
from .warp import Warp


class Base(NamedTuple):
    """The grid that everything is brought to, before it is cropped."""

    grid: Grid
    label: str

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.grid.height, self.grid.width)


class Placement(NamedTuple):
    """One place of a file on the base. Where longitudes wrap round, a file may have two."""

    grid: Grid  # of the file, in the base's longitudes
    covered: Window  # of the base
    offset: tuple[int, int] | None  # of the file's corner, if it is on the base's lattice


def place(file: RasterFile, base: Base, within: Window) -> list[Placement]:
    """Empty if the file misses the window. Where pieces overlap, the first counts."""
    grids = [file.grid]
    if file.grid.transform and base.grid.transform and not reprojects(file.grid.crs, base.grid.crs):
        grids = [file.grid.moved_east(turn) for turn in turns(base.grid.crs)]
    pieces = []
    for grid in grids:
        offset = (0, 0) if grid.matches(base.grid) else grid.offset_on(base.grid)
        if offset is None:
            covered = _overlap(file, grid, base, within)
        else:
            covered = Window.sized(*offset, grid.height, grid.width).meet(within)
        if covered == within:
            return [Placement(grid, covered, offset)]
        if covered:
            pieces.append(Placement(grid, covered, offset))
    return pieces


def _overlap(file: RasterFile, grid: Grid, base: Base, within: Window) -> Window | None:
    if not (grid.is_located and base.grid.is_located):
        reason = "Without georeferencing, they must be of one size"
    elif grid.transform is None or base.grid.transform is None:
        reason = "Control points and RPCs are too rough to resample by; orthorectify them first"
    elif grid.transform.is_degenerate or base.grid.transform.is_degenerate:
        reason = "A pixel of one has no area"
    else:
        with gdal_errors(f"bring {file.path} onto the grid of {base.label}"):
            return overlap(grid, base.grid, within)
    raise InputError(f"the images are on different grids. {both_grids(file, base)}. {reason}")


def warp_of(file: RasterFile, base: Base, piece: Placement, *, smooth: bool) -> Warp:
    with gdal_errors(f"bring {file.path} onto the grid of {base.label}"):
        return Warp(piece.grid, base.grid, piece.covered, smooth=smooth)


def both_grids(file: RasterFile, base: Base) -> str:
    return f"{base.label}: {base.grid}. {file.path}: {file.grid}"
