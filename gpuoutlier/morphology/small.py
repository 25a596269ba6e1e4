"""Erosions and dilations of a small mask in one launch, since a launch costs more than a step."""

import functools
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device
from ..backend.language import LANES, Crew, Pointer, kernel, lanes, spread, store, team_sync
from .bits import Layout, locate, pack_span, unpack_span
from .footprint import Footprint
from .packed import Source, encoded_plans, unite_words

MOST_WORDS = 1 << 13  # of a plane; a second thread would soon repay the launches
_MOST_TAPS = 128
_MASK = 1  # its plane; the first says which pixels are inside
# A step's record: planes, taps, and then as for `unite_words`.
_SOURCE, _BETWEEN, _FIRST_TAP, _TAPS, _INVERTED, _LAST, _FLIP, _RECORD = range(8)


class Program(NamedTuple):
    """Step k writes plane k + 2."""

    records: Pointer
    steps: int
    taps: Pointer
    words: int
    spans: int


@functools.lru_cache(maxsize=64)
def program_for(
    device: Device, shape: tuple[int, ...], footprint: Footprint, erodes: tuple[bool, ...]
) -> tuple[Layout, Program] | None:
    """For masks of shape (items, height, width), if the job is small. A stage erodes or dilates."""
    layout, records, taps = Layout.of(shape, footprint.reach), list[list[int]](), list[Array]()
    if layout.words > MOST_WORDS:
        return None
    for invert in erodes:
        plans = encoded_plans(device, layout, footprint, not invert)
        for plan in plans:
            source = _MASK + len(records)
            for step in plan:
                inverted, last = invert and plan is plans[0], step is plans[-1][-1]
                places = source, source + 1, sum(map(len, taps)), len(step)
                records.append([*places, inverted, last, -invert])
                taps.append(step)
    if sum(map(len, taps)) > _MOST_TAPS:
        return None
    steps = device.put(np.array(records, np.int64)), len(records), device.xp.concatenate(taps)
    return layout, Program(*steps, layout.words, layout.spans)


def run(device: Device, layout: Layout, program: Program, masks: Array) -> Array:
    """`masks` are contiguous bytes."""
    planes = device.scratch((program.steps + 2) * program.words, np.uint64)
    result = device.xp.empty(masks.shape, bool)
    halves = planes.view(np.uint32)
    device.run(run_program, 1, *layout, *program, masks, planes, halves, result, cost=1)
    return result


@kernel(Crew.TEAM)
def run_program(
    index: int, items: int, height: int, width: int, top: int, pitch: int, records: Pointer,
    steps: int, taps: Pointer, words: int, spans: int, masks: Pointer, planes: Pointer,
    halves: Pointer, result: Pointer,
) -> None:  # fmt: skip
    """The arguments come one by one, which is quicker than in tuples."""
    layout = Layout(items, height, width, top, pitch)
    for chunk in spread((2 * words + LANES - 1) // LANES):
        store(planes, chunk * LANES, 2 * words, lanes(0, np.uint64))
    team_sync()
    for number in spread(spans):
        span = locate(layout, number)
        inside = halves + span.word
        pack_span(masks + span.pixel, span.length, inside + 2 * words * _MASK, inside)
    for step in range(steps):
        team_sync()
        own, target = records + step * _RECORD, planes + (step + 2) * words
        bits, between = planes + own[_SOURCE] * words, planes + own[_BETWEEN] * words
        source, first = Source(bits, between, planes, words, own[_INVERTED]), own[_FIRST_TAP]
        for chunk in spread((words + LANES - 1) // LANES):
            unite_words(chunk, source, taps + 2 * first, own[_TAPS], own[_LAST], own[_FLIP], target)
    team_sync()
    for number in spread(spans):
        span = locate(layout, number)
        unpack_span(
            halves + (2 * words * (steps + 1) + span.word), span.length, result + span.pixel
        )
