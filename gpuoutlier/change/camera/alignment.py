"""Measures the transform from the reference to an image: roughly, and then level by level.

The few numbers that say what to try next are kept on the host.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...backend import Array, Device, to_host
from . import blocks, tuning
from .correlation import Gradients, correlate, highest_peaks
from .matching import Level, refine
from .round_parts import best_turns, find_hubs
from .transforms import IDENTITY, Point, centre_of, is_shift, translations, turns_about
from .windows import Shape, blur, cut, warp

_COPY_SIDE, _SMALL_SIDE = 160, 52  # cells, were the image square
_GRID = 4
_WINDOWS = Shape(_GRID * _GRID, 64, 64)
_BLOCK = 4  # cells
_EDGE = 0.9  # the share of its detail that a straight edge forfeits
_WHOLE = 0.04  # pixels; a fraction this small would not repay the blur of resampling
# What the search tries, in steps: turns to 20 degrees, and zooms from 0.82 to 1.22.
_TURN, _ZOOM = math.radians(5), 0.1
_TURNS, _ZOOMS = np.arange(-4, 5), np.arange(-2, 3)
_TRIED = np.array(list(itertools.product(_TURNS, _ZOOMS)))
ITEM_BYTES = 12 << 20


@dataclass(frozen=True)
class Copy:
    """Images reduced to cells of so many pixels a side, and padded to a size that suits an FFT."""

    cell: int
    size: tuple[int, int]  # without the padding
    greys: Array
    gradients: Gradients

    @classmethod
    def of(
        cls, device: Device, pixels: Array, valid: Array | None, cell: int, unit: int = 1
    ) -> "Copy":
        """Each of the pixels stands for `unit` a side."""
        size = pixels.shape[1] // cell, pixels.shape[2] // cell
        items = max(len(pixels), 1 if valid is None else len(valid))
        corners = device.xp.zeros((items, 1, 2), np.int64)
        shape = Shape(1, *(-(-side // 32) * 32 for side in size))
        greys = cut(device, pixels, valid, corners, shape, cell)
        return cls(cell * unit, size, greys, Gradients.of(device, blur(device, greys)))

    def warped(self, device: Device, transforms: np.ndarray) -> Array:
        """Each item's field of gradients under each of the transforms."""
        field = self.gradients.field
        each = device.put(np.tile(transforms, (len(field), 1, 1, 1)))
        return warp(device, field, each, self.cell, 0.0).reshape(len(field), -1, *field.shape[1:])

    def smaller(self, device: Device, items: Array) -> "Copy":
        rows, columns = self.size
        factor = max(1, min(round(math.sqrt(rows * columns) / _SMALL_SIDE), min(self.size) // 16))
        greys = self.greys[items][:, 0, :rows, :columns, None]
        return Copy.of(device, greys, None, factor, self.cell)


@dataclass(frozen=True)
class Landmarks:
    """All that the estimate needs of the references."""

    copy: Copy
    levels: list[Level]
    hubs: np.ndarray

    @classmethod
    def of(cls, device: Device, references: Array, valid: Array | None) -> "Landmarks":
        height, width = references.shape[1:3]
        cell = math.ceil(math.sqrt(height * width) / _COPY_SIDE)
        cell = max(1, min(cell, height // 32, width // 32))
        copy = Copy.of(device, references, valid, cell)
        centres, levels, finer = _busiest(device, copy.gradients.field) * cell, list[Level](), cell
        while finer > 1 or not levels:
            finer = -(-finer // 3)
            side = _WINDOWS.rows * finer
            last = device.put(np.maximum([height - side, width - side], 0))
            corners = device.xp.minimum(device.xp.maximum(centres - side // 2, 0), last)
            windows = blur(device, cut(device, references, valid, corners, _WINDOWS, finer))
            levels.append(Level(finer, device.xp.ascontiguousarray(corners), windows))
        return cls(copy, levels, find_hubs(device, copy.gradients.field, cell))


def measure(device: Device, landmarks: Landmarks, images: Array, valid: Array | None) -> np.ndarray:
    """Each image's transform, on the host. NaN where none stands out."""
    centre, copy = (
        centre_of(*images.shape[1:3]),
        Copy.of(device, images, valid, landmarks.copy.cell),
    )
    rough = _roughly(device, landmarks, copy, centre)
    unclear = np.isnan(rough).any(axis=(1, 2), keepdims=True)
    transforms = device.put(np.where(unclear, IDENTITY, rough))
    for level in landmarks.levels if not unclear.all() else ():
        corners = _moved_corners(device, transforms, level)
        windows = blur(device, cut(device, images, valid, corners, _WINDOWS, level.cell))
        refine(device, level, windows, corners, transforms, centre)
    found = to_host(transforms)
    found = np.where(unclear, np.nan, np.divide(found, found[:, 2:, 2:]))
    shifted = is_shift(found)
    shifts = found[shifted, :2, 2]
    whole = abs(shifts - shifts.round()) < _WHOLE
    found[shifted, :2, 2] = np.where(whole, shifts.round(), shifts.round(2))
    return found + 0.0


def _roughly(device: Device, landmarks: Landmarks, image: Copy, centre: Point) -> np.ndarray:
    """A plain shift if that puts the detail in its place, or if nothing else does better."""
    reference, hubs = landmarks.copy, np.broadcast_to(landmarks.hubs, (len(image.greys), 2))
    is_round = ~np.isnan(hubs[:, 0])
    cell, fields = image.cell, (reference.gradients.field, image.gradients.field)
    shifts = to_host(correlate(device, reference.gradients, image.gradients))
    found = translations(shifts * cell)
    plain = blocks.match(device, *fields, cell, found)
    if not len(pending := np.flatnonzero((plain.still <= tuning.SETTLED) | is_round)):
        return found
    own = device.put(pending)
    theirs = own if len(fields[0]) > 1 else slice(None)
    fields, best = (fields[0][theirs], fields[1][own]), plain.only(device, pending)

    def refit(wanted: np.ndarray) -> np.ndarray:
        """Returns which of the wanted items gained by it."""
        if not wanted.any():
            return wanted
        offered = blocks.match(device, *fields, cell, blocks.fit(device, best, cell))
        gains = wanted & (offered.likeness > tuning.BETTER * best.likeness)
        best.take(device, offered, gains)
        return gains

    def is_sure() -> np.ndarray:
        return (best.still > tuning.SURE) & (best.corners > blocks.FEWEST)

    refit(~np.isnan(shifts[pending, 0]))  # A slight turn needs no search.
    if (unsure := ~is_sure()).any():
        smaller = reference.smaller(device, theirs), image.smaller(device, own)
        for candidates in _search(device, *smaller, centre):
            offered = blocks.match(device, *fields, cell, candidates)
            best.take(device, offered, unsure & (offered.promise > best.promise))
        refit(refit(unsure) & ~is_sure())  # The first may rest on the middle of the image alone.
    transforms, is_clear = (
        best_turns(device, *fields, cell, hubs[pending], best.transforms),
        is_sure(),
    )
    if not is_clear.all():
        moved = warp(device, fields[1], device.put(transforms)[:, None], cell, 0.0)
        gradients = Gradients(fields[0], reference.gradients.spectrum[theirs])
        left = to_host(correlate(device, gradients, Gradients.of_field(device, moved)))
        is_clear |= np.hypot(*left.T) < 2
    bar = tuning.BETTER * np.where(is_round[pending], 0, plain.likeness[pending])
    taken = is_clear & (best.likeness > bar)
    found[pending[taken]] = transforms[taken]
    return found


def _search(device: Device, reference: Copy, image: Copy, centre: Point) -> Iterator[np.ndarray]:
    """Of the turns and zooms tried, those after which a shift correlates best: the best first.

    An item that has fewer than another gets NaN.
    """
    items = len(image.greys)
    turns, zooms = turns_about(centre, 1j * _TURN * _TURNS), turns_about(centre, -_ZOOM * _ZOOMS)
    fields = reference.warped(device, zooms), image.warped(device, turns)
    heights, shifts = map(to_host, highest_peaks(device, *fields))
    heights = heights * (1 - 0.01 * abs(_TRIED).sum(axis=1))  # for the least of equal motions
    every, bars = np.arange(items), tuning.RIVAL * heights.max(axis=1)
    while (wanted := heights.max(axis=1) > bars).any():
        best = heights.argmax(axis=1)
        turn, zoom = divmod(best, len(zooms))
        shift = translations(shifts[every, best] * image.cell)
        candidates = turns[turn] @ shift @ zooms[len(zooms) - 1 - zoom]  # undoing the zoom
        yield np.where(wanted[:, None, None], candidates, np.nan)
        heights[_TRIED[:, 0] == _TRIED[best, :1]] = 0


def _moved_corners(device: Device, transforms: Array, level: Level) -> Array:
    """Of the image's windows that are centred where the reference's fall."""
    xp, half = device.xp, (_WINDOWS.rows * level.cell - 1) / 2
    rows, centres = transforms[:, None], level.corners + half
    there = rows[..., 0] * centres[..., 1:] + rows[..., 1] * centres[..., :1] + rows[..., 2]
    corners = xp.stack([there[..., 1], there[..., 0]], axis=2) / xp.maximum(there[..., 2:], 0.01)
    return xp.ascontiguousarray(xp.rint(corners - half), np.int64)


def _busiest(device: Device, field: Array) -> Array:
    """In each part of a grid, the cell around which there is most detail. Corners count most."""
    xp, (items, _, rows, columns) = device.xp, field.shape
    down, across = rows // (_GRID * _BLOCK), columns // (_GRID * _BLOCK)
    y, x = field[:, 0], field[:, 1]
    # Whole numbers, whose sums do not depend on their order.
    sums: Array = (xp.stack([y * y, x * x, 2 * y * x]) * 256).astype(np.int32)
    sums = sum(sums[:, :, k::_BLOCK] for k in range(_BLOCK))
    sums = sum(sums[..., k::_BLOCK] for k in range(_BLOCK))
    yy, xx, yx = sums
    detail = yy + xx - _EDGE * xp.hypot(yy - xx, yx)
    parts = detail.reshape(items, _GRID, down, _GRID, across).transpose(0, 1, 3, 2, 4)
    best, part = parts.reshape(items, _GRID * _GRID, -1).argmax(axis=2), xp.arange(_GRID * _GRID)
    row = part // _GRID * down + best // across
    column = (part - part // _GRID * _GRID) * across + best - best // across * across
    return xp.stack([row, column], axis=2) * _BLOCK + _BLOCK // 2
