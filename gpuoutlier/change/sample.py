"""The pixels that `Adaptive` is fitted to: blocks of 8 x 8, copied as they are."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, Strided, language as kl
from ..regression.observations import LARGEST, Observations
from ..windows import Window
from .sampling_region import (
    BLOCK,
    BORDER_SLOTS,
    PATCHES,
    SamplingRegion,
    border_pixel,
    patch,
    shuffled,
    suits_patches,
)
from .scene import Piece, Scene

CELL = 4  # pixels a side; a block has four cells
FULL_16_BITS = 65535.0

_UNFILLED = 1 << 62
_LEAST_FILLED = 0.4  # of the slots, or the patches have missed the valid part of the scene
_PATCH_ATTEMPTS = 32
_KEPT, _EMPTIED, _FOUND = range(3)  # what a piece does to a slot


class Sample(NamedTuple):
    """Slots go in chunks of 32. A pixel is its bands, the reference's first, and 1 if valid."""

    pixels: kl.Pointer  # (items, chunks, cell, column, row, bands + 1, 32)
    probes: kl.Pointer  # (items, chunks, cell, bands + 1, 32): one pixel of each cell
    corners: kl.Pointer  # (items, 2, slots): each block's row and column
    attempts: kl.Pointer  # (items, slots): the earliest that any piece has offered
    border: kl.Pointer  # (items, 2, BORDER_SLOTS): the size of each image's pixels around it, or -1
    items: int
    chunks: int
    reference_bands: int
    bands: int  # of both images
    signed: kl.Fixed  # whether either has a type with a sign

    def as_images(self, array: Array, rows: int) -> Observations:
        """`pixels` or `probes`, with a chunk for an item. Kernels compile for no band count."""
        row = (self.bands + 1) * kl.LANES

        def bands(first: int, count: int) -> Strided:
            steps = rows * row, row, kl.Fixed(1), kl.LANES
            return Strided(array[first * kl.LANES :], *steps, count, kl.Fixed(0), kl.Fixed(4))  # type: ignore[arg-type]

        p = self.reference_bands
        arrays = bands(p, self.bands - p), bands(0, p), bands(self.bands, 1)
        return Observations(*arrays, 1, self.items * self.chunks, rows, kl.LANES, 0, 0)


