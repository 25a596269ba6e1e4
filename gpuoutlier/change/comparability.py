"""Whether two images show the same scene at all, told from the sampled blocks.

A regression explains any pair after a fashion, so a covered lens would pass for an unchanged scene.
A pair is incomparable if it has structure and shares none of it, or if it is not registered.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..backend.logarithms import log2
from . import bands as trait
from .bands import Bands, DescribedSample
from .columns import Table, chunk_of, extent, mean, quantile, total
from .misregistration import evidence_of_shift
from .sample import CELL, Sample

Verdict = Literal["unchanged", "changed", "incomparable"]
SHARED, FEATURELESS, BLANK_IMAGE, BLANK_REFERENCE, UNRELATED, SHIFTED = range(6)
REASONS = {
    BLANK_IMAGE: "the image shows none of the reference's detail, as behind a cover or a cloud",
    BLANK_REFERENCE: "the reference shows none of the image's detail, as behind a cover or a cloud",
    UNRELATED: "the two have no detail in common: they show different things, or lie far apart",
    SHIFTED: "the image is shifted, turned or zoomed by several pixels, so it must be aligned",
}


class Bars(NamedTuple):
    """`python -m bench.verdict_tuning` refits them."""

    agreement: float = 5.5  # in standard errors, for a full sample
    power: float = 0.3  # of a smaller sample's share, which can show less
    blank_agreement: float = 3.8  # the least, if only one of the two has structure
    structure: float = 1.55  # in what white noise would give
    shift: float = 5.5  # in standard errors


BARS = Bars()
FINDING = kl.layout(
    kind=float, blocks=float, agreement=float, reference=float, image=float, is_constant=float,
    shift=float,
)  # fmt: skip

_FEWEST, _FULL = 32, 1024  # blocks
_CONVINCING = 7.0  # No more is asked if the detail within the blocks agrees this well.
_OF_REFERENCE, _OF_IMAGE = 0.7, 0.5  # quantiles of structure: objects may cover half of an image
_FAINT = 0.03  # of a band's spread: what uneven light leaves
_GROUPS, _BANDS_A_GROUP = 3, 2
_FEATURES = kl.Fixed(2 * (_GROUPS + 1))  # of each side: the groups' means, and the texture
_CELLS = kl.Fixed(4)
_WILDEST = 4096.0

# A block's columns. A detail is one of three Haar contrasts between its cells, for each group.
_WEIGHT, _Y, _X, _SPARE, _NOISE = range(5)
_LEVELS = _NOISE + 2
_RELIEF = _LEVELS + _FEATURES + 0  # the levels, less those of the blocks around
_DETAILS = _RELIEF + _FEATURES + 0
_COLUMNS = _DETAILS + 2 * _GROUPS * 3


def verdict_of(reason: str | None, has_changes: bool) -> Verdict:
    return "incomparable" if reason else "changed" if has_changes else "unchanged"


def assess(device: Device, described: DescribedSample) -> Array:
    """A `FINDING` for each item."""
    sample, _, bands = described
    findings = device.records(sample.items, FINDING)
    room = device.scratch(sample.items * sample.chunks * _COLUMNS * kl.LANES, np.float32)
    device.run(
        compare_structure, sample.items, sample, bands, BARS, room, findings,
        cost=6000 * sample.chunks,
    )  # fmt: skip
    return findings


@kl.element
def _describe_group(
    pixels: kl.Pointer, pitch: int, frames: kl.Pointer, first: int, count: int, cells: kl.Pointer
) -> kl.Lanes:
    """Sets the four cells' means of a few of these bands, and returns the variance within them."""
    taken, variance = min(count, _BANDS_A_GROUP), kl.lanes(0, np.float32)
    for cell in range(4):
        sums, squares = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
        present = kl.lanes(0, np.float32)
        for k in range(CELL * CELL):
            pixel, value = pixels + (cell * CELL * CELL + k) * pitch, kl.lanes(0, np.float32)
            for number in range(taken):
                band = first + (2 * number + 1) * count // (2 * taken)
                standard = (pixel[band] - frames[2 * band]) * frames[2 * band + 1]
                value += kl.cast(min(max(standard, -_WILDEST), _WILDEST), np.float32)
            valid = kl.cast(pixel[pitch - 1], np.float32)
            value *= valid * (1 / taken)
            sums, squares, present = sums + value, squares + value * value, present + valid
        cells[cell] = kl.where(present > 0, sums / max(present, 1), math.nan)
        variance += max(squares - sums * sums / max(present, 1), 0) / max(present, 1)
    return variance * 0.25


