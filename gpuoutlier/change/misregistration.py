"""Whether the image lies several pixels off the reference, told from the sampled blocks.

Two lines of pixels look more alike the nearer they are in the scene. So if a block's first line in
the reference matches its last line in the image best, the image has moved over half a block.
"""

import math

import numpy as np

from ..backend import language as kl
from .sample import CELL, Sample
from .sampling_region import BLOCK

_LAST, _NEAR = BLOCK - 1, 2  # A shift of up to 4.5 pixels lies closer to the near line.
_WORTH_CHECKING = 3.0  # standard errors
_WILDEST = 4096.0


@kl.element
def _pixel(block: kl.Pointer, pitch: int, way: int, line: int, along: int) -> kl.Pointer:
    """The ways are right, left, down and up."""
    place = _LAST - line if (way & 1) != 0 else line
    row, column = along if way < 2 else place, place if way < 2 else along
    cell = row // CELL * 2 + column // CELL
    return block + ((cell * CELL + column % CELL) * CELL + row % CELL) * pitch


@kl.element
def _standard(pixel: kl.Pointer, frames: kl.Pointer, band: int) -> kl.Lanes:
    value = (pixel[band] - frames[2 * band]) * frames[2 * band + 1]
    return kl.cast(min(max(value, -_WILDEST), _WILDEST), np.float32)


@kl.element
def _misfit(
    sample: Sample, frames: kl.Pointer, block: kl.Pointer, way: int, first: int, second: int,
    centred: int,
) -> kl.Lanes:  # fmt: skip
    """Of a line of each image, in their middle bands. NaN if one has a gap."""
    pitch, offset, sums = sample.bands + 1, kl.lanes(0, np.float32), kl.lanes(0, np.float32)
    for turn in range(1 - centred, 2):
        offset, sums = sums * (1 / BLOCK), kl.lanes(0, np.float32)
        for along in range(BLOCK):
            u, v = _pixel(block, pitch, way, first, along), _pixel(block, pitch, way, second, along)
            gap = _standard(u, frames, sample.reference_bands // 2) - offset
            gap -= _standard(v, frames, (sample.reference_bands + sample.bands) // 2)
            gap = kl.where(u[pitch - 1] * v[pitch - 1] > 0, gap, math.nan)
            sums += gap if turn == 0 else abs(gap)
    return sums


@kl.subroutine
def _advantage(
    sample: Sample, frames: kl.Pointer, item: int, way: int, first: int, second: int, centred: int
) -> float:
    """By how many standard errors the farthest lines match better than these, at either end."""
    sums, squares = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
    for chunk in kl.spread(sample.chunks):
        number = item * sample.chunks + chunk
        block = kl.as_lanes(sample.pixels) + number * BLOCK * BLOCK * (sample.bands + 1)
        far, rivals = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
        for k in range(3):
            u = 0 if k == 0 else first if k == 1 else _LAST - second
            v = _LAST if k == 0 else second if k == 1 else _LAST - first
            misfit = _misfit(sample, frames, block, way, u, v, centred)
            far, rivals = misfit if k == 0 else far, rivals if k == 0 else rivals + 0.5 * misfit
        gain = (rivals - far) / (rivals + far + 1e-6)
        gain = kl.where(gain == gain, gain, 0)
        sums, squares = sums + gain, squares + gain * gain
    return kl.block_sum(sums) / math.sqrt(kl.block_sum(squares) + 1e-9)


@kl.element
def evidence_of_shift(sample: Sample, frames: kl.Pointer, item: int) -> float:
    """In standard errors: the weakest of three tests, along the axis where it is strongest."""
    most = 0.0
    for axis in range(2):
        # Inverted contrast, as between two sensors, favours the far lines in both directions.
        lean = _advantage(sample, frames, item, 2 * axis, _LAST, 0, 0)
        way, evidence = 2 * axis + (1 if lean < 0 else 0), abs(lean)
        for centred in range(2):  # On a ramp, a change of level alone would pass for a shift.
            if evidence > _WORTH_CHECKING:
                nearer = _advantage(sample, frames, item, way, 0, _NEAR, centred)
                evidence = min(evidence, (1 + centred) * nearer)
        most = max(most, evidence)
    return most
