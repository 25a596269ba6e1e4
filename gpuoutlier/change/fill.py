"""Fill that nobody declared: values that stand for no data, told from a sample of the others."""

import functools
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, Strided, language as kl, to_host
from ..morphology.bits import Layout, locate
from ..regression.observations import LARGEST, Observations, Place, read, weight_at
from .columns import Table, chunk_of, extent, quantile, total
from .sample import FULL_16_BITS, Sample, draw_sample
from .sampling_region import BORDER_SLOTS
from .scene import Piece, Scene, Whole

# The usual ones, highest first. NetCDF's defaults are the odd ones, 65535 and 9.97e36.
SENTINELS = (-999, -9999, -32767, -32768, -99999, -999999, -2147483647)
HUGE = 1e19
_SENTINELS = len(SENTINELS)
_STRAYS = 0.002  # of the other values: hot pixels, or those that resampling has mixed with fill

# An image's rule: the sentinels at or below the first value are fill, as are values of the
# second's size and beyond, and pixels that have the third, unless it is negative, in every band.
_BELOW, _BEYOND, _EDGE, _IN_SAMPLE, _RULE = range(5)
_SEEN = _SENTINELS + 2  # one flag for each sentinel, for huge values and for the edge's fill
_LOW, _HIGH, _SIZE, _GAP, _VALID, _OTHER, _HAS_GAP, _COLUMNS = range(8)


class Fills(NamedTuple):
    rules: kl.Pointer  # (items, 2, _RULE), the reference's first
    seen: kl.Pointer  # (items, 2, _SEEN), set as fill is met
    sentinels: kl.Pointer
    signed: kl.Fixed  # whether either image's type could hold one

    @classmethod
    def inferred(cls, device: Device, sample: Sample) -> "Fills":
        xp, images = device.xp, 2 * sample.items
        seen = xp.zeros((sample.items, 2, _SEEN), np.int32)
        fills = cls(
            xp.empty((sample.items, 2, _RULE), np.float32), seen, _sentinels(device), sample.signed
        )
        room = device.scratch(images * 4 * sample.chunks * _COLUMNS * kl.LANES, np.float32)
        device.run(infer_fill, images, sample, fills, room, cost=sample.chunks * 300)
        return fills

    def without(self, device: Device, piece: Piece) -> Piece:
        """The piece, with its fill not valid."""
        data = piece.observations(device)
        layout = Layout.of((data.items, data.height, data.width), (0, 0))
        valid = device.xp.empty((*layout[:3], 1), bool)
        cost = 30 + 0.1 * layout.span_pixels * (data.x.bands + data.y.bands)
        device.run(mark_present, layout.spans, data, layout, self, valid, cost=cost)
        return piece._replace(valid=valid)

    def notes(self, names: tuple[str, str] = ("the reference", "the image")) -> list[str]:
        """On the fill that has been met so far in the first pair."""
        notes = []
        for name, rule, seen in zip(
            names, to_host(self.rules)[0], to_host(self.seen)[0], strict=True
        ):
            kinds = [*map(str, SENTINELS), f"{HUGE:g} or more in size", f"{rule[_EDGE]:.0f}"]
            if found := " or ".join(kind for kind, met in zip(kinds, seen, strict=True) if met):
                notes.append(f"{name} has undeclared fill ({found}), which was taken as no data")
        return notes


@functools.cache
def _sentinels(device: Device) -> Array:
    return device.constant(np.array(SENTINELS, np.float32))


def sample_without_fill(device: Device, scene: Scene) -> tuple[Sample, Fills]:
    sample = draw_sample(device, scene)
    fills = Fills.inferred(device, sample)
    if to_host(fills.rules)[..., _IN_SAMPLE].any():  # This waits for the device.
        sample = draw_sample(device, scene, functools.partial(fills.without, device))
    return sample, fills