def chunk_count(height: int, width: int, bands: int) -> int:
    slots = 1024 if bands <= 128 else 512 if bands <= 256 else 256
    return -(-min(slots, -(-height // BLOCK) * -(-width // BLOCK)) // kl.LANES)


def sample_bytes(height: int, width: int, bands: int) -> int:
    return 4 * chunk_count(height, width, bands) * kl.LANES * BLOCK * BLOCK * (bands + 1)


def draw_sample(
    device: Device, scene: Scene, masked: Callable[[Piece], Piece] = lambda piece: piece
) -> Sample:
    """`masked` may leave out more of each piece."""
    if suits_patches(scene.height, scene.width):
        sample = _draw(device, scene, SamplingRegion.of(scene.height, scene.width, True), masked)
        if int((sample.attempts < _UNFILLED).sum()) >= _LEAST_FILLED * len(sample.attempts):
            return sample
    return _draw(device, scene, SamplingRegion.of(scene.height, scene.width, False), masked)


def _draw(
    device: Device, scene: Scene, sampling_region: SamplingRegion, masked: Callable[[Piece], Piece]
) -> Sample:
    def look_around(data: Observations, core: Window) -> None:
        count = 4 * sampling_region.border_steps * data.items
        device.run(look_at_border, count, data, sampling_region, core, sample.border, cost=30)

    pieces = (
        scene.cover(0, sampling_region.patches())
        if sampling_region.patched
        else scene.cover(BLOCK - 1)
    )
    for number, piece in enumerate(map(masked, pieces)):
        data, core = piece.observations(device), piece.core
        if number == 0:
            sample = _new_sample(device, scene, data)
            taken = device.xp.empty(len(sample.attempts), np.int32)
            spares = device.scratch(len(sample.probes), sample.probes.dtype)
        if core.shape != (scene.height, scene.width) and not _has_valid(device, piece):
            core = Window(0, 0, 0, 0)  # Every slot would search the whole scene in vain.
        device.run(
            choose_blocks, len(taken), data, sample, sampling_region, core, int(number == 0), taken,
            cost=150,
        )  # fmt: skip
        device.run(
            copy_cells, 4 * len(taken) // kl.LANES, data, sample, taken, spares,
            cost=600 * sample.bands,
        )  # fmt: skip
        if not sampling_region.patched:
            look_around(data, core)
    if sampling_region.patched:
        for piece in scene.cover(0, sampling_region.border()):
            look_around(piece.observations(device), piece.core)
    return sample


def _new_sample(device: Device, scene: Scene, data: Observations) -> Sample:
    xp, chunks = device.xp, chunk_count(scene.height, scene.width, scene.bands)
    dtype = np.result_type(data.x.first.dtype, data.y.first.dtype, np.float32)
    signed = any(array.first.dtype.kind in "if" for array in (data.x, data.y))
    slots = data.items * chunks * kl.LANES
    return Sample(
        device.scratch(slots * BLOCK * BLOCK * (scene.bands + 1), dtype),
        xp.empty(slots * 4 * (scene.bands + 1), dtype),
        xp.empty(2 * slots, np.int32),
        xp.empty(slots, np.int64),
        xp.full(data.items * 2 * BORDER_SLOTS, -1, np.float32),
        data.items, chunks, int(data.y.bands), scene.bands, kl.Fixed(signed),
    )  # fmt: skip


def _has_valid(device: Device, piece: Piece) -> bool:
    valid = device.xp.ones(1, bool) if piece.valid is None else piece.valid[..., 0] != 0
    for array in (piece.references, piece.images):
        if array.dtype.kind == "f":
            valid = valid & (abs(array[..., 0]) < LARGEST)
    return bool(valid.any())


@kl.element
def _pixel(array: Strided, item: int, row: int, column: int) -> kl.Pointer:
    return array.first + (
        item * array.item_step + row * array.row_step + column * array.column_step
    )


@kl.element
def _is_valid(data: Observations, item: int, row: int, column: int) -> bool:
    if row >= data.height or column >= data.width:
        return False
    valid = data.weighted == 0 or _pixel(data.weights, item, row, column)[0] != 0
    for band in range(data.x.missable):
        valid = valid and abs(_pixel(data.x, item, row, column)[band * data.x.band_step]) < LARGEST
    for band in range(data.y.missable):
        valid = valid and abs(_pixel(data.y, item, row, column)[band * data.y.band_step]) < LARGEST
    return valid


@kl.element
def _holds(window: Window, row: int, column: int) -> bool:
    inside = row >= window.top and row < window.bottom
    return inside and column >= window.left and column < window.right


@kl.element
def _has_valid_pixel(data: Observations, item: int, top: int, left: int) -> bool:
    for k in range(BLOCK * BLOCK):
        if _is_valid(data, item, top + k // BLOCK, left + k % BLOCK):
            return True
    return False


@kl.element
def _copy_bands(
    array: Strided, item: int, row: kl.Lanes, column: kl.Lanes, valid: kl.Lanes, values: kl.Pointer
) -> kl.Lanes:
    """Returns where they are present too."""
    first, places = _pixel(array, item, 0, 0), row * array.row_step + column * array.column_step
    for band in range(array.bands):
        values[band] = kl.cast(kl.gather(first + band * array.band_step, places), values)
    for band in range(array.missable):
        valid &= abs(values[band]) < LARGEST
    return valid


@kl.kernel(kl.Scope.WARP)
def copy_cells(
    index: int, data: Observations, sample: Sample, taken: kl.Pointer, spares: kl.Pointer
) -> None:
    """One cell each of 32 blocks. Its probe is its first valid pixel, from the sixth on."""
    chunk, cell, bands = index >> 2, index & 3, data.y.bands + data.x.bands
    state, item = kl.as_lanes(taken)[chunk], chunk // sample.chunks
    if kl.ballot(state != _KEPT) == 0:
        return
    corner = kl.as_lanes(sample.corners) + (chunk + item * sample.chunks)
    top = kl.cast(corner[0], np.int64) + ((cell >> 1) * CELL - data.top)
    left = kl.cast(corner[sample.chunks], np.int64) + ((cell & 1) * CELL - data.left)
    probe = kl.as_lanes(sample.probes) + index * (bands + 1)
    values, wanting = kl.as_lanes(spares) + index * (bands + 1), state != _KEPT
    for k in range(5, 5 + CELL * CELL):
        down, across = k >> 2 & 3, k & 3
        valid = (state == _FOUND) & (top + down < data.height) & (left + across < data.width)
        row, column = kl.where(valid, top + down, 0), kl.where(valid, left + across, 0)
        if data.weighted != 0:
            places = row * data.weights.row_step + column * data.weights.column_step
            valid &= kl.gather(_pixel(data.weights, item, 0, 0), places) != 0
        valid = _copy_bands(data.y, item, row, column, valid, values)
        valid = _copy_bands(data.x, item, row, column, valid, values + data.y.bands)
        values[bands] = 1.0
        pixel = kl.as_lanes(sample.pixels) + ((index * CELL + across) * CELL + down) * (bands + 1)
        for band in range(bands + 1):
            pixel[band] = kl.where(state != _KEPT, kl.where(valid, values[band], 0), pixel[band])
        if kl.ballot(wanting) != 0:
            for band in range(bands + 1):
                probe[band] = kl.where(wanting, pixel[band], probe[band])
        wanting &= ~valid


@kl.kernel(kl.Scope.THREAD)
def choose_blocks(
    index: int,
    data: Observations,
    sample: Sample,
    sampling_region: SamplingRegion,
    core: Window,
    first: int,
    taken: kl.Pointer,
) -> None:
    """Slot i takes the first block with a valid pixel among positions i, i + slots, ... of the
    permutation. In patches, each has its own slots."""
    slots = sample.chunks * kl.LANES
    item, attempt, step = index // slots, index % slots, slots
    area, end = Window(0, 0, sampling_region.height, sampling_region.width), sampling_region.places
    if sampling_region.patched != 0:
        area, step = patch(sampling_region, attempt % (PATCHES * PATCHES)), 1
        attempt = attempt // (PATCHES * PATCHES) * _PATCH_ATTEMPTS
        end = min(attempt + _PATCH_ATTEMPTS, end)
    if first == 0:
        end = min(end, sample.attempts[index])
    if min(area.bottom, core.bottom) <= max(area.top, core.top):
        end = 0
    across, found = (area.right - area.left + BLOCK - 1) // BLOCK, False
    row, column = 0, 0
    while attempt < end and not found:
        place = shuffled(sampling_region, attempt)
        row, column = area.top + place // across * BLOCK, area.left + place % across * BLOCK
        found = _holds(core, row, column)
        found = found and _has_valid_pixel(data, item, row - data.top, column - data.left)
        attempt += 0 if found else step
    if found or first != 0:
        corner = sample.corners + (index + item * slots)
        corner[0], corner[slots] = row if found else 0, column if found else 0
        sample.attempts[index] = attempt if found else _UNFILLED
    taken[index] = _FOUND if found else _EMPTIED if first != 0 else _KEPT


@kl.element
def _size(array: Strided, pixel: kl.Pointer) -> float:
    """Of its largest band. It is 65535 only if every band is."""
    size, full = 0.0, True
    for band in range(array.bands):
        value = float(pixel[band * array.band_step])
        size, full = max(size, abs(value)), full and value == FULL_16_BITS
    return size if full else min(size, FULL_16_BITS - 1)


@kl.kernel(kl.Scope.THREAD)
def look_at_border(
    index: int, data: Observations, sampling_region: SamplingRegion, core: Window, sizes: kl.Pointer
) -> None:
    item, number = (
        index // (4 * sampling_region.border_steps),
        index % (4 * sampling_region.border_steps),
    )
    at, own = border_pixel(sampling_region, number), sizes + (item * 2 * BORDER_SLOTS + number)
    row, column = at.top - data.top, at.left - data.left
    if _holds(core, at.top, at.left) and _is_valid(data, item, row, column):
        own[0] = _size(data.y, _pixel(data.y, item, row, column))
        own[BORDER_SLOTS] = _size(data.x, _pixel(data.x, item, row, column))
