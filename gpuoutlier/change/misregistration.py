"""Whether the image lies several pixels off the reference, told from the sampled blocks.

Two lines of pixels look more alike the nearer they are in the scene. So if a block's first line in
the reference matches its last line in the image best, the image has moved over half a block there.
"""

import math
from typing import NamedTuple

import numpy as np

from ..backend import language as kl
from .sample import CELL, Sample
from .sampling_region import BLOCK

_LAST, _NEAR = BLOCK - 1, 2  # A shift of up to 4.5 pixels lies closer to the near line.
_WORTH_CHECKING = 3.0  # standard errors
_WILDEST = 4096.0
# How a shift varies: not at all; or with the row or the column, as in a turn or a zoom.
_PATTERNS = kl.Fixed(3)


class Blocks(NamedTuple):
    """Those of one item."""

    sample: Sample
    frames: kl.Pointer
    item: int
    middle_row: float
    middle_column: float


@kl.element
def _pixel(blocks: Blocks, chunk: int, way: int, line: int, along: int) -> kl.Pointer:
    """The ways are right, left, down and up."""
    place = _LAST - line if (way & 1) != 0 else line
    row, column = along if way < 2 else place, place if way < 2 else along
    cell = 4 * (blocks.item * blocks.sample.chunks + chunk) + row // CELL * 2 + column // CELL
    number = (cell * CELL + column % CELL) * CELL + row % CELL
    return kl.as_lanes(blocks.sample.pixels) + number * (blocks.sample.bands + 1)


@kl.element
def _corner(sample: Sample, item: int, chunk: int, axis: int) -> kl.Lanes:
    return kl.cast(
        kl.as_lanes(sample.corners)[(2 * item + axis) * sample.chunks + chunk], np.float32
    )


@kl.element
def _motion(blocks: Blocks, chunk: int, pattern: int) -> kl.Lanes:
    """Each block's share of it, with its sign."""
    middle = blocks.middle_row if pattern == 1 else blocks.middle_column
    place = _corner(blocks.sample, blocks.item, chunk, max(pattern - 1, 0)) - middle
    return kl.lanes(1, np.float32) if pattern == 0 else place * (1 / (middle + 1))


@kl.element
def _standard(pixel: kl.Pointer, frames: kl.Pointer, band: int) -> kl.Lanes:
    value = (pixel[band] - frames[2 * band]) * frames[2 * band + 1]
    return kl.cast(min(max(value, -_WILDEST), _WILDEST), np.float32)


@kl.element
def _misfit(
    blocks: Blocks, chunk: int, way: int, first: int, second: int, centred: int
) -> kl.Lanes:
    """Of a line of each image, in their middle bands. NaN if one has a gap."""
    sample, offset, sums = blocks.sample, kl.lanes(0, np.float32), kl.lanes(0, np.float32)
    for turn in range(1 - centred, 2):
        offset, sums = sums * (1 / BLOCK), kl.lanes(0, np.float32)
        for along in range(BLOCK):
            u, v = (
                _pixel(blocks, chunk, way, first, along),
                _pixel(blocks, chunk, way, second, along),
            )
            gap = _standard(u, blocks.frames, sample.reference_bands // 2) - offset
            gap -= _standard(v, blocks.frames, (sample.reference_bands + sample.bands) // 2)
            gap = kl.where(u[sample.bands] * v[sample.bands] > 0, gap, math.nan)
            sums += gap if turn == 0 else abs(gap)
    return sums


@kl.element
def _gain(rival: kl.Lanes, far: kl.Lanes) -> kl.Lanes:
    """Within 1, so that no edge outvotes the rest."""
    gain = (rival - far) / (rival + far + 1e-6)
    return kl.where(gain == gain, gain, 0)


@kl.element
def _standard_errors(sums: kl.Lanes, squares: kl.Lanes) -> float:
    return kl.block_sum(sums) / math.sqrt(kl.block_sum(squares) + 1e-9)


@kl.subroutine
def _far_over_near(blocks: Blocks, way: int, pattern: int, centred: int) -> float:
    """How much better the farthest lines match than near ones, at either end of a block."""
    sums, squares = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
    for chunk in kl.spread(blocks.sample.chunks):
        for back in range(min(pattern, 1) + 1):
            far, near = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
            for k in range(3):
                first, second = _LAST - _NEAR if k == 2 else 0, _NEAR if k == 1 else _LAST
                misfit = _misfit(blocks, chunk, way ^ back, first, second, centred)
                far, near = misfit if k == 0 else far, near if k == 0 else near + 0.5 * misfit
            gain = _gain(near, far) * max(_motion(blocks, chunk, pattern) * (1 - 2 * back), 0)
            sums, squares = sums + gain, squares + gain * gain
    return _standard_errors(sums, squares)


@kl.element
def evidence_of_shift(sample: Sample, frames: kl.Pointer, item: int) -> float:
    """In standard errors: the weakest of three tests, for the motion that has the most."""
    rows, columns = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
    for chunk in kl.spread(sample.chunks):
        rows = max(rows, _corner(sample, item, chunk, 0))
        columns = max(columns, _corner(sample, item, chunk, 1))
    blocks = Blocks(sample, frames, item, 0.5 * kl.block_max(rows), 0.5 * kl.block_max(columns))
    sums, squares, most = kl.local(_PATTERNS, np.float32), kl.local(_PATTERNS, np.float32), 0.0
    for axis in range(2):
        for pattern in range(_PATTERNS):
            sums[pattern], squares[pattern] = 0.0, 0.0
        # One way against the other, since inverted contrast favours the far lines both ways.
        for chunk in kl.spread(sample.chunks):
            back = _misfit(blocks, chunk, 2 * axis, _LAST, 0, 0)
            gain = _gain(back, _misfit(blocks, chunk, 2 * axis, 0, _LAST, 0))
            for pattern in range(_PATTERNS):
                own = gain * _motion(blocks, chunk, pattern)
                sums[pattern] += own
                squares[pattern] += own * own
        for pattern in range(_PATTERNS):
            lean = _standard_errors(sums[pattern], squares[pattern])
            way, evidence = 2 * axis + (1 if lean < 0 else 0), abs(lean)
            for centred in range(2):  # On a ramp, a change of level alone would pass for a shift.
                if evidence > _WORTH_CHECKING:
                    nearer = _far_over_near(blocks, way, pattern, centred)
                    evidence = min(evidence, (1 + centred) * nearer)
            most = max(most, evidence)
    return most