def without_fill(device: Device, scene: Whole) -> tuple[Array | None, Fills]:
    """Where a scene is valid, for steps that would otherwise mix its fill into the data."""
    fills, piece = Fills.inferred(device, draw_sample(device, scene)), scene.piece
    if not fills.signed and (to_host(fills.rules)[..., _EDGE] < 0).all():
        return piece.valid, fills
    valid = fills.without(device, piece).valid
    return valid if to_host(fills.seen).any() else piece.valid, fills


@kl.element
def _note(found: kl.Lanes, seen: kl.Pointer) -> kl.Lanes:
    if kl.ballot(found) != 0:
        kl.store(seen, 0, 1, kl.lanes(1, np.int32))
    return found


@kl.element
def _is_fill(
    array: Strided, place: Place, width: int, valid: kl.Lanes, fills: Fills, image: int
) -> kl.Lanes:
    rule, seen = fills.rules + image * _RULE, fills.seen + image * _SEEN
    found = valid & ~valid
    if fills.signed != 0:
        for band in range(array.bands):
            value = kl.cast(read(array, place, band, width), np.float32)
            suspect = valid & ((value <= rule[_BELOW]) | (abs(value) >= rule[_BEYOND]))
            if kl.ballot(suspect) != 0:
                found |= _note(suspect & (abs(value) >= rule[_BEYOND]), seen + _SENTINELS)
                for k in range(_SENTINELS):
                    found |= _note(suspect & (value == fills.sentinels[k]), seen + k)
    if float(rule[_EDGE]) >= 0:
        everywhere = valid
        for band in range(array.bands):
            everywhere &= kl.cast(read(array, place, band, width), np.float32) == rule[_EDGE]
        found |= _note(everywhere, seen + (_SENTINELS + 1))
    return found


@kl.element
def may_have_gaps(data: Observations, fills: Fills, item: int) -> bool:
    """Whether `is_present` can be false inside a row."""
    if data.weighted + fills.signed + data.x.missable + data.y.missable != 0:
        return True
    rules = fills.rules + 2 * item * _RULE
    return rules[_EDGE] > -1 or rules[_RULE + _EDGE] > -1


@kl.element
def is_present(data: Observations, place: Place, fills: Fills, item: int) -> kl.Lanes:
    """Valid, not fill, and inside the row, which may begin within these 32 columns."""
    valid = (weight_at(data, place, np.float32) > 0) & (kl.lane_index() >= -place.column)
    in_reference = _is_fill(data.y, place, data.width, valid, fills, 2 * item)
    return valid & ~in_reference & ~_is_fill(data.x, place, data.width, valid, fills, 2 * item + 1)


