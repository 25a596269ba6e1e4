"""The sampled cells as a table, with columns for the fit to work in."""

from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl
from ...regression.observations import Observations, Place
from ..columns import Table, quantile
from ..sample import BLOCK, CELL, Sample
from ..scene import PixelVariance
from . import model as at
from .model import CELL_ROOM, Groups, cell_size
from .moments import Reader, sum_columns, to_means

# A cell is weighted as such, against its variance, as it fits, and as it fitted under even light.
TRUST, CALM, WEIGHT, PLAIN_WEIGHT, MISFIT, SPARE_WEIGHT, VALUES = range(7)
CELLS = VALUES + 5  # The cell follows, then its probe, then the columns of a regression.
LIGHT_TERMS = 14


class Fitting(NamedTuple):
    """One pair's fit. A block's four cells are the same lane of four chunks in a row."""

    table: Table
    groups: Groups
    numbers: kl.Pointer  # float64 scratch


@kl.element
def probes_at(groups: Groups) -> int:
    return CELLS + cell_size(groups)


@kl.element
def terms_at(groups: Groups) -> int:
    return CELLS + 2 * cell_size(groups)


@kl.element
def table_pitch(groups: Groups) -> int:
    """Odd, or a column would crowd into a few sets of the cache."""
    return (terms_at(groups) + max(cell_size(groups), LIGHT_TERMS)) | 1


@kl.element
def blocks_of(table: Table) -> Table:
    """A block's own columns are those of its first cell."""
    return Table(table.cells, 4 * table.pitch, table.chunks // 4)


@kl.element
def median(fit: Fitting, column: int) -> float:
    return quantile(fit.table, column, TRUST, 0.5)


def tabulate(
    device: Device,
    sample: Sample,
    reader: Reader,
    pixel_variance: PixelVariance,
    height: int,
    width: int,
) -> Array:
    chunks = 4 * sample.chunks * sample.items
    table = device.scratch(chunks * table_pitch(reader.groups) * kl.LANES, np.float32)
    images = sample.as_images(sample.pixels, BLOCK * BLOCK), sample.as_images(sample.probes, 4)
    device.run(
        tabulate_cells, chunks, *images, sample.corners, sample.chunks, reader, pixel_variance,
        2 / height, 2 / width, table, cost=200 + 100 * sample.bands,
    )  # fmt: skip
    return table


@kl.kernel(kl.Scope.WARP)
def tabulate_cells(
    index: int, pixels: Observations, probes: Observations, corners: kl.Pointer, chunks: int,
    reader: Reader, pixel_variance: PixelVariance, down: float, across: float, table: kl.Pointer,
) -> None:  # fmt: skip
    item, chunk, number, groups = index // (4 * chunks), index // 4, index & 3, reader.groups
    row = kl.as_lanes(table) + index * table_pitch(groups)
    cell, probe, sums = row + CELLS, row + probes_at(groups), kl.local(CELL_ROOM, np.float32)
    for k in range(cell_size(groups)):
        cell[k] = 0.0
    for column in range(CELL + 1):
        is_probe = column == CELL
        place = Place(chunk, number if is_probe else (number * CELL + column) * CELL, 0)
        sum_columns(
            probes if is_probe else pixels, reader, item, place, 1 if is_probe else CELL, True, sums
        )
        for k in range(at.SHARE, cell_size(groups)):
            if is_probe:
                probe[k] = sums[k]
            else:
                cell[k] += sums[k]
    to_means(groups, cell)
    corner = kl.as_lanes(corners) + (chunk + item * chunks)
    top, left = corner[0] + (number >> 1) * CELL, corner[chunks] + (number & 1) * CELL
    cell[at.X] = (kl.cast(left, np.float32) + CELL / 2) * across - 1
    cell[at.Y] = (kl.cast(top, np.float32) + CELL / 2) * down - 1
    probe[at.X], probe[at.Y], cell[at.PIXEL_VARIANCE] = cell[at.X], cell[at.Y], 1.0
    if pixel_variance.width != 0:
        places = min(top >> 2, pixel_variance.height - 1) * pixel_variance.width + min(
            left >> 2, pixel_variance.width - 1
        )
        cell[at.PIXEL_VARIANCE] = kl.gather(pixel_variance.factors, places)
