"""Finds a shift roughly, by phase correlation of the gradients of two reduced copies."""

import importlib
import math
from typing import Any, NamedTuple

import numpy as np

from ...backend import Array, Device, language as kl
from .windows import Shape, Slope, floor_of, slope_at

_REACH = 0.36  # of the copy's side; beyond it, too little overlaps
# A clear peak, in root mean squares of the surface. Unrelated photographs reach 6, and JPEG's
# blocks in a blank frame 10. The smallest copies cannot reach the higher bar.
_CLEAR, _CLEAR_IF_TINY = 11.0, 7.0
_LEAST = 0.05  # of the usual gradient, where a copy is quite flat
_FAINT = 3.0  # times the quiet gradient: weaker ones are mostly noise or JPEG's blocks
_STEPS = 16  # to a cell
_PEAKS = 4
_BLOCK = 8  # cells
_DETAILED = 1.0  # the sum of squared gradients that a block needs to vote
_QUORUM = 0.03  # of the blocks, to overrule the highest peak
_AGREES = 0.5  # the correlation that wins a block's vote, if it is twice any other


class Gradients(NamedTuple):
    field: Array  # (items, 2, rows, columns)
    spectrum: Array

    @classmethod
    def of(cls, device: Device, copies: Array) -> "Gradients":
        """Of blurred copies, and at most 1 long, so that exposure and contrast do not matter."""
        shape = Shape(*copies.shape[1:])
        field = device.xp.empty((len(copies), 2, *shape[1:]), np.float32)
        cost = 5.0 * shape.rows * shape.columns
        device.run(find_directions, len(copies), copies, shape, field, cost=cost)
        return cls.of_field(device, field)

    @classmethod
    def of_field(cls, device: Device, field: Array) -> "Gradients":
        return cls(field, _fft(device).rfft2(field))


class Peaks(NamedTuple):
    """Each item's highest, as places in the surface; -1 for those that are not clear."""

    places: kl.Pointer
    votes: kl.Pointer  # (items, blocks): the peak that each block of the scene follows, or -1
    blocks: int


def correlate(device: Device, reference: Gradients, image: Gradients) -> Array:
    """Each item's shift in cells, or NaN if there is no clear peak."""
    xp, surface = device.xp, _surface(device, reference.spectrum, image.spectrum)
    items, rows, columns = surface.shape
    clear = _CLEAR if rows * columns >= 64 * 64 else _CLEAR_IF_TINY
    bars = clear * xp.sqrt((surface * surface).mean(axis=(1, 2)))

    shape, blocks = Shape(1, rows, columns), rows * columns // _BLOCK**2
    peaks = Peaks(xp.empty((items, _PEAKS), np.int64), xp.empty((items, blocks), np.int8), blocks)
    favoured = surface * _nearness(device, rows, columns)
    favoured = xp.ascontiguousarray(favoured).reshape(items, -1)
    for rank in range(_PEAKS):
        best = favoured.argmax(axis=1)
        device.run(take_peaks, items, surface, favoured, shape, best, bars, rank, peaks, cost=50)
    # A large, busy object that moved may give the highest peak, but less of the scene follows it.
    fields, shifts = (
        (reference.field, int(len(reference.field) == 1), image.field),
        xp.empty((items, 2)),
    )
    device.run(follow_peaks, items * blocks, *fields, shape, peaks, cost=200)
    device.run(place_peaks, items, surface, shape, peaks, shifts, cost=5 * blocks)
    return shifts