@kl.kernel(kl.Scope.WARP)
def mark_present(
    index: int, data: Observations, layout: Layout, fills: Fills, valid: kl.Pointer
) -> None:
    span = locate(layout, index)
    for step in range((span.length + kl.LANES - 1) // kl.LANES):
        place = Place(span.item, span.row, span.column + step * kl.LANES)
        present = is_present(data, place, fills, span.item)
        kl.store(valid + span.pixel, step * kl.LANES, span.length, present)


@kl.element
def _sort_probes(sample: Sample, image: int, fills: Fills, table: Table) -> None:
    """Sets the ordinary pixels apart from any that may be fill, and measures them."""
    item, p = image // 2, sample.reference_bands
    first, last = (image & 1) * p, p + (image & 1) * (sample.bands - p)
    for chunk in kl.spread(table.chunks):
        probe = kl.as_lanes(sample.probes) + (item * table.chunks + chunk) * (sample.bands + 1)
        row, other = chunk_of(table, chunk), probe[sample.bands] > 0
        low, high = kl.lanes(LARGEST, np.float32), kl.lanes(-LARGEST, np.float32)
        for band in range(first, last):
            value = kl.cast(probe[band], np.float32)
            low, high = min(low, value), max(high, value)
            for k in range(_SENTINELS):
                other &= value != fills.sentinels[k]
        size = max(high, -low)
        other &= (size > 0) & (size < HUGE) & ((low != FULL_16_BITS) | (high != FULL_16_BITS))
        row[_LOW], row[_HIGH], row[_SIZE] = low, high, size
        row[_VALID], row[_OTHER] = (
            kl.cast(probe[sample.bands], np.float32),
            kl.cast(other, np.float32),
        )
    kl.block_sync()


@kl.element
def _count_between(border: kl.Pointer, low: float, high: float) -> float:
    counts = kl.lanes(0, np.float32)
    for chunk in kl.spread(BORDER_SLOTS // kl.LANES):
        sizes = kl.as_lanes(border)[chunk]
        counts += kl.cast((sizes >= low) & (sizes <= high), np.float32)
    return kl.block_sum(counts)


@kl.element
def _clear_of_zero(table: Table, border: kl.Pointer) -> bool:
    """Whether the ordinary values vary as measurements do, and stop well short of zero."""
    pairs, zeros = kl.lanes(0, np.float32), kl.lanes(0, np.float32)
    for chunk in kl.spread(table.chunks):
        row, next_cell = chunk_of(table, chunk), chunk_of(table, chunk ^ 1)
        both, gap = row[_OTHER] * next_cell[_OTHER], abs(row[_SIZE] - next_cell[_SIZE])
        row[_GAP], row[_HAS_GAP] = gap, kl.where(gap > 0, both, 0)
        pairs, zeros = pairs + both, zeros + kl.where(row[_SIZE] == 0, row[_VALID], 0)
    varies = total(table, _HAS_GAP) > 0.5 * kl.block_sum(pairs)
    strays = min(_STRAYS, 0.1 * kl.block_sum(zeros) / total(table, _OTHER))
    darkest, step = quantile(table, _SIZE, _OTHER, strays), extent(table, _GAP, _HAS_GAP).low
    # The fewer the zeros, the likelier they are the tip of a shadow, so the wider the gap must be.
    at_border = _count_between(border, 0.0, 0.0)
    near = max(4 * step, quantile(table, _SIZE, _OTHER, 0.05) / min(1 + at_border, 8.0))
    fades = 4 * _count_between(border, 1e-30, near) > at_border
    return varies and darkest > near and not fades


@kl.kernel(kl.Scope.BLOCK)
def infer_fill(image: int, sample: Sample, fills: Fills, room: kl.Pointer) -> None:
    """With no ordinary pixel at all, as in a constant image, everything is data."""
    chunks = 4 * sample.chunks
    table = Table(kl.as_lanes(room) + image * chunks * _COLUMNS, _COLUMNS, chunks)
    _sort_probes(sample, image, fills, table)
    below, beyond, edge = -LARGEST, LARGEST, -1.0
    if total(table, _OTHER) > 0:
        low = quantile(table, _LOW, _OTHER, _STRAYS)
        high = quantile(table, _HIGH, _OTHER, 1 - _STRAYS)
        for k in range(_SENTINELS):
            sentinel = float(fills.sentinels[k])
            if low - sentinel > min(-sentinel / 2, (high - low) / 4):
                below = max(below, sentinel)
        if max(high, -low) < 1e-4 * HUGE:
            beyond = HUGE
        border = sample.border + image * BORDER_SLOTS
        if _count_between(border, FULL_16_BITS, FULL_16_BITS) > 0 and high < FULL_16_BITS / 2:
            edge = FULL_16_BITS
        if _count_between(border, 0.0, 0.0) > 0 and _clear_of_zero(table, border):
            edge = 0.0
    sampled = kl.lanes(0, np.float32)
    for chunk in kl.spread(chunks):
        row = chunk_of(table, chunk)
        is_edge = (row[_LOW] == edge) & (row[_HIGH] == edge)
        is_fill = is_edge | (row[_LOW] <= below) | (row[_SIZE] >= beyond)
        sampled += kl.where(is_fill, row[_VALID] - row[_OTHER], 0)
    count, rule = kl.block_sum(sampled), fills.rules + image * _RULE
    if kl.leader():
        rule[_BELOW], rule[_BEYOND], rule[_EDGE], rule[_IN_SAMPLE] = below, beyond, edge, count
