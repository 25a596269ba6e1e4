"""Morphology on packed masks. Pixels that are not inside the canvas take no part."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from .bits import Canvas, Layout
from .footprint import Footprint, Tap


class Source(NamedTuple):
    bits: kl.Pointer  # plane 0
    between: kl.Pointer  # the later planes
    inside: kl.Pointer
    words: int  # of a plane
    inverted: int  # whether to read plane 0 as its complement


def erosion(canvas: Canvas, bits: Array, footprint: Footprint) -> Array:
    return _any_within(canvas, bits, footprint, invert=True)


def dilation(canvas: Canvas, bits: Array, footprint: Footprint) -> Array:
    return _any_within(canvas, bits, footprint, reflect=True)


def opening(canvas: Canvas, bits: Array, footprint: Footprint) -> Array:
    return dilation(canvas, erosion(canvas, bits, footprint), footprint)


def closing(canvas: Canvas, bits: Array, footprint: Footprint) -> Array:
    return erosion(canvas, dilation(canvas, bits, footprint), footprint)


def majority(canvas: Canvas, bits: Array, footprint: Footprint) -> Array:
    device, layout = canvas.device, canvas.layout
    taps = device.put(_encode(layout, footprint.within(layout.height, layout.width).taps()))
    result = device.scratch(layout.words, np.uint64)
    digits = kl.Fixed((len(taps) + 1).bit_length() + 1)
    device.run(
        vote, -(-layout.words // kl.LANES), bits, canvas.inside, layout.words, taps,
        len(taps), digits, result, cost=5 + len(taps) * digits,
    )  # fmt: skip
    return result


def _any_within(
    canvas: Canvas,
    bits: Array,
    footprint: Footprint,
    *,
    reflect: bool = False,
    invert: bool = False,
) -> Array:
    """Whether any pixel under the footprint is set; inverted, whether none is clear."""
    device, words = canvas.device, canvas.layout.words
    chunks = kl.Fixed(device.chunks_in_registers)
    plans = encoded_plans(device, canvas.layout, footprint, reflect)
    for position, steps in enumerate(plans):
        between = device.scratch(max(1, (len(steps) - 1) * words), np.uint64)
        result = device.scratch(words, np.uint64)
        for number, taps in enumerate(steps):
            last = number == len(steps) - 1
            source = Source(bits, between, canvas.inside, words, int(invert and position == 0))
            device.run(
                unite, -(-words // (chunks * kl.LANES)), source, taps, len(taps),
                int(last and position == len(plans) - 1), -int(invert), chunks,
                result if last else between[number * words :], cost=4 + 2 * len(taps),
            )  # fmt: skip
        bits = result
        del source  # so that the next plan can reuse its memory, which is still in the cache
    return bits


@functools.lru_cache(maxsize=64)
def encoded_plans(
    device: Device, layout: Layout, footprint: Footprint, reflect: bool
) -> list[list[Array]]:
    footprint = footprint.reflected() if reflect else footprint
    plans = footprint.within(layout.height, layout.width).plans()
    return [[device.constant(_encode(layout, taps)) for taps in plan] for plan in plans]


def _encode(layout: Layout, taps: Sequence[Tap]) -> np.ndarray:
    """Rows of (plane, shift in bits)."""
    rows = [(plane, row * 64 * layout.pitch + column) for plane, row, column in taps]
    return np.array(rows, np.int64).reshape(-1, 2)


@kl.element
def _joined(low: kl.Lanes, high: kl.Lanes, bit: int) -> kl.Lanes:
    """The 64 bits from `bit` on, of two words."""
    return low >> bit | high << 1 << (63 - bit)


@kl.element
def _read(start: kl.Pointer, word: int, words: int, chunks: kl.Fixed, into: kl.Pointer) -> None:
    """One test of the bounds serves all the chunks."""
    if chunks > 1 and word >= 0 and word + chunks * kl.LANES <= words:
        for k in range(chunks):
            into[k] = kl.load(start + (word + k * kl.LANES), 1, 0, kl.LANES)
    else:
        for k in range(chunks):
            into[k] = kl.load(start, 1, word + k * kl.LANES, words)


@kl.element
def _words_from(source: Source, plane: int, word: int, chunks: kl.Fixed, into: kl.Pointer) -> None:
    start = source.bits if plane == 0 else source.between + (plane - 1) * source.words
    _read(start, word, source.words, chunks, into)
    if plane == 0 and source.inverted != 0:
        inside = kl.local(chunks, np.uint64)
        _read(source.inside, word, source.words, chunks, inside)
        for k in range(chunks):
            into[k] ^= inside[k]


@kl.kernel(kl.Scope.WARP)
def unite(
    index: int, source: Source, taps: kl.Pointer, tap_count: int, last: int, flip: int,
    chunks: kl.Fixed, target: kl.Pointer,
) -> None:  # fmt: skip
    unite_words(index, source, taps, tap_count, last, flip, chunks, target)


@kl.element
def unite_words(
    index: int, source: Source, taps: kl.Pointer, tap_count: int, last: int, flip: int,
    chunks: kl.Fixed, target: kl.Pointer,
) -> None:  # fmt: skip
    """Each tap is decoded once for so many chunks of 32 words."""
    start, union = index * chunks * kl.LANES, kl.local(chunks, np.uint64)
    low, high = kl.local(chunks, np.uint64), kl.local(chunks, np.uint64)
    for k in range(chunks):
        union[k], low[k], high[k] = 0, 0, 0
    aligned = kl.local(chunks, np.uint64)
    loaded_plane, loaded_word = -1, 0
    for tap in range(tap_count):
        plane, word, bit = taps[2 * tap], start + (taps[2 * tap + 1] >> 6), taps[2 * tap + 1] & 63
        if plane != loaded_plane or word != loaded_word:  # Taps along a row share their words.
            if bit == 0:
                _words_from(source, plane, word, chunks, aligned)
                for k in range(chunks):
                    union[k] |= aligned[k]
                continue
            _words_from(source, plane, word, chunks, low)
            _words_from(source, plane, word + 1, chunks, high)
            loaded_plane, loaded_word = plane, word
        for k in range(chunks):
            union[k] |= _joined(low[k], high[k], bit)
    if last != 0:
        _read(source.inside, start, source.words, chunks, low)
        for k in range(chunks):
            union[k] = (union[k] ^ flip) & low[k]
    for k in range(chunks):
        kl.store(target, start + k * kl.LANES, source.words, union[k])


@kl.kernel(kl.Scope.WARP)
def vote(
    index: int, bits: kl.Pointer, inside: kl.Pointer, words: int, taps: kl.Pointer,
    tap_count: int, digits: kl.Fixed, target: kl.Pointer,
) -> None:  # fmt: skip
    """Count, for all 64 bits of a word at once, the votes for less the votes against.

    The count is in two's complement, one digit a word. It starts at -1 if the pixel is clear and
    0 if it is set, so that a tie leaves the pixel as it is.
    """
    start = index * kl.LANES
    count = kl.local(digits, np.uint64)
    clear = ~kl.load(bits, 1, start, words)
    for digit in range(digits):
        count[digit] = clear
    low, high, low_inside, high_inside, loaded = clear, clear, clear, clear, 1 << 62
    for tap in range(tap_count):
        word, bit = start + (taps[2 * tap + 1] >> 6), taps[2 * tap + 1] & 63
        if word != loaded:
            low, low_inside, loaded = (
                kl.load(bits, 1, word, words),
                kl.load(inside, 1, word, words),
                word,
            )
            high, high_inside = (
                kl.load(bits, 1, word + 1, words),
                kl.load(inside, 1, word + 1, words),
            )
        carry, against = low_inside, ~low
        if bit != 0:
            carry, against = _joined(low_inside, high_inside, bit), ~_joined(low, high, bit)
        for digit in range(digits):
            before = count[digit]
            count[digit] = before ^ carry
            carry &= before ^ against
    kl.store(target, start, words, ~count[digits - 1] & kl.load(inside, 1, start, words))