def highest_peaks(device: Device, references: Array, images: Array) -> tuple[Array, Array]:
    """For each of an item's fields of one kind with each of the other: a height and a whole shift.

    Fields are (items, count, 2, rows, columns). A peak need not be clear.
    """
    xp, fft, (items, _, _, rows, columns) = device.xp, _fft(device), images.shape
    surface = _surface(device, fft.rfft2(references)[:, None], fft.rfft2(images)[:, :, None])
    flat = surface.reshape(items, -1, rows * columns)
    usual = xp.sqrt((flat * flat).mean(axis=2) + 1e-30)
    flat *= _nearness(device, rows, columns).reshape(-1)
    place = flat.argmax(axis=2)
    down, across = place // columns, place % columns
    shifts = (down + rows // 2) % rows - rows // 2, (across + columns // 2) % columns - columns // 2
    return flat.max(axis=2) / usual, xp.stack(shifts, axis=2)


def _surface(device: Device, reference: Array, image: Array) -> Array:
    """From two spectra."""
    reference = reference.conj()
    cross = image[..., 0, :, :] * reference[..., 0, :, :]
    cross += image[..., 1, :, :] * reference[..., 1, :, :]
    size = abs(cross)
    # Only strong frequencies are levelled. Raising weak ones would raise noise and JPEG's grid.
    cross *= 1 / (size + (size.mean(axis=(-2, -1), keepdims=True) + 1e-20))
    # A negative peak counts too: one sensor may see dark what the other sees bright.
    return device.xp.ascontiguousarray(abs(_fft(device).irfft2(cross)))


def _fft(device: Device) -> Any:
    return importlib.import_module(f"{device.scipy}.fft")


def _nearness(device: Device, rows: int, columns: int) -> Array:
    """Of the equal peaks that a repeating pattern gives, the least shift should win."""

    def along(size: int) -> Array:
        steps = np.minimum(np.arange(size), size - np.arange(size)) / size
        return device.put(np.where(steps <= _REACH, 1 - steps, 0).astype(np.float32))

    return along(rows)[:, None] * along(columns)


@kl.element
def _length(slope: Slope) -> kl.Lanes:
    return math.sqrt(slope.down * slope.down + slope.across * slope.across)


@kl.kernel(kl.Scope.BLOCK)
def find_directions(item: int, copies: kl.Pointer, shape: Shape, field: kl.Pointer) -> None:
    size, chunks = shape.rows * shape.columns, shape.columns // kl.LANES
    copy = copies + item * size
    roots, levels, count = kl.lanes(0, np.float64), kl.lanes(0, np.float64), kl.lanes(0, np.float64)
    for row in kl.spread(shape.rows):
        for chunk in range(chunks):
            length = _length(slope_at(copy, shape, row, chunk * kl.LANES))
            value = kl.load(copy + row * shape.columns, 1, chunk * kl.LANES, shape.columns)
            roots += kl.where(length >= 0, math.sqrt(length), 0)
            levels += kl.where(abs(value) >= 0, abs(value), 0)
            count += kl.where(length >= 0, kl.lanes(1, np.float64), 0)
    found = max(kl.block_sum(count), 1.0)
    root = kl.block_sum(roots) / found
    rounding = 1e-12 * kl.block_sum(levels) / found  # Blurring a constant leaves this much.
    # A harmonic mean follows the quiet parts of the scene, however busy an object is.
    inverses = kl.lanes(0, np.float64)
    for row in kl.spread(shape.rows):
        for chunk in range(chunks):
            length = _length(slope_at(copy, shape, row, chunk * kl.LANES))
            inverses += kl.where(length >= 0, 1 / (length + _LEAST * root * root), 0)
    per_faint = kl.block_sum(inverses) / (found * _FAINT)
    for row in kl.spread(shape.rows):
        for chunk in range(chunks):
            slope = slope_at(copy, shape, row, chunk * kl.LANES)
            length, line = _length(slope), field + (2 * item * size + row * shape.columns)
            ratio = length * per_faint
            scale = ratio * ratio / (1 + ratio * ratio * ratio) * per_faint
            down = kl.where(length > rounding, slope.down * scale, 0)
            across = kl.where(length > rounding, slope.across * scale, 0)
            kl.store(line, chunk * kl.LANES, shape.columns, kl.cast(down, np.float32))
            kl.store(line + size, chunk * kl.LANES, shape.columns, kl.cast(across, np.float32))


@kl.element
def vertex(before: float, middle: float, after: float) -> float:
    """Of the parabola through three values, from the middle one."""
    return min(max((after - before) / (2 * max(2 * middle - before - after, 1e-30)), -0.5), 0.5)


@kl.element
def _summit(line: kl.Pointer, step: int, size: int, place: int) -> float:
    before = float(line[(place + size - 1) % size * step])
    fraction = vertex(before, float(line[place * step]), float(line[(place + 1) % size * step]))
    # Rounded, since the last bits of an FFT may depend on the size of the batch.
    return (place if 2 * place < size else place - size) + floor_of(
        fraction * _STEPS + 0.5
    ) / _STEPS


@kl.kernel(kl.Scope.THREAD)
def take_peaks(
    item: int, surfaces: kl.Pointer, favoured: kl.Pointer, shape: Shape, best: kl.Pointer,
    bars: kl.Pointer, rank: int, peaks: Peaks,
) -> None:  # fmt: skip
    start, place = item * shape.rows * shape.columns, best[item]
    height = float(surfaces[start + place])
    clear = height > float(bars[item])
    for down in range(-1, 2):
        for across in range(-1, 2):
            beside = start + _moved(shape, place, down + shape.rows, across + shape.columns)
            clear = clear and (rank == 0 or float(surfaces[beside]) <= height)  # not a mere flank
            favoured[beside] = 0.0
    peaks.places[item * _PEAKS + rank] = place if clear else -1


@kl.element
def _moved(shape: Shape, place: int, down: int, across: int) -> int:
    row = (place // shape.columns + down) % shape.rows
    return row * shape.columns + (place + across) % shape.columns


@kl.kernel(kl.Scope.THREAD)
def follow_peaks(
    index: int, references: kl.Pointer, shared: int, images: kl.Pointer, shape: Shape, peaks: Peaks
) -> None:
    item, block, size = index // peaks.blocks, index % peaks.blocks, shape.rows * shape.columns
    reference, image = references + 2 * size * item * (1 - shared), images + 2 * size * item
    top, left = block // (shape.columns // _BLOCK), block % (shape.columns // _BLOCK)
    places, winner, best, second = peaks.places + item * _PEAKS, -1, 0.0, 0.0
    contested = False
    for rank in range(1, _PEAKS):
        contested = contested or places[rank] >= 0
    for rank in range(_PEAKS if contested else 0):
        if places[rank] < 0:
            continue
        product, own, other = 0.0, 1e-30, 1e-30
        for row in range(top * _BLOCK, (top + 1) * _BLOCK):
            line = (places[rank] // shape.columns + row) % shape.rows * shape.columns
            beside = (places[rank] + left * _BLOCK) % shape.columns
            for column in range(left * _BLOCK, (left + 1) * _BLOCK):
                for axis in range(2):
                    u = float(reference[axis * size + row * shape.columns + column])
                    v = float(image[axis * size + line + beside])
                    product, own, other = product + u * v, own + u * u, other + v * v
                beside = beside + 1 if beside + 1 < shape.columns else 0
        agreement = abs(product) / math.sqrt(own * other) if min(own, other) > _DETAILED else 0.0
        second = max(second, min(best, agreement))
        if agreement > best:
            winner, best = rank, agreement
    peaks.votes[index] = winner if best > max(_AGREES, 2 * second) else -1


@kl.kernel(kl.Scope.THREAD)
def place_peaks(
    item: int, surfaces: kl.Pointer, shape: Shape, peaks: Peaks, shifts: kl.Pointer
) -> None:
    place, most = peaks.places[item * _PEAKS], int(_QUORUM * peaks.blocks)
    for rank in range(_PEAKS):
        votes = 0
        for block in range(peaks.blocks):
            votes += 1 if peaks.votes[item * peaks.blocks + block] == rank else 0
        if votes > most:
            place, most = peaks.places[item * _PEAKS + rank], votes
    shifts[2 * item], shifts[2 * item + 1] = math.nan, math.nan
    if place >= 0:
        surface = surfaces + item * shape.rows * shape.columns
        row, column = place // shape.columns, place % shape.columns
        shifts[2 * item] = _summit(surface + column, shape.columns, shape.rows, row)
        shifts[2 * item + 1] = _summit(surface + row * shape.columns, 1, shape.columns, column)
