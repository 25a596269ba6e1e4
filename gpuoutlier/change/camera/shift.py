"""Measures how far an image's content lies from the reference's: roughly, then level by level."""

import math
from dataclasses import dataclass

import numpy as np

from ...backend import Array, Device, to_host
from .correlation import Gradients, correlate
from .matching import refine
from .windows import Shape, blur, cut

_COPY_SIDE = 160  # cells, were the image square
_GRID = 4
_WINDOWS = Shape(_GRID * _GRID, 64, 64)
_BLOCK = 4  # cells
_WHOLE = 0.04  # pixels; a fraction this small would not repay the blur of resampling
ITEM_BYTES = 4 << 20


@dataclass(frozen=True)
class Level:
    cell: int
    corners: Array
    windows: Array


@dataclass(frozen=True)
class Landmarks:
    """All that the estimate needs of the references."""

    cell: int
    gradients: Gradients
    levels: list[Level]

    @classmethod
    def of(cls, device: Device, references: Array, valid: Array | None) -> "Landmarks":
        height, width = references.shape[1:3]
        cell = math.ceil(math.sqrt(height * width) / _COPY_SIDE)
        cell = max(1, min(cell, height // 32, width // 32))
        gradients = _reduced(device, references, valid, cell)
        centres, levels, finer = _busiest(device, gradients.field) * cell, list[Level](), cell
        while finer > 1 or not levels:
            finer = -(-finer // 3)
            side = _WINDOWS.rows * finer
            last = device.put(np.maximum([height - side, width - side], 0))
            corners = device.xp.minimum(device.xp.maximum(centres - side // 2, 0), last)
            windows = blur(device, cut(device, references, valid, corners, _WINDOWS, finer))
            levels.append(Level(finer, corners, windows))
        return cls(cell, gradients, levels)


def measure(device: Device, landmarks: Landmarks, images: Array, valid: Array | None) -> np.ndarray:
    """Each image's shift in (rows, columns), on the host. NaN where no shift stands out."""
    xp, gradients = device.xp, _reduced(device, images, valid, landmarks.cell)
    rough = correlate(device, landmarks.gradients, gradients)
    unclear = xp.isnan(rough)
    shifts = xp.where(unclear, 0.0, rough * landmarks.cell)
    for level in landmarks.levels:
        whole = xp.rint(shifts)
        corners = level.corners + whole.astype(np.int64)[:, None]
        windows = cut(device, images, valid, corners, _WINDOWS, level.cell)
        offsets = (shifts - whole) / level.cell
        refine(device, level.windows, windows, offsets, 3 if level.cell == 1 else 1)
        shifts = whole + offsets * level.cell
    found = to_host(xp.where(unclear, np.nan, shifts))  # the only wait for the device
    return np.where(abs(found - found.round()) < _WHOLE, found.round(), found.round(2)) + 0.0


def _reduced(device: Device, pixels: Array, valid: Array | None, cell: int) -> Gradients:
    """Of a reduced copy, padded to a size that suits an FFT."""
    rows, columns = (-(-(size // cell) // 32) * 32 for size in pixels.shape[1:3])
    items = max(len(pixels), 1 if valid is None else len(valid))
    corners = device.xp.zeros((items, 1, 2), np.int64)
    copies = cut(device, pixels, valid, corners, Shape(1, rows, columns), cell)
    return Gradients.of(device, blur(device, copies))


def _busiest(device: Device, field: Array) -> Array:
    """In each part of a grid, the cell around which there is most detail."""
    xp, (items, _, rows, columns) = device.xp, field.shape
    down, across = rows // (_GRID * _BLOCK), columns // (_GRID * _BLOCK)
    # Whole numbers, whose sums do not depend on their order.
    detail: Array = ((abs(field[:, 0]) + abs(field[:, 1])) * 256).astype(np.int32)
    detail = sum(detail[:, k::_BLOCK] for k in range(_BLOCK))
    detail = sum(detail[:, :, k::_BLOCK] for k in range(_BLOCK))
    parts = detail.reshape(items, _GRID, down, _GRID, across).transpose(0, 1, 3, 2, 4)
    best, part = parts.reshape(items, _GRID * _GRID, -1).argmax(axis=2), xp.arange(_GRID * _GRID)
    row = part // _GRID * down + best // across
    column = (part - part // _GRID * _GRID) * across + best - best // across * across
    return xp.stack([row, column], axis=2) * _BLOCK + _BLOCK // 2
