"""Erosions and dilations in one launch, a strip of rows at a time.

For a small mask a launch costs more than a step. For a large one, a strip stays in the cache.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..backend import Array, Device, language as kl
from .bits import Layout, Span, new_masks, pack_span, row_span, unpack_span
from .footprint import Footprint
from .packed import Source, encoded_plans, unite_words

MOST_WORDS = 1 << 13  # of a plane; a second thread would soon repay the launches
_STRIP_WORDS = 1 << 12
_LEAST_HALOS = 8  # in the height of a strip, or too much would be done twice
_SHARES = 4  # for each team, so that one that starts late holds up little
_MOST_TAPS = 128
_ONE_CHUNK = kl.Fixed(1)
_MASK = 1  # its plane; the first says which pixels are inside
# A step's record: planes, taps, and then as for `unite_words`.
_SOURCE, _BETWEEN, _FIRST_TAP, _TAPS, _INVERTED, _LAST, _FLIP, _RECORD = range(8)


class Program(NamedTuple):
    """Step k writes plane k + 2."""

    layout: Layout  # of a strip
    records: kl.Pointer
    steps: int
    taps: kl.Pointer
    words: int
    rows: int  # of a whole mask
    core: int  # the rows that a strip answers for
    halo: int
    strips: int
    teams: int


@functools.lru_cache(maxsize=64)
def program_for(
    device: Device, shape: tuple[int, ...], footprint: Footprint, erodes: tuple[bool, ...]
) -> Program | None:
    """For masks of shape (..., height, width), if strips suit. A stage erodes or dilates."""
    items, (rows, width) = math.prod(shape[:-2]), shape[-2:]
    layout = Layout.of((items, rows, width), footprint.reach)
    core, halo, strips = rows, len(erodes) * footprint.reach[0], 1
    if layout.words > MOST_WORDS:
        height = min(_STRIP_WORDS // layout.pitch, rows)
        if height <= _LEAST_HALOS * halo:
            return None
        core = height if height == rows else height - 2 * halo
        layout, strips = Layout.of((1, height, width), footprint.reach), items * -(-rows // core)
        if strips < device.teams:
            return None
    records, taps = list[list[int]](), list[Array]()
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
    device.wait()  # These are cached, and so may next be read on any stream.
    cuts = rows, core, halo, strips, min(strips, _SHARES * device.teams)
    return Program(layout, *steps, layout.words, *cuts)


def run(device: Device, program: Program, masks: Array) -> Array:
    """`masks` are contiguous bytes."""
    teams, result = program.teams, new_masks(device, masks.shape)
    planes = device.scratch(teams * (program.steps + 2) * program.words, np.uint64)
    halves, cost = planes.view(np.uint32), 1 + masks.size / 12 / teams
    device.run(run_program, teams, program, masks, planes, halves, result, cost=cost)
    return result


@kl.kernel(kl.Scope.BLOCK)
def run_program(
    team: int, program: Program, masks: kl.Pointer, all_planes: kl.Pointer,
    all_halves: kl.Pointer, result: kl.Pointer,
) -> None:  # fmt: skip
    layout, steps, words = program.layout, program.steps, program.words
    rows, core, strips, teams = program.rows, program.core, program.strips, program.teams
    each = (rows + core - 1) // core
    planes = all_planes + team * (steps + 2) * words
    halves = all_halves + 2 * team * (steps + 2) * words
    for chunk in kl.spread((2 * words + kl.LANES - 1) // kl.LANES):
        kl.store(planes, chunk * kl.LANES, 2 * words, kl.lanes(0, np.uint64))
    for strip in range(team * strips // teams, (team + 1) * strips // teams):
        first = strip % each * core
        # All strips are equally high.
        start = max(min(first - program.halo, rows - layout.height), 0)
        offset = (strip // each * rows + start) * layout.width
        kl.block_sync()
        for line in kl.spread(layout.items * layout.height):
            span = _line_span(layout, line)
            inside = halves + span.word
            pack_span(
                masks + (offset + span.pixel), span.length, inside + 2 * words * _MASK, inside
            )
        _take_steps(program.records, steps, program.taps, words, planes)
        for line in kl.spread(layout.items * layout.height):
            span = _line_span(layout, line)
            if start + span.row >= first and start + span.row < first + core:
                bits = halves + (2 * words * (steps + 1) + span.word)
                unpack_span(bits, span.length, result + (offset + span.pixel))


@kl.element
def _line_span(layout: Layout, line: int) -> Span:
    item = line // layout.height if layout.items > 1 else 0  # Dividing is slow.
    return row_span(layout, item, line - item * layout.height)


@kl.element
def _take_steps(
    records: kl.Pointer, steps: int, taps: kl.Pointer, words: int, planes: kl.Pointer
) -> None:
    for step in range(steps):
        kl.block_sync()
        own, target = records + step * _RECORD, planes + (step + 2) * words
        bits, between = planes + own[_SOURCE] * words, planes + own[_BETWEEN] * words
        source, first = Source(bits, between, planes, words, own[_INVERTED]), own[_FIRST_TAP]
        for chunk in kl.spread((words + kl.LANES - 1) // kl.LANES):
            unite_words(
                chunk,
                source,
                taps + 2 * first,
                own[_TAPS],
                own[_LAST],
                own[_FLIP],
                _ONE_CHUNK,
                target,
            )
    kl.block_sync()
