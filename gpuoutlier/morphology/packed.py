"""Morphology on packed masks. Pixels that are not inside the canvas take no part."""

import functools
from collections.abc import Sequence

import numpy as np

from ..backend import Array, Device
from ..backend.language import (
    LANES,
    Crew,
    Fixed,
    Lanes,
    Pointer,
    element,
    kernel,
    lanes,
    load,
    local,
    store,
)
from .bits import Canvas, Layout
from .footprint import Footprint, Tap

_CENTRE = Footprint(((0, 0, 1),))


def erosion(canvas: Canvas, bits: Array, footprint: Footprint) -> Array:
    return _any_within(canvas, _any_within(canvas, bits, _CENTRE, True), footprint, True)


def dilation(canvas: Canvas, bits: Array, footprint: Footprint) -> Array:
    return _any_within(canvas, bits, footprint.reflected(), False)


def opening(canvas: Canvas, bits: Array, footprint: Footprint) -> Array:
    return dilation(canvas, erosion(canvas, bits, footprint), footprint)


def closing(canvas: Canvas, bits: Array, footprint: Footprint) -> Array:
    return erosion(canvas, dilation(canvas, bits, footprint), footprint)


def majority(canvas: Canvas, bits: Array, footprint: Footprint) -> Array:
    device, layout = canvas.device, canvas.layout
    taps = _encode(device, layout, footprint.within(layout.height, layout.width).taps())
    result = device.scratch(layout.words, np.uint64)
    digits = Fixed((len(taps) + 1).bit_length() + 1)
    device.run(
        vote, -(-layout.words // LANES), bits, canvas.inside, layout.words, taps, len(taps), digits,
        result, cost=5 + len(taps) * digits,
    )  # fmt: skip
    return result


def _any_within(canvas: Canvas, bits: Array, footprint: Footprint, negate: bool) -> Array:
    """Whether any pixel under the footprint is set; or, negated, none."""
    device, words = canvas.device, canvas.layout.words
    steps = _steps(device, canvas.layout, footprint)
    between = device.scratch(max(1, (len(steps) - 1) * words), np.uint64)
    result = device.scratch(words, np.uint64)
    for number, taps in enumerate(steps):
        last = number == len(steps) - 1
        target = result if last else between[number * words :]
        device.run(
            unite, -(-words // LANES), bits, between, words, taps, len(taps), canvas.inside,
            int(last), -int(negate), target, cost=4 + 2 * len(taps),
        )  # fmt: skip
    return result


@functools.lru_cache(maxsize=64)
def _steps(device: Device, layout: Layout, footprint: Footprint) -> list[Array]:
    plan = footprint.within(layout.height, layout.width).plan()
    return [_encode(device, layout, taps) for taps in plan]


def _encode(device: Device, layout: Layout, taps: Sequence[Tap]) -> Array:
    """Rows of (plane, shift in bits)."""
    rows = [(plane, row * 64 * layout.pitch + column) for plane, row, column in taps]
    return device.put(np.array(rows, np.int64).reshape(-1, 2))


@element
def _joined(low: Lanes, high: Lanes, bit: int) -> Lanes:
    """The 64 bits from `bit` on, of two words."""
    return low >> bit | high << 1 << (63 - bit)


@element
def _shifted(plane: Pointer, words: int, start: int, shift: int) -> Lanes:
    """32 words from `start`, in which each bit holds the one `shift` bits later."""
    word = start + (shift >> 6)
    return _joined(load(plane, 1, word, words), load(plane, 1, word + 1, words), shift & 63)


@kernel(Crew.WARP)
def unite(
    index: int, bits: Pointer, between: Pointer, words: int, taps: Pointer, tap_count: int,
    inside: Pointer, last: int, flip: int, target: Pointer,
) -> None:  # fmt: skip
    start = index * LANES
    union = lanes(0, np.uint64)
    low, high, loaded_plane, loaded_word = union, union, -1, 0
    for tap in range(tap_count):
        number, word, bit = taps[2 * tap], start + (taps[2 * tap + 1] >> 6), taps[2 * tap + 1] & 63
        plane = bits if number == 0 else between + (number - 1) * words
        if number != loaded_plane or word != loaded_word:  # Taps along a row share their words.
            if bit == 0:
                union |= load(plane, 1, word, words)
                continue
            low, high = load(plane, 1, word, words), load(plane, 1, word + 1, words)
            loaded_plane, loaded_word = number, word
        union |= _joined(low, high, bit)
    if last != 0:
        union = (union ^ flip) & load(inside, 1, start, words)
    store(target, start, words, union)


@kernel(Crew.WARP)
def vote(
    index: int, bits: Pointer, inside: Pointer, words: int, taps: Pointer, tap_count: int,
    digits: Fixed, target: Pointer,
) -> None:  # fmt: skip
    """Count, for all 64 bits of a word at once, the votes for less the votes against.

    The count is in two's complement, one digit a word. It starts at -1 if the pixel is clear and
    0 if it is set, so that a tie leaves the pixel as it is.
    """
    start = index * LANES
    count = local(digits, np.uint64)
    clear = ~load(bits, 1, start, words)
    for digit in range(digits):
        count[digit] = clear
    for tap in range(tap_count):
        carry = _shifted(inside, words, start, taps[2 * tap + 1])
        against = ~_shifted(bits, words, start, taps[2 * tap + 1])
        for digit in range(digits):
            before = count[digit]
            count[digit] = before ^ carry
            carry &= before ^ against
    store(target, start, words, ~count[digits - 1] & load(inside, 1, start, words))
