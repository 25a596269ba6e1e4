"""Masks at one bit a pixel.

All the masks of a batch form one string of bits. Blank columns after each row and blank rows
before each mask are as wide as the footprint reaches, so moving by (rows, columns) is one shift
of the string, and no kernel has an edge to check.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl

SPAN = 4096  # pixels of one row that one index of a kernel covers


class Layout(NamedTuple):
    items: int
    height: int
    width: int
    top: int  # blank rows before each mask
    pitch: int  # 64-bit words a row

    @classmethod
    def of(cls, shape: tuple[int, ...], reach: tuple[int, int]) -> "Layout":
        items, height, width = shape
        rows, columns = min(reach[0], height), min(reach[1], width)
        return cls(items, height, width, rows + 1, -(-(width + columns) // 64))

    @property
    def words(self) -> int:
        # A last blank row answers for every read past the end.
        return (self.items * (self.top + self.height) + 1) * self.pitch

    def words_of(self, item: int) -> slice:
        each = (self.top + self.height) * self.pitch
        return slice(item * each, (item + 1) * each)

    @property
    def spans(self) -> int:
        return self.items * self.height * -(-self.width // SPAN)

    @property
    def span_pixels(self) -> int:
        return min(self.width, SPAN)


class Span(NamedTuple):
    item: int
    row: int
    column: int
    length: int
    pixel: int  # where it starts in a contiguous array of pixels
    word: int  # where it starts among 32-bit words


@kl.element
def locate(layout: Layout, index: int) -> Span:
    per_row = (layout.width + SPAN - 1) // SPAN
    line, column = index // per_row, index % per_row * SPAN
    whole = row_span(layout, line // layout.height, line % layout.height)
    length, word = min(SPAN, layout.width - column), whole.word + column // kl.LANES
    return Span(whole.item, whole.row, column, length, whole.pixel + column, word)


@kl.element
def row_span(layout: Layout, item: int, row: int) -> Span:
    line = item * layout.height + row
    word = (line + (item + 1) * layout.top) * 2 * layout.pitch
    return Span(item, row, 0, layout.width, line * layout.width, word)


@dataclass(frozen=True)
class Canvas:
    """Where masks are drawn. Every mask on it is zero wherever `inside` is."""

    device: Device
    layout: Layout
    inside: Array

    @classmethod
    def blank(cls, device: Device, layout: Layout) -> "Canvas":
        """The kernel that draws the first mask must fill in `inside` too."""
        return cls(device, layout, new_plane(device, layout))

    def unpack(self, bits: Array, into: Array | None = None) -> Array:
        layout = self.layout
        mask = new_masks(self.device, layout[:3]) if into is None else into
        cost = 10 + layout.span_pixels / 25
        self.device.run(unpack_spans, layout.spans, layout, bits.view(np.uint32), mask, cost=cost)
        return mask


def new_masks(device: Device, shape: tuple[int, ...]) -> Array:
    return device.scratch(math.prod(shape), bool).reshape(shape)


def new_plane(device: Device, layout: Layout) -> Array:
    """Room for the masks, with only the blank margins filled in."""
    plane = device.scratch(layout.words, np.uint64)
    masks = plane[: -layout.pitch].reshape(layout.items, -1, layout.pitch)
    masks[:, : layout.top] = 0
    masks[:, :, layout.width // 64 :] = 0
    plane[-layout.pitch :] = 0
    return plane


def pack(device: Device, mask: Array, reach: tuple[int, int]) -> tuple[Canvas, Array]:
    """Pack a contiguous array of bytes, of shape (items, height, width). Non-zero is true."""
    layout = Layout.of(mask.shape, reach)
    canvas = Canvas.blank(device, layout)
    bits = new_plane(device, layout)
    planes = bits.view(np.uint32), canvas.inside.view(np.uint32)
    device.run(pack_spans, layout.spans, layout, mask, *planes, cost=10 + layout.span_pixels / 25)
    return canvas, bits


@kl.kernel(kl.Scope.WARP)
def pack_spans(
    index: int, layout: Layout, mask: kl.Pointer, bits: kl.Pointer, inside: kl.Pointer
) -> None:
    span = locate(layout, index)
    pack_span(mask + span.pixel, span.length, bits + span.word, inside + span.word)


@kl.kernel(kl.Scope.WARP)
def unpack_spans(index: int, layout: Layout, bits: kl.Pointer, mask: kl.Pointer) -> None:
    span = locate(layout, index)
    unpack_span(bits + span.word, span.length, mask + span.pixel)


@kl.tuned_for_cuda("bits.cu")
def pack_span(pixels: kl.Pointer, length: int, bits: kl.Pointer, inside: kl.Pointer) -> None:
    for word in range((length + kl.LANES - 1) // kl.LANES):
        present = kl.ballot(kl.lane_index() < length - word * kl.LANES)
        bits[word] = kl.ballot(kl.load(pixels, 1, word * kl.LANES, length) != 0) & present
        inside[word] = present


@kl.tuned_for_cuda("bits.cu")
def unpack_span(bits: kl.Pointer, length: int, pixels: kl.Pointer) -> None:
    for word in range((length + kl.LANES - 1) // kl.LANES):
        kl.store(pixels, word * kl.LANES, length, kl.unballot(bits[word]))
