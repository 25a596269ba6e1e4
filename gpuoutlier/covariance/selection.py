"""The rows of least distance, by a radix select on their bits. Nothing is sorted or waited for."""

from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from ..regression.observations import LARGEST

_DIGITS, _BITS = 4, 8
_BINS = 1 << _BITS
_GROUPS = kl.Fixed(_BINS // kl.LANES)
_MOST_SEGMENTS = 256  # of one item. Each of them adds up the histograms of all.


class Distances(NamedTuple):
    values: kl.Pointer  # (items, length)
    length: int
    counts: kl.Pointer  # how many are wanted
    segments: int
    histograms: kl.Pointer  # int32, (items, digits, segments, bins)


class Cut(NamedTuple):
    prefix: int  # the leading digits of the last key that is wanted
    wanted: int  # among the keys that begin so


def nearest(device: Device, distances: Array, counts: np.ndarray) -> Array:
    """For each item, that many rows of least distance. None is negative, and NaN comes last.

    They are compared to seven digits, and ties go to the earlier row.
    """
    xp, (items, length) = device.xp, distances.shape
    segments = min(max(length // device.least_segment, 1), _MOST_SEGMENTS)
    histograms = device.scratch(items * _DIGITS * segments * _BINS, np.int32)
    given = Distances(
        xp.ascontiguousarray(distances), length, device.put(counts), segments, histograms
    )
    result, warps = xp.empty((items, length), bool), 1 if length < 1024 else 8
    # Segments must wait for each other after each digit. The step after the last marks the rows.
    at_once = _DIGITS + 1 if segments == 1 else 1
    for step in range(0, _DIGITS + 1, at_once):
        device.run(
            select_rows, items * segments, given, step, step + at_once, result,
            cost=at_once * (300 + length / segments), warps=warps,
        )  # fmt: skip
    return result


@kl.element
def _keys(values: kl.Pointer, chunk: int, size: int) -> kl.Lanes:
    given = kl.cast(kl.load(values, 1, chunk * kl.LANES, size), np.float32)
    return kl.float_bits(kl.where(given == given, min(abs(given), LARGEST), 3.1e38))


@kl.element
def _histogram(given: Distances, item: int, digit: int, segment: int) -> kl.Pointer:
    return given.histograms + ((item * _DIGITS + digit) * given.segments + segment) * _BINS


@kl.routine
def _narrow(given: Distances, item: int, digit: int, cut: Cut) -> Cut:
    """By the histograms of one more digit."""
    totals = kl.local(_GROUPS, np.int32)
    for group in range(_GROUPS):
        totals[group] = 0
    for segment in range(given.segments):
        for group in range(_GROUPS):
            totals[group] += kl.as_lanes(_histogram(given, item, digit, segment))[group]
    value, before = 0, 0
    for step in range(_BITS):
        trial, below = value | _BINS >> (step + 1), kl.lanes(0, np.int32)
        for group in range(_GROUPS):
            below += kl.where(kl.lane_index() < trial - group * kl.LANES, totals[group], 0)
        count = kl.lane_sum(below)
        if count < cut.wanted:
            value, before = trial, count
    return Cut(cut.prefix << _BITS | value, cut.wanted - before)


@kl.element
def _end_of_ties(values: kl.Pointer, size: int, key: int, wanted: int) -> int:
    """The row after so many with that key."""
    for chunk in range((size + kl.LANES - 1) // kl.LANES):
        tied = kl.ballot(_keys(values, chunk, size) == key)
        for lane in range(kl.LANES if tied != 0 else 0):
            wanted -= tied >> lane & 1
            if wanted == 0:
                return chunk * kl.LANES + lane + 1
    return size


@kl.kernel(kl.Scope.BLOCK)
def select_rows(task: int, given: Distances, begin: int, end: int, result: kl.Pointer) -> None:
    item, segment = task // given.segments, task % given.segments
    start = segment * given.length // given.segments
    size = (segment + 1) * given.length // given.segments - start
    values, chunks = given.values + (item * given.length + start), (size + kl.LANES - 1) // kl.LANES
    cut = Cut(0, given.counts[item])
    for digit in range(end):
        if digit > 0:
            cut = _narrow(given, item, digit - 1, cut)
        if digit >= begin and digit < _DIGITS:
            own, shift = _histogram(given, item, digit, segment), _BITS * (_DIGITS - 1 - digit)
            for group in kl.spread(_GROUPS):
                kl.as_lanes(own)[group] = 0
            kl.block_sync()
            for chunk in kl.spread(chunks):
                digits = _keys(values, chunk, size) >> shift
                counted = (digits >> _BITS == cut.prefix) & (
                    kl.lane_index() < size - chunk * kl.LANES
                )
                if kl.ballot(counted) != 0:
                    kl.tally(own, digits & (_BINS - 1), counted)
            kl.block_sync()
    if end <= _DIGITS:
        return
    wanted, ties = cut.wanted, _histogram(given, item, _DIGITS - 1, 0) + (cut.prefix & (_BINS - 1))
    for earlier in range(segment):
        wanted -= ties[earlier * _BINS]
    stop = 0 if wanted <= 0 else size
    if wanted > 0 and wanted < ties[segment * _BINS]:
        stop = _end_of_ties(values, size, cut.prefix, wanted)
    for chunk in kl.spread(chunks):
        keys, is_early = _keys(values, chunk, size), kl.lane_index() < stop - chunk * kl.LANES
        chosen = (keys < cut.prefix) | (keys == cut.prefix) & is_early
        kl.store(result + (item * given.length + start), chunk * kl.LANES, size, chosen)