@kl.element
def _describe_blocks(sample: Sample, frames: kl.Pointer, item: int, table: Table) -> None:
    pitch, cells = sample.bands + 1, kl.local(_CELLS, np.float32)
    for chunk in kl.spread(table.chunks):
        row, number = chunk_of(table, chunk), item * table.chunks + chunk
        pixels = kl.as_lanes(sample.pixels) + number * 4 * CELL * CELL * pitch
        corner = kl.as_lanes(sample.corners) + (number + item * table.chunks)
        row[_Y], row[_X] = kl.cast(corner[0], np.float32), kl.cast(corner[table.chunks], np.float32)
        for side in range(2):
            start = side * sample.reference_bands
            count = sample.bands - start if side == 1 else sample.reference_bands + 0
            levels, variance = row + (_LEVELS + side * (_GROUPS + 1)), kl.lanes(0, np.float32)
            for group in range(_GROUPS):
                first = group * count // _GROUPS
                if group == 0 or count > 1:
                    own = max((group + 1) * count // _GROUPS - first, 1)
                    variance += _describe_group(pixels, pitch, frames, start + first, own, cells)
                level = (cells[0] + cells[1] + cells[2] + cells[3]) * 0.25
                whole, details = level == level, row + (_DETAILS + 3 * (side * _GROUPS + group))
                levels[group] = kl.where(whole, level, 0)
                row[_WEIGHT] = kl.cast(whole, np.float32)
                for k in range(3):
                    details[k] = kl.where(whole, (cells[0] + cells[k + 1]) * 0.5 - level, 0)
            levels[_GROUPS] = variance
    kl.block_sync()


@kl.subroutine
def _soften(table: Table, first: int, count: int, step: int) -> None:
    """Brings `count` runs of `step` columns within 1 in size, so that no edge outvotes the rest."""
    for run in range(count):
        start = first + run * step
        for chunk in kl.spread(table.chunks):
            row = chunk_of(table, chunk)
            row[_SPARE] = math.sqrt(abs(row[start]))
        root = mean(table, _SPARE, _WEIGHT)
        for chunk in kl.spread(table.chunks):
            row = chunk_of(table, chunk)
            for k in range(start, start + step):
                row[k] /= math.sqrt(row[k] * row[k] + (root * root * root * root + 1e-12))


@kl.subroutine
def _agreement(table: Table, first: int, count: int, step: int) -> float:
    """The most by which one of the reference's runs goes with one of the image's, or against it."""
    _soften(table, first, 2 * count, step)
    best = 0.0
    for pair in range(count * count):
        u, v = first + pair // count * step, first + (count + pair % count) * step
        sums, squares = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
        for chunk in kl.spread(table.chunks):
            row, product = chunk_of(table, chunk), kl.lanes(0, np.float32)
            for k in range(step):
                product += row[u + k] * row[v + k] * row[_WEIGHT]
            sums, squares = sums + product, squares + product * product
        best = max(best, abs(kl.block_sum(sums)) / math.sqrt(kl.block_sum(squares) + 1e-9))
    return best


@kl.element
def _measure_noise(table: Table) -> None:
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        for side in range(2):
            squares = kl.lanes(0, np.float32)
            for k in range(3):
                details = row + (_DETAILS + 3 * side * _GROUPS + k)
                grey = (details[0] + details[3] + details[6]) * (1 / _GROUPS)
                squares += grey * grey
            row[_NOISE + side] = math.sqrt(squares * (1 / 3))


@kl.element
def _measure_relief(table: Table, numbers: kl.Pointer, blocks: float) -> None:
    """Uneven light and a sky's gradient drop out, and the blocks become nearly independent."""
    down, across = extent(table, _Y, _WEIGHT), extent(table, _X, _WEIGHT)
    reach = 2 * (down.high - down.low + 8) * (across.high - across.low + 8) / blocks
    for side in range(2):
        texture = _LEVELS + side * (_GROUPS + 1) + _GROUPS
        floor = 0.1 * quantile(table, texture, _WEIGHT, 0.5) + 1e-6
        for chunk in kl.spread(table.chunks):
            chunk_of(table, chunk)[texture] = log2(chunk_of(table, chunk)[texture] + floor)
    kl.block_sync()
    sums = kl.local(_FEATURES, np.float32)
    for chunk in kl.spread(table.chunks):
        row, weights = chunk_of(table, chunk), kl.lanes(1e-30, np.float32)
        for k in range(_FEATURES):
            sums[k] = 0.0
        for block in range(table.chunks * kl.LANES):
            other = numbers + (block // kl.LANES * table.pitch * kl.LANES + block % kl.LANES)
            y, x = row[_Y] - other[_Y * kl.LANES], row[_X] - other[_X * kl.LANES]
            near = 1 / (1 + (y * y + x * x) * (1 / reach))
            weight = kl.where(near < 1, near * near * near * other[_WEIGHT * kl.LANES], 0)
            weights += weight
            for k in range(_FEATURES):
                sums[k] += weight * (row[_LEVELS + k] - other[(_LEVELS + k) * kl.LANES])
        for k in range(_FEATURES):
            row[_RELIEF + k] = sums[k] / weights


@kl.element
def _structure(table: Table, side: int, traits: kl.Pointer, share: float) -> float:
    """JPEG leaves a plain wall in flat blocks a step apart. Two levels are a step apart too."""
    for chunk in kl.spread(table.chunks):
        row = chunk_of(table, chunk)
        relief = row + (_RELIEF + side * (_GROUPS + 1))
        row[_SPARE] = abs(relief[0] + relief[1] + relief[2]) * (1 / _GROUPS)
    step = min(traits[trait.STEP], 0.05 * traits[trait.LIFT])
    noise = quantile(table, _NOISE + side, _WEIGHT, 0.5)
    if_white = 1.2 * share / (1 - share / 2) * max(noise, 0.5 * step + _FAINT)
    return quantile(table, _SPARE, _WEIGHT, share) / if_white


@kl.element
def kind_of(
    bars: Bars, blocks: float, agreement: float, reference: float, image: float, is_constant: float,
    shift: float,
) -> int:  # fmt: skip
    """A constant image shows nothing. A constant reference may be a design: level ground, say."""
    kind, needed = FEATURELESS, bars.agreement * math.pow(blocks / _FULL, bars.power)
    if min(reference, image) > bars.structure:
        kind = UNRELATED
    else:
        needed = max(needed, bars.blank_agreement)
        if is_constant > 0 or reference > bars.structure:
            kind = BLANK_IMAGE
        elif image > bars.structure:
            kind = BLANK_REFERENCE
    return SHIFTED if shift > bars.shift else SHARED if agreement >= needed else kind


@kl.kernel(kl.Scope.BLOCK, compact=True)
def compare_structure(
    item: int, sample: Sample, bands: Bands, bars: Bars, room: kl.Pointer, findings: kl.Pointer
) -> None:
    numbers = room + item * sample.chunks * _COLUMNS * kl.LANES
    table = Table(kl.as_lanes(numbers), _COLUMNS, sample.chunks)
    _describe_blocks(sample, bands.frames + 2 * item * sample.bands, item, table)
    _measure_noise(table)
    blocks, reference, image, constant = total(table, _WEIGHT), 0.0, 0.0, 0.0
    agreement = _agreement(table, _DETAILS, _GROUPS, 3)
    if agreement < _CONVINCING:
        varies = quantile(table, _NOISE, _WEIGHT, 0.5) > 0
        constant = 1.0 if varies and extent(table, _NOISE + 1, _WEIGHT).high == 0 else 0.0
        if blocks >= _FEWEST:
            _measure_relief(table, numbers, blocks)
            traits = bands.traits + item * sample.bands * trait.TRAITS
            reference = _structure(table, 0, traits, _OF_REFERENCE)
            traits = traits + sample.reference_bands * trait.TRAITS
            image = _structure(table, 1, traits, _OF_IMAGE)
            agreement = max(agreement, _agreement(table, _RELIEF, _GROUPS + 1, 1))
    shift = evidence_of_shift(sample, bands.frames + 2 * item * sample.bands, item)
    finding = kl.as_records(findings, FINDING)[item]
    if kl.leader():
        finding.blocks, finding.agreement, finding.is_constant = blocks, agreement, constant
        finding.reference, finding.image, finding.shift = reference, image, shift
        finding.kind = kind_of(bars, blocks, agreement, reference, image, constant, shift)
