"""The planes in which a piece's cells are judged.

Cells are anchored to the scene, so that any piece gives the same bits, and have a margin that is
never valid. The planes hold only the last rows, in a ring that stays in the cache.
"""

from typing import NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl
from ...regression.observations import Observations
from ..sample import CELL

COARSE = 8  # cells a side
REACH = 13 * CELL  # pixels: the rest of a pixel's cell, the next, and 11 more in its coarse squares
_PAD = kl.LANES  # Reads run a little past either end.
_NEXT = kl.Fixed(1)

# Those up to BOTH are weighted by SHARE, for pooling.
(
    SHARE, RATIOS, BACKWARD, RATIO, CURVE, DETAIL, U, V, UU, VV, UV,
    BOTH,  # the mean of the two curves' evidence
    OWN,  # the cell's evidence in a pixel's units
    ODDS,  # not beside a pooled plane, whose reads run past its ends while these are written
    SCALE,  # from a pixel's energy to its squared score
    PLANES,
) = range(16)  # fmt: skip
FAR_PLANES = 3  # the first ones


class Grid(NamedTuple):
    planes: kl.Pointer  # (items, ring, PLANES, pitch)
    coarse: kl.Pointer  # (items, rows / COARSE, FAR_PLANES, coarse pitch)
    evidence: kl.Pointer  # bytes, (items, CELL * ring, the piece's width)
    top: int  # the piece's corner, in pixels from the grid's
    left: int
    rows: int
    chunks: int  # of 32 cells, in a row
    ring: int  # how many rows the planes hold
    wrap: int  # a mask that takes a row to its place there

    @classmethod
    def over(cls, device: Device, data: Observations, room: int) -> "Grid":
        """With a ring of about `room` bytes."""
        side = CELL * COARSE
        top, left = side + data.top % side, side + data.left % side
        rows = COARSE * -(-(top + data.height + side) // side)
        chunks = -(-(left + data.width + side) // (CELL * kl.LANES))
        ring = room // (data.items * ring_row_bytes(data.width))
        ring = rows if ring >= rows else min(1 << max(ring, 4 * COARSE).bit_length() - 1, rows)
        wrap = ring - 1 if ring < rows else -1
        planes = data.items * ring * PLANES * _pitch(chunks)
        coarse = data.items * rows // COARSE * FAR_PLANES * _coarse_pitch(chunks)
        fine, far = (device.scratch(size + 2 * _PAD, np.float32) for size in (planes, coarse))
        evidence = device.scratch(data.items * CELL * ring * data.width, np.uint8)
        return cls(fine, far, evidence, top, left, rows, chunks, ring, wrap)


def ring_row_bytes(width: int) -> int:
    return (width + CELL * kl.LANES) * (PLANES + CELL)


@kl.element
def _pitch(chunks: int) -> int:
    """An odd number of chunks, or the planes would crowd into a few sets of the cache."""
    return (chunks | 1) * kl.LANES


@kl.element
def _coarse_pitch(chunks: int) -> int:
    return (chunks + COARSE - 1) // COARSE * kl.LANES


class Line(NamedTuple):
    """One row of cells, from some column on."""

    first: kl.Pointer
    pitch: int


@kl.element
def line_at(grid: Grid, item: int, row: int) -> Line:
    pitch = _pitch(grid.chunks)
    return Line(
        grid.planes + (_PAD + (item * grid.ring + (row & grid.wrap)) * PLANES * pitch), pitch
    )


@kl.element
def coarse_line_at(grid: Grid, item: int, row: int) -> Line:
    pitch = _coarse_pitch(grid.chunks)
    start = (item * (grid.rows // COARSE) + row) * FAR_PLANES * pitch
    return Line(grid.coarse + (_PAD + start), pitch)


@kl.element
def cells_at(line: Line, plane: int, column: int) -> kl.Pointer:
    return line.first + (plane * line.pitch + column)


@kl.element
def read_cells(line: Line, plane: int, column: int) -> kl.Lanes:
    return kl.load(cells_at(line, plane, column), _NEXT, 0, kl.LANES)


class Rows(NamedTuple):
    """The rows of the grid that one launch works on, each in a number of parts."""

    first: int
    length: int
    parts: int
    part_size: int


class Task(NamedTuple):
    item: int
    row: int
    start: int
    stop: int


@kl.element
def task_of(rows: Rows, index: int, size: int) -> Task:
    line, start = index // rows.parts, index % rows.parts * rows.part_size
    return Task(
        line // rows.length,
        rows.first + line % rows.length,
        start,
        min(start + rows.part_size, size),
    )


def whole_plane(grid: Grid, which: int, data: Observations) -> Array:
    """The cells of a whole scene, from a ring that holds every row."""
    planes = grid.planes[_PAD:-_PAD].reshape(data.items, grid.rows, PLANES, -1)
    rows, columns = (slice(COARSE, COARSE + -(-size // CELL)) for size in (data.height, data.width))
    return planes[:, rows, which, columns]
